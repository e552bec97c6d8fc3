/*
 * Takes one or more entries out of DIR, to the trash or into a DEST.
 *
 * They leave strictly in order, so a failure or a kill leaves the last ones. An entry that is no
 * longer the payload that we opened ends the commit. After a failure each entry is whole in DIR, in
 * DEST or in both.
 *
 * Entries go to a DEST in groups, so that they can share the waits for the disk. All of a group is
 * staged and made durable, then published and made durable, and only then are the sources removed.
 */
#ifndef HM_COMMIT_COMMIT_H
#define HM_COMMIT_COMMIT_H

#include "commit/departure.h"
#include "commit/transfer.h"

struct commit {
    struct route route;
    const struct dest *dest;          /* NULL to delete */
    const struct dead_letter *letter; /* NULL unless the entry becomes a dead letter */
    bool sync;                        /* the commit itself is durable when it ends */
    bool keep;                        /* remove nothing; with a DEST, this makes a copy */
    bool is_skip; /* no handler ran because DEST has the entries, so DEST must still have them */
    struct departure *items;
    size_t count;
    struct lock_wait *lock_wait;

    size_t done;            /* how many entries have left */
    struct outcome outcome; /* OUTCOME_OK unless the commit has failed */
};

/* For the loop's thread. Returns true if one quick call has done it. If not, call commit_run. */
bool commit_try_quickly(struct commit *commit);

/*
 * For the mover thread, which owns the commit until this returns. If DIR's disk is full, this frees
 * the trash. An entry that the trash still cannot take is removed for good, after a flush.
 */
void commit_run(struct commit *commit);

#endif
