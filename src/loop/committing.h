/* Hands a batch to commit/, and reports what became of each entry. */
#ifndef HM_LOOP_COMMITTING_H
#define HM_LOOP_COMMITTING_H

#include "loop/run.h"

/*
 * Starts to take the batch's entries out of DIR: as dead letters, or as successes if `letter` is
 * NULL. The result is in batch->commit once the batch is no longer on a thread.
 */
void committing_start(struct run *run, struct batch *batch, const struct dead_letter *letter);

/* Reports on one entry that has left. */
void committing_report(struct run *run, struct batch *batch, size_t index);

#endif
