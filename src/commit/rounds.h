/* Decides when a round of the trash is due, and has the keeper run it. For the loop's thread. */
#ifndef HM_COMMIT_ROUNDS_H
#define HM_COMMIT_ROUNDS_H

#include "commit/trash.h"
#include "util/waitset.h"

/*
 * Starts a round that frees the trash, and holds new handlers back until it ends.
 * Returns false, and does nothing, if the trash is empty.
 */
bool rounds_ask_for_room(struct trash *trash);

/* Call on every pass. Starts a round when one is due, and sets is_full if handlers must wait. */
void rounds_advance(struct trash *trash, struct waitset *waitset);

/* Starts the last round, which has ended once `keeper` is idle. */
void rounds_start_last(struct trash *trash);

#endif
