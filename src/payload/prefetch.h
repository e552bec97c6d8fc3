/*
 * Opens and verifies payloads, ahead of their turn when there is time.
 *
 * Working ahead changes no result. A failure found ahead is found again at the entry's turn, and a
 * success counts only if the entry has provably not changed since.
 */
#ifndef HM_PAYLOAD_PREFETCH_H
#define HM_PAYLOAD_PREFETCH_H

#include "payload/verify.h"
#include "util/waitset.h"

struct prefetch {
    const struct dir *home;
    bool should_verify;

    /* Verified ahead, in name order. */
    struct prefetched *first, *last;
    size_t count;

    /* The one that is being worked on. Naming another drops it. */
    struct payload *payload;
    struct outcome outcome;
    struct verify verify;
    bool is_early;   /* it has been held while it was not its turn */
    int starts;      /* at its turn */
    nanos reopen_at; /* it was too fresh to work ahead on: try once more then */
};

void prefetch_init(struct prefetch *prefetch, const struct dir *home, bool should_verify);
void prefetch_free(struct prefetch *prefetch);

/* Forgets what lies below `next_name`, and returns the highest name that is ready, or "". */
const char *prefetch_last_ready(struct prefetch *prefetch, const char *next_name);

/* Is this the name that is ready next, or being worked on? */
bool prefetch_holds(const struct prefetch *prefetch, const char *name);

/* Does one slice of work on the entry after the reach. Returns its payload if that is now ready. */
struct payload *prefetch_ahead(struct prefetch *prefetch, const char *name,
                               struct waitset *waitset);

/*
 * Does one slice of work on the entry whose turn it is. Returns NULL while more remains. Otherwise
 * gives the payload to the caller, and sets *outcome as payload_open does.
 */
struct payload *prefetch_at_turn(struct prefetch *prefetch, const char *name,
                                 struct outcome *outcome);

#endif
