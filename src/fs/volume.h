/* What the filesystem under a directory can be relied on to do. Only Linux tells us its kind. */
#ifndef HM_FS_VOLUME_H
#define HM_FS_VOLUME_H

#include "fs/dir.h"

enum volume {
    VOLUME_LOCAL, /* an open file can be removed or moved, and lookups are never out of date */
    VOLUME_SMB,   /* an open file stays listed when removed, and its folder cannot be moved */
    VOLUME_OTHER, /* or we cannot tell */
};

enum volume volume_of(int fd);

/* Room on a filesystem. */
struct usage {
    int64_t bytes, inodes;
};

/* Stands for the room on a filesystem that does not tell. It is more than anything needs. */
#define UNKNOWN_ROOM (INT64_MAX / 4)

/* Returns how many more bytes we may write on the filesystem of this file. */
int64_t volume_free_bytes(int fd);

/* Returns a tenth of the bytes and of the inodes that would be free there without `used`. */
struct usage volume_tenth(int fd, struct usage used);

/* Returns the size of the whole filesystem. */
struct usage volume_size(int fd);

enum writers {
    WRITERS_UNKNOWN,
    WRITERS_NONE,
    WRITERS_SOME,
};

/* Does anyone have the file open for writing? Only Linux tells: on a local disk, to its owner. */
enum writers volume_writers(int fd, enum volume volume);

/* Returns true if volume_flush reaches this filesystem's disk, and reports its errors. */
bool volume_honours_flush(const struct dir *dir);

/*
 * Returns true if a rename there survives a power cut only together with every name that was made
 * before it. That is not so on btrfs, where any program's fsync can save a rename by itself.
 */
bool volume_orders_names(int fd);

/*
 * Syncs the whole filesystem that an open file lies on, or fails with errno set. It reports only
 * the errors since that file was opened.
 */
bool volume_flush(int fd);

/*
 * Starts to write a file's bytes to the disk, and fails with errno set if an earlier write of them
 * has failed. It does nothing where the system has no such call.
 */
bool volume_start_writing(int fd);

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
