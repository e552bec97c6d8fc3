/*
 * Notices a file that a handler has written into DIR, so that it is not delivered as a payload.
 *
 * An entry is watched from the start of its attempt until we have seen every name that DIR had when
 * the attempt ended. A new name that is built on a watched entry's id, as ID.log or ID_clean.csv,
 * is a by-product. Its entry then stays watched until the by-product has gone.
 *
 * So that a later run knows them too, DIR/.hm-consume/watched holds the watched names. Each ends in
 * a NUL, and an empty name ends the list. A failure to read or write that file gives one warning.
 * Without the spool's lock, the names are kept only in memory.
 */
#ifndef HM_SPOOL_BYPRODUCTS_H
#define HM_SPOOL_BYPRODUCTS_H

#include "spool/arrivals.h"

struct byproducts {
    const struct spool *spool;
    struct queue watched;
    struct queue ended;      /* the watched entries whose attempts are over */
    int64_t listings_at_end; /* how many listings had begun when the last of them ended */

    int fd;
    struct queue unstored; /* the watched names that the file lacks */
    size_t stored_count;
    off_t stored_size;
    bool has_warned;
};

/* Returns true if `name` is the id of one of the `entries`, alone or before a dot or the like. */
bool byproducts_is_built_on(const char *name, const struct queue *entries);

void byproducts_init(struct byproducts *byproducts, const struct spool *spool);

/* Reads the names that an earlier run still watched. This needs the spool's lock. */
void byproducts_load(struct byproducts *byproducts);

/* Call this for each entry of an attempt, and then byproducts_store before its handler starts. */
void byproducts_watch(struct byproducts *byproducts, const char *entry,
                      const struct arrivals *arrivals);
void byproducts_store(struct byproducts *byproducts);

/* Call this when no handler has the entry any more. */
void byproducts_note_end(struct byproducts *byproducts, const char *entry,
                         const struct arrivals *arrivals);

/* Call this after arrivals_update. It stops watching the entries that have left no by-product. */
void byproducts_review(struct byproducts *byproducts, const struct arrivals *arrivals);

/* Fails with OUTCOME_BYPRODUCT if the entry is a by-product. */
bool byproducts_check(const struct byproducts *byproducts, const struct payload *payload,
                      struct outcome *outcome);

/* Makes a last review, for which it may have to list DIR, and frees everything. */
void byproducts_close(struct byproducts *byproducts, struct arrivals *arrivals);

#endif
