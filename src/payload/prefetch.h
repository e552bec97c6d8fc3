/*
 * Opens and verifies the next payload, ahead of its turn when there is time.
 *
 * Working ahead changes no result. It prints nothing, a failure found ahead is found again at the
 * entry's turn, and a success counts only if the entry has provably not changed since. One payload
 * is held at a time; naming another drops it.
 */
#ifndef HM_PAYLOAD_PREFETCH_H
#define HM_PAYLOAD_PREFETCH_H

#include "payload/payload.h"
#include "payload/verify.h"
#include "util/waitset.h"

struct prefetch {
    const struct dir *home;
    bool should_verify;
    struct payload *payload;
    struct outcome outcome;
    struct verify verify;
    bool early;      /* the payload has been held while it was not its turn */
    nanos reopen_at; /* it was too fresh to work ahead on: try once more then */
};

void prefetch_init(struct prefetch *prefetch, const struct dir *home, bool should_verify);
void prefetch_free(struct prefetch *prefetch);

/* Does one slice of work on an entry whose turn has not come. */
void prefetch_ahead(struct prefetch *prefetch, const char *name, struct waitset *waitset);

/*
 * Does one slice of work on the entry whose turn it is. Returns NULL while more remains. Otherwise
 * gives the payload to the caller, sets *outcome as payload_open does, and prints any warning.
 */
struct payload *prefetch_take(struct prefetch *prefetch, const char *name, struct outcome *outcome);

#endif
