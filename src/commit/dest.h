/*
 * An archive or a dead-letter directory.
 *
 * It is opened by its path for each use, so that it can be rotated or pruned under a running
 * consumer. Several consumers may share one: whatever takes more than a rename is assembled in
 * DEST/.hm-consume/incoming, under a lock.
 */
#ifndef HM_COMMIT_DEST_H
#define HM_COMMIT_DEST_H

#include "spool/spool.h"

struct dest {
    const struct spool *spool;
    char *path; /* absolute, or NULL if this DEST is not in use; not owned */
    bool is_archive;
};

/* A DEST, locked, with an empty directory to assemble things in. */
struct dock {
    struct dir dest, incoming;
    int lock;
};

/* Creates DEST if need be, and clears what a killed run left in it. Call before any other. */
bool dest_prepare(const struct dest *dest, struct outcome *outcome);

/* Creates DEST again if it has gone, and fails unless it is writable. */
bool dest_open(const struct dest *dest, struct dir *dir, struct outcome *outcome);

/* Fails if moving this payload would. *name_taken tells whether DEST has an entry of its name. */
bool dest_check(const struct dest *dest, const struct payload *payload, bool *name_taken,
                struct outcome *outcome);

/* Waits for other consumers, so it belongs on another thread. Undock even on failure. */
bool dest_dock(const struct dest *dest, struct dock *dock, struct outcome *outcome);
void dest_undock(struct dock *dock);

/* Has this directory been the DEST of an --archive? */
bool dest_was_archive(const struct dir *dir, bool *was, struct outcome *outcome);

#endif
