/*
 * Puts what handlers have written on the disk, by syncing the filesystems that they are likely to
 * use: those of DIR, the archive, the working directory and standard output.
 *
 * The system reports a failed write once to each descriptor that was open at the time. So ours stay
 * open from the start, and after one flush has failed, all later ones fail in the same way.
 */
#ifndef HM_COMMIT_FLUSH_H
#define HM_COMMIT_FLUSH_H

#include <pthread.h>
#include <stdatomic.h>

#include "fs/dir.h"

struct flush {
    struct dir places[3]; /* one on each filesystem */
    dev_t devices[3];
    size_t count;
    bool syncs_output, flushes_output;
    pthread_mutex_t mutex;
    atomic_bool has_failed;
    struct outcome failure; /* may be read once has_failed is set */
};

#define FLUSH_CLOSED ((struct flush){.mutex = PTHREAD_MUTEX_INITIALIZER})

/* `archive` may be NULL. A working directory that we may not open is left out. */
bool flush_open(struct flush *flush, const struct dir *dir, const char *archive,
                struct outcome *outcome);
void flush_close(struct flush *flush);

/* Any thread but the loop's may call this, since it can take long. */
bool flush_all(struct flush *flush, struct outcome *outcome);

#endif
