/*
 * Opens and verifies payloads, ahead of their turn when there is time.
 *
 * Working ahead changes no result. A failure found ahead is found again at the entry's turn, and a
 * success counts only if the entry has provably not changed since.
 */
#ifndef HM_PAYLOAD_PREFETCH_H
#define HM_PAYLOAD_PREFETCH_H

#include "fs/volume.h"
#include "payload/verify.h"
#include "util/waitset.h"

struct prefetch {
    const struct dir *home;
    bool should_verify, is_on_smb;

    /* The payloads that are verified and ready, in name order. */
    struct prefetched *first, *last;
    struct prefetched *unchecked; /* the first that is not yet rechecked */
    size_t count;

    /* The payload that is being worked on. A call with another name drops it. */
    struct payload *payload;
    struct outcome outcome;
    struct verify verify;
    bool is_early;   /* the work on it began before its turn */
    int starts;      /* how often it has been opened at its turn */
    nanos reopen_at; /* when to try again on one that was too new */
};

void prefetch_init(struct prefetch *prefetch, const struct dir *home, enum volume volume,
                   bool should_verify);
void prefetch_free(struct prefetch *prefetch);

/*
 * Drops the payloads whose names are below `next_name`. Returns the highest name that is verified
 * and ready, or "" if none is.
 */
const char *prefetch_last_ready(struct prefetch *prefetch, const char *next_name);

/* Returns true if this name is the first that is ready, or the one being worked on. */
bool prefetch_holds(const struct prefetch *prefetch, const char *name);

/*
 * Does one slice of work on the entry that follows the last ready one. Returns its payload once
 * that is ready too.
 */
struct payload *prefetch_ahead(struct prefetch *prefetch, const char *name,
                               struct waitset *waitset);

/*
 * Does for the next ready payload the check that its turn would bring, which then holds for a few
 * milliseconds. Call it only once the handler before has ended. Returns whether more remain.
 */
bool prefetch_recheck(struct prefetch *prefetch);

/*
 * Does one slice of work on the entry whose turn it is. Returns NULL while more remains. Otherwise
 * gives the payload to the caller, and sets *outcome as payload_open does.
 */
struct payload *prefetch_at_turn(struct prefetch *prefetch, const char *name,
                                 struct outcome *outcome);

#endif
