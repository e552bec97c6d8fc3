/*
 * The only code that takes an entry out of DIR.
 *
 * Try commit_quickly in the loop. If that leaves `finished` unset it has changed nothing, and
 * commit_slowly does the job on another thread. After a failure the entry is whole in DIR, in DEST
 * or in both, unless all that failed was the closing sync.
 */
#ifndef HM_COMMIT_COMMIT_H
#define HM_COMMIT_COMMIT_H

#include "commit/dest.h"
#include "commit/trash.h"

struct commit {
    struct trash *trash;
    const struct payload *payload;
    const struct dest *dest; /* NULL to delete */
    const char *reason;      /* for a dead letter */
    bool already_gone;       /* the handler took the entry away itself */
    bool sync;

    bool finished;             /* the entry has left DIR */
    struct short_text remains; /* for trash_release */
};

bool commit_quickly(struct commit *commit, struct outcome *outcome);
bool commit_slowly(struct commit *commit, struct outcome *outcome);

#endif
