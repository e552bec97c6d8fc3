/*
 * The slow work on the generations of the trash: filing them, and freeing them oldest first. Only
 * the holder of DIR's lock may do this, and on one thread at a time.
 *
 * A failure here loses no payload and stops no delivery. It gives one warning, and the next call
 * tries again.
 */
#ifndef HM_COMMIT_TIDY_H
#define HM_COMMIT_TIDY_H

#include <stdatomic.h>

#include "spool/generation.h"

#define TRASH_AGE (7 * DAY)
#define TRASH_MOST_BYTES (INT64_C(4) << 30)

struct tidy {
    const struct spool *spool;
    nanos began;       /* the generations from then on are this run's */
    atomic_bool hurry; /* leaves the freeing of old generations to the next run */
    bool has_warned, has_told_of_room;
};

/* Returns the trash's limit, given its share of the disk: that share, up to TRASH_MOST_BYTES. */
struct usage tidy_limit(struct usage share);

/*
 * Takes the recent generations that began up to `closed_at` into the trash. The caller has flushed
 * them or, if `has_failed`, has tried to, and then they are only marked as failed.
 */
void tidy_file(struct tidy *tidy, nanos closed_at, bool has_failed);

/* Frees what is too old or over the limit, or with `all` everything. Returns what remains. */
struct usage tidy_free(struct tidy *tidy, bool all);

#endif
