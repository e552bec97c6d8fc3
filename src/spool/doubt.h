/*
 * Decides whether a generation's entries must be delivered again, because their handlers' work may
 * be lost. An unflushed generation is safe only if we know that this is still the same boot, and
 * that no flush of it has failed.
 *
 * A disk that has dropped out cannot record that its flush failed. So we also record that in
 * memory, as an empty shared memory object, "/hm-consume.START+PID". It outlives the process, and
 * it need not outlive the boot.
 */
#ifndef HM_SPOOL_DOUBT_H
#define HM_SPOOL_DOUBT_H

#include "spool/generation.h"

bool doubt_is_unsafe(const struct generation *generation);

/* Records that a flush of the generation has failed. */
bool doubt_remember(const struct generation *generation, struct outcome *outcome);

/* Call this once the generation's entries are safely back in DIR. */
void doubt_forget(const struct generation *generation);

#endif
