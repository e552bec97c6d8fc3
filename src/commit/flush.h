/*
 * Puts what handlers have written on the disk.
 *
 * First come our own places, of whatever kind: the filesystems of DIR, the archive, the working
 * directory and standard output. The system reports a failed write once to each descriptor that was
 * open at the time, so these stay open from the start. After one flush of them has failed, all
 * later flushes fail in the same way.
 *
 * Then comes every other local filesystem, since a handler may write anywhere. We open each only
 * for its flush, so that it can be unmounted. An error there gives a warning, and is no failure.
 */
#ifndef HM_COMMIT_FLUSH_H
#define HM_COMMIT_FLUSH_H

#include <pthread.h>
#include <stdatomic.h>

#include "fs/dir.h"

#define FLUSH_MOST_PLACES 4

struct flush {
    struct flush_place {
        struct dir dir; /* for standard output, this is no directory */
        dev_t device;
        int64_t mount;
    } places[FLUSH_MOST_PLACES]; /* one on each filesystem */
    size_t count;
    bool output_is_file;

    pthread_mutex_t mutex; /* is held for a whole flush */
    dev_t *warned;         /* the other filesystems that we have warned of */
    size_t warned_count;
    atomic_bool has_failed;
    struct outcome failure; /* may be read once has_failed is set */
};

#define FLUSH_CLOSED ((struct flush){.mutex = PTHREAD_MUTEX_INITIALIZER})

/* `archive` may be NULL. A working directory that we may not open is not among our own places. */
bool flush_open(struct flush *flush, const struct dir *dir, const char *archive,
                struct outcome *outcome);
void flush_close(struct flush *flush);

/* Any thread but the loop's may call this, since it can take long. */
bool flush_all(struct flush *flush, struct outcome *outcome);

#endif
