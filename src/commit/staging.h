/*
 * DEST/.hm-consume/incoming, where whatever takes more than a rename is assembled out of sight.
 *
 * Several consumers may share a DEST, so it has a lock. That is an fcntl lock, which belongs to the
 * whole process: after staging_prepare, only the mover thread may come here.
 */
#ifndef HM_COMMIT_STAGING_H
#define HM_COMMIT_STAGING_H

#include <stdatomic.h>

#include "commit/dest.h"
#include "util/thread_pool.h"

/*
 * The wait for a DEST's lock. After a signal, a long wait ends with OUTCOME_STOPPED. All commits
 * share one of these, so that the commits which are queued behind it then give up at once.
 */
struct lock_wait {
    atomic_bool is_long; /* it has waited for over a second, and has said so */
};

struct staging {
    struct dir dir;
    int lock;
};

#define STAGING_CLOSED ((struct staging){.dir = {.fd = -1}, .lock = -1})

/* Checks that the directory can be used, and has the mover clear what a killed run left in it. */
bool staging_prepare(struct dest *dest, struct thread_pool *mover, struct outcome *outcome);

/* Does nothing if it is open already. `dest_dir` is the open DEST. Close it even on failure. */
bool staging_open(struct staging *staging, const struct dir *dest_dir, struct lock_wait *wait,
                  struct outcome *outcome);
void staging_close(struct staging *staging);

/* Replaces a small file elsewhere in DEST in one step. The caller syncs `to`. */
bool staging_write(const struct staging *staging, const struct dir *to, const char *name,
                   struct contents contents, struct outcome *outcome);

#endif
