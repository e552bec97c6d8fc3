/*
 * An archive or a dead-letter directory.
 *
 * It is opened by its path for each use, so that it can be rotated or pruned under a running
 * consumer. But the path must keep its meaning: no link may appear on it, and it may not come to
 * lead to another mount, as it does when a share is unmounted.
 */
#ifndef HM_COMMIT_DEST_H
#define HM_COMMIT_DEST_H

#include "spool/spool.h"

struct dest {
    const struct spool *spool;
    const struct dir *scratch; /* for dest_check_not_alias, or NULL if DEST cannot be the source */
    const char *path;          /* absolute and without links, or NULL if this DEST is not in use */
    bool is_archive;
    /* This DEST is DIR, to which entries go back. We never create it or change its entries. */
    bool is_stream;

    /* As dest_prepare found it. */
    struct stat status;
    uint64_t mount;
    bool is_cross_mount; /* it is on another mount than DIR, so no rename can reach it */
};

/* Creates DEST if need be, and refuses one that is DIR in disguise. Call this first. */
bool dest_prepare(struct dest *dest, struct outcome *outcome);

/* Creates DEST again if it has gone, and fails unless it is writable. */
bool dest_open(const struct dest *dest, struct dir *dir, struct outcome *outcome);

/* Fails if we can foresee that this payload cannot be moved there. */
bool dest_check(const struct dest *dest, const struct payload *payload, struct outcome *outcome);

/* Returns true if DEST is on DIR's filesystem, where freeing the trash would make room for it. */
bool dest_shares_disk(const struct dest *dest);

/* Returns true if DEST has this name, or if the lookup fails. */
bool dest_has_name(const struct dest *dest, const char *name);

/*
 * Proves that DEST is not DIR seen through another mount, which device and inode numbers cannot
 * show. It makes a file in `scratch`, which is in the hidden directory of one of the two,
 * and checks that the file does not appear in the `other`. If it does, this fails with `kind`.
 */
bool dest_check_not_alias(const struct dest *dest, const struct dir *scratch,
                          const struct dir *other, enum outcome_kind kind, struct outcome *outcome);

/* Sets *was to whether this directory has been the DEST of an --archive. */
bool dest_was_archive(const struct dir *dir, bool *was, struct outcome *outcome);

#endif
