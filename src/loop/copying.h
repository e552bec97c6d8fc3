/*
 * Gives each attempt its copies, and takes them back. Under --no-copy a batch has no workdir, and
 * all of this does nothing.
 *
 * If a copy finds no room, we try these in turn: free the trash, use TMPDIR, wait for the other
 * jobs, and halve the batch.
 */
#ifndef HM_LOOP_COPYING_H
#define HM_LOOP_COPYING_H

#include "loop/run.h"

/* Counts this payload's copy for the batch, and returns true if there is room for it there. */
bool copying_fits(struct run *run, struct batch *batch, const struct payload *payload);

/* Returns a length that the path which a handler gets for this payload will not exceed. */
size_t copying_path_length(const struct run *run, const struct payload *payload);

/* Takes a batch in BATCH_COPYING one step further. It ends up ready, or answered if in trouble. */
void copying_advance(struct run *run, struct batch *batch);

/* Starts to copy the payloads that have been verified ahead, if a handler is likely to get them. */
void copying_start_ahead(struct run *run);

/* For a run that is stopping: ends any copy that is being made. */
void copying_cancel(struct run *run);

/* Removes the copies of a batch whose handler has ended. This may use a thread. */
void copying_clear(struct run *run, struct batch *batch);

/* For a batch that leaves the window. With `stays`, what its handler has left stays where it is. */
void copying_release(struct run *run, struct batch *batch, bool stays);

#endif
