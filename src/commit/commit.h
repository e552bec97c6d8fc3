/*
 * Takes one or more entries out of DIR. Nothing else does.
 *
 * They leave strictly in order, so a failure or a kill leaves the last ones. An entry that is no
 * longer the payload that we opened ends the commit. After a failure each entry is whole in DIR, in
 * DEST or in both.
 *
 * Each entry is looked at just before it leaves. Its name is looked up again just after, so that
 * a filesystem that only pretends cannot make us deliver it again and again.
 *
 * Entries go to a DEST in groups, so that they can share the waits for the disk. All of a group is
 * staged and made durable, then published and made durable, and only then are the sources removed.
 */
#ifndef HM_COMMIT_COMMIT_H
#define HM_COMMIT_COMMIT_H

#include "commit/transfer.h"
#include "commit/trash.h"

/* One entry on its way out. */
struct departure {
    struct payload *payload;
    enum presence presence; /* at the last look */
};

/* Where entries come from, and what is kept of them. */
struct route {
    const struct spool *source;
    struct trash *trash;   /* NULL to remove for good, and to note nothing */
    enum record_kind kind; /* of an entry that is discarded */
    bool is_noted;         /* entries that go to the DEST get a note */
    bool was_refused;      /* the last failure was the trash's, which cannot take that record */
};

struct commit {
    struct route route;
    const struct dest *dest;          /* NULL to delete */
    const struct dead_letter *letter; /* NULL unless it is one */
    bool sync;                        /* the commit itself is durable when it ends */
    bool keep;                        /* remove nothing; with a DEST, that makes a copy */
    struct departure *items;
    size_t count;
    struct lock_wait *lock_wait;

    size_t done; /* how many entries have left */
    struct outcome outcome;
};

/* For the loop's thread. Returns true if one quick call has done it. If not, call commit_run. */
bool commit_try_quickly(struct commit *commit);

/*
 * For the mover thread, which owns the commit until this returns. If DIR's disk is full, this frees
 * the trash. An entry that the trash still cannot take is removed for good, after a flush.
 */
void commit_run(struct commit *commit);

#endif
