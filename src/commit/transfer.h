/*
 * Puts an entry into a DEST when a plain rename will not do: the name is taken, the filesystem is
 * another, or a reason or a sync is wanted. All of it can take long, so it belongs on a helper
 * thread. Killed at any instant, it leaves no partial entry under a p_ name and loses no payload.
 */
#ifndef HM_COMMIT_TRANSFER_H
#define HM_COMMIT_TRANSFER_H

#include "commit/dest.h"

#define REASONS_DIRECTORY ".reasons"

struct transfer {
    const struct dest *dest;
    const struct payload *payload;
    const char *reason; /* for a dead letter, else NULL */
    bool sync;
    /* Set on success: DEST holds a durable copy, and the caller removes the entry from DIR. */
    bool source_remains;
};

bool transfer_run(struct transfer *transfer, struct outcome *outcome);

/* Does DEST hold an entry of this name with the same payload bytes? */
bool transfer_find_repeat(const struct dest *dest, const struct payload *payload, bool *found,
                          struct outcome *outcome);

#endif
