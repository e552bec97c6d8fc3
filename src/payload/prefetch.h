/*
 * Opens and verifies payloads, ahead of their turn when there is time.
 *
 * Working ahead changes no result. A failure found ahead is found again at the entry's turn, and a
 * success counts only if a look at that turn shows no change.
 */
#ifndef HM_PAYLOAD_PREFETCH_H
#define HM_PAYLOAD_PREFETCH_H

#include "fs/volume.h"
#include "payload/verify.h"
#include "util/waitset.h"

struct prefetch {
    const struct dir *home;
    enum volume volume;
    bool should_verify;
    bool removes_entries; /* if so, a write to an entry must not go unnoticed */

    struct payload *first, *last; /* those that are verified and ready, in name order */
    size_t count;

    struct payload *payload; /* that is being worked on; a call with another name drops it */
    struct outcome outcome;
    struct verify verify;
    bool is_early;      /* the work on it began before its turn */
    bool is_stale;      /* it must be opened again */
    int changes;        /* how often it has changed at its turn */
    bool awaits_writer; /* some program has it open for writing */
    nanos opened_at, quiet_since;
};

void prefetch_free(struct prefetch *prefetch);

/* Drops the ready payloads below `next_name`. Returns the highest name that remains, or "". */
const char *prefetch_last_ready(struct prefetch *prefetch, const char *next_name);

/* Does one slice of work on the entry after that one. Returns true once it is ready too. */
bool prefetch_ahead(struct prefetch *prefetch, const char *name, struct waitset *waitset);

/*
 * Does one slice of work on the entry whose turn it is. Returns NULL while more remains, or while
 * it is being written. Otherwise gives the payload to the caller, and sets *outcome as payload_open
 * does.
 */
struct payload *prefetch_at_turn(struct prefetch *prefetch, const char *name,
                                 struct waitset *waitset, struct outcome *outcome);

#endif
