/*
 * Takes a batch from BATCH_VERIFYING to the point where it is ready for a handler, needs none, or
 * has failed. A new batch grows from the queue meanwhile. One batch is verified at a time.
 */
#ifndef HM_LOOP_ADMIT_H
#define HM_LOOP_ADMIT_H

#include "loop/run.h"

/* The next entry that may be admitted, or NULL. */
const char *admit_next_name(struct run *run);

/*
 * Does one slice of work on a batch that is verifying. Returns false if the batch had
 * nothing to admit yet, and has been removed.
 */
bool admit_advance(struct run *run, struct batch *batch);

/* Does one slice of work on the entries that the next batch would take. */
void admit_look_ahead(struct run *run);

#endif
