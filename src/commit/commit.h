/*
 * The only code that takes an entry out of DIR.
 *
 * A commit is one or more entries on their way out. They leave strictly in order, so a failure or a
 * kill leaves a suffix. Each is looked at just before it leaves, and one that is no longer the
 * payload that we opened ends the commit. After a failure an entry is whole in DIR, in DEST or in
 * both.
 */
#ifndef HM_COMMIT_COMMIT_H
#define HM_COMMIT_COMMIT_H

#include "commit/departure.h"
#include "commit/transfer.h"

struct commit {
    struct trash *trash;
    const struct dest *dest;          /* NULL to delete */
    const struct dead_letter *letter; /* NULL unless it is one */
    bool sync;
    bool keep; /* only look, and remove nothing */
    struct departure *items;
    size_t count;
    struct lock_wait *lock_wait;

    size_t done;            /* so many have left */
    enum presence presence; /* of the entry that was looked at last */
    struct outcome outcome; /* OUTCOME_OK unless something failed */
};

/* For the loop: returns whether one call was enough. If not, commit_run must follow. */
bool commit_try_quickly(struct commit *commit);

/* For the mover thread, which owns the commit until this returns. */
void commit_run(struct commit *commit);

#endif
