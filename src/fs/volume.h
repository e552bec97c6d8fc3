/* What the filesystem under a directory can be relied on to do. Only Linux tells us its kind. */
#ifndef HM_FS_VOLUME_H
#define HM_FS_VOLUME_H

#include "fs/dir.h"

enum volume {
    VOLUME_LOCAL, /* an open file can be removed or moved, and lookups are never out of date */
    VOLUME_SMB,   /* an open file stays listed when removed, and its folder cannot be moved */
    VOLUME_OTHER, /* or we cannot tell */
};

enum volume volume_of(const struct dir *dir);

/*
 * Returns true if one volume_flush is a safe and quicker way to make that many files durable than
 * syncing each. It is not if other programs have much unwritten data, since it would wait for that.
 */
bool volume_is_worth_flushing(const struct dir *dir, size_t files, int64_t bytes);

/* Syncs the whole filesystem. It reports only the errors since `dir` was opened. */
bool volume_flush(const struct dir *dir, struct outcome *outcome);

/*
 * Has a network mount ask its server about that name, or about the directory for NULL, so that the
 * next lookup is not answered from a cache. Any failure is left for that lookup to find.
 */
void volume_refresh(const struct dir *dir, const char *name);

/*
 * Linux's SMB client puts off closing a file. If this machine once wrote the file, it may then set
 * the mtime in its cache to the present, so that a mere reader seems to have rewritten it. This
 * stops that for one open file. A failure is ignored, since it costs at most a second delivery.
 */
void volume_close_promptly(int fd);

#endif
