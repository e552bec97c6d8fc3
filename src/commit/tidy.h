/*
 * The slow work on the generations of the trash: filing them, and freeing them. Only the holder of
 * DIR's lock may do this, and on one thread at a time.
 *
 * A generation is freed when its date is 7 days past. For room, the earliest in the order of
 * commits go first, with two exceptions. A generation that exceeds the limit by itself goes alone.
 * Notes stay while they take very little of the disk, however full it is.
 *
 * A failure here loses no payload and stops no delivery. It gives one warning, and the next call
 * tries again.
 */
#ifndef HM_COMMIT_TIDY_H
#define HM_COMMIT_TIDY_H

#include <stdatomic.h>

#include "spool/shelves.h"

struct tidy {
    const struct spool *spool;
    struct moment began; /* the generations after this moment are this run's */
    atomic_bool hurry;   /* leaves the freeing of old generations to the next run */
    bool has_warned, has_told_of_room;
};

/* Returns the trash's limit, given a tenth of the disk's room: that tenth, but at most 4 GiB. */
struct usage tidy_limit(struct usage tenth);

/* Returns how much of these shelves could be freed for room. */
struct usage tidy_freeable(const struct tidy *tidy, const struct generations *shelves);

/* Files the generations that began up to `closed_at`. The caller has flushed them. */
void tidy_file(struct tidy *tidy, struct moment closed_at, struct usage limit);

/* Renames every unflushed generation to show that its flush has failed, if the disk allows. */
void tidy_mark_failed(struct tidy *tidy);

/*
 * Frees what is too old or over the limit or, with `all`, everything that may be freed for room.
 * Returns the size of what could still be freed.
 */
struct usage tidy_free(struct tidy *tidy, bool all);

#endif
