#include "config.h"

#include "commit/trash.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/tree.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/units.h"

/* Waking a thread costs about as much as freeing a small file, so it is done for several. */
#define BATCH_SIZE 8
#define BATCH_TIME (10 * MILLISECOND)

struct disposal {
    const struct dir *trash;
    struct payload *payload;
    struct short_text remains;
};

static void warn_of_debris(const struct outcome *outcome)
{
    message_warn("%s; this is only trash, and the next run tries again", outcome->reason);
}

void trash_init(struct trash *trash, bool has_descriptors)
{
    trash->dir = DIR_CLOSED;
    trash->wake_at = NEVER;
    /* Several threads, because freeing blocks can wait on the disk, as under the discard option. */
    thread_pool_init(&trash->pool, has_descriptors ? THREAD_POOL_MOST_THREADS : 0);
    /* Clear of the names that an earlier run could not remove. */
    atomic_init(&trash->next_name, clock_wall());
}

bool trash_open(struct trash *trash, const struct spool *spool, struct outcome *outcome)
{
    if (!create_directory(&trash->dir, &spool->hidden, "trash", outcome) ||
        !dir_check_writable(&trash->dir, outcome))
        return false;
    struct outcome sweep;
    if (!tree_empty(&trash->dir, &sweep))
        warn_of_debris(&sweep);
    return true;
}

bool trash_take(struct trash *trash, const struct payload *payload, struct short_text *remains,
                struct outcome *outcome)
{
    if (!payload->is_folder)
        return unlinkat(payload->home->fd, payload->name, 0) == 0 || errno == ENOENT ||
               dir_fail(payload->home, payload->name, "remove", outcome);
    struct short_text name = units_count(atomic_fetch_add(&trash->next_name, 1));
    if (!dir_move(payload->home, payload->name, &trash->dir, name.text, outcome))
        return false;
    *remains = name;
    return true;
}

static void dispose(void *argument)
{
    struct disposal *disposal = argument;
    struct outcome outcome;
    /* First, because NFS cannot remove a folder that holds an open file. */
    payload_close(disposal->payload);
    if (*disposal->remains.text && !tree_remove(disposal->trash, disposal->remains.text, &outcome))
        warn_of_debris(&outcome);
    free(disposal);
}

void trash_release(struct trash *trash, struct payload *payload, struct short_text remains)
{
    struct disposal *disposal = memory_alloc(sizeof *disposal);
    *disposal = (struct disposal){.trash = &trash->dir, .payload = payload, .remains = remains};
    if (thread_pool_unfinished(&trash->pool) < TRASH_BACKLOG)
        thread_pool_post(&trash->pool, dispose, disposal);
    else
        dispose(disposal);
}

void trash_tend(struct trash *trash, struct waitset *waitset)
{
    size_t pending = thread_pool_unfinished(&trash->pool);
    if (pending > 0 && trash->wake_at == NEVER)
        trash->wake_at = clock_now() + BATCH_TIME;
    if (pending >= BATCH_SIZE || clock_now() >= trash->wake_at) {
        thread_pool_wake(&trash->pool);
        trash->wake_at = NEVER;
    }
    waitset_until(waitset, trash->wake_at);
}

void trash_close(struct trash *trash)
{
    thread_pool_finish(&trash->pool);
    dir_close(&trash->dir);
}
