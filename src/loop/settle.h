/*
 * Everything after a batch has its result: asks the policy, makes the output safe, commits, and
 * retires entries from the window. Nothing else retires an entry or collects a commit.
 */
#ifndef HM_LOOP_SETTLE_H
#define HM_LOOP_SETTLE_H

#include "loop/run.h"

/* Call on every pass, after the handlers have advanced. */
void settle(struct run *run);

/* After the loop has ended: retires the batches that no handler was given, and no thread has. */
void settle_unstarted(struct run *run);

#endif
