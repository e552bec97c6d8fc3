/*
 * Takes entries out of DIR in one atomic step, and frees their space later on other threads.
 *
 * A file is unlinked; its blocks are freed by our last close. A folder is renamed into
 * DIR/.hm-consume/trash and taken apart there, so a kill never leaves half of one under its name.
 */
#ifndef HM_COMMIT_TRASH_H
#define HM_COMMIT_TRASH_H

#include <stdatomic.h>

#include "spool/spool.h"
#include "util/thread_pool.h"
#include "util/waitset.h"

/* How many payloads may wait to be freed. Each holds at most two descriptors. */
#define TRASH_BACKLOG 32
#define TRASH_DESCRIPTORS ((size_t)2 * TRASH_BACKLOG)

struct trash {
    struct dir dir;
    struct thread_pool pool;
    nanos wake_at;
    _Atomic int64_t next_name;
};

/* Without TRASH_DESCRIPTORS to spare, payloads are freed on the spot. */
void trash_init(struct trash *trash, bool has_descriptors);

/* Needs the spool's lock. Clears what earlier runs left. */
bool trash_open(struct trash *trash, const struct spool *spool, struct outcome *outcome);

/* The atomic step, from any thread. For a folder it sets *remains, for trash_release. */
bool trash_take(struct trash *trash, const struct payload *payload, struct short_text *remains,
                struct outcome *outcome);

/* Takes over a payload, whatever became of its entry. `remains` is empty if there are none. */
void trash_release(struct trash *trash, struct payload *payload, struct short_text remains);

/* Call on every pass, once the next handler has been started. */
void trash_tend(struct trash *trash, struct waitset *waitset);

/* Waits until all is freed. */
void trash_close(struct trash *trash);

#endif
