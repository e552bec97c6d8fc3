#include "config.h"

#include "commit/trash.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/tree.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

/* Waking a thread costs about as much as freeing a small file, so it is done for several. */
#define FEW 8
#define LONGEST_HOLD (10 * MILLISECOND)

/* FUSE hides a file that is unlinked while open, and learns of our close a moment after it. */
#define REMOVAL_TRIES 10
#define REMOVAL_PAUSE (10 * MILLISECOND)

#define IN_DIR_PREFIX HIDDEN_DIRECTORY "-trash."

struct disposal {
    struct disposal *next;
    struct trash *trash;
    int fds[2];
    struct remains remains;
    bool is_old; /* an earlier run has warned of it already */
};

void trash_init(struct trash *trash, const struct spool *spool)
{
    *trash = (struct trash){.spool = spool, .dir = DIR_CLOSED, .free_at = NEVER};
    /* Several threads, because freeing blocks can wait on the disk, as under the discard option. */
    thread_pool_init(&trash->pool, THREAD_POOL_MOST_THREADS);
}

static bool remove_remains(const struct trash *trash, const struct remains *remains,
                           struct outcome *outcome)
{
    char in_dir[sizeof IN_DIR_PREFIX + sizeof remains->name];
    stpcpy(stpcpy(in_dir, IN_DIR_PREFIX), remains->name.text);
    return (!remains->is_in_dir || tree_remove(&trash->spool->dir, in_dir, outcome)) &&
           tree_remove(&trash->dir, remains->name.text, outcome);
}

static bool remove_with_retries(const struct disposal *disposal, struct outcome *outcome)
{
    for (int tries = 1; !remove_remains(disposal->trash, &disposal->remains, outcome); tries++) {
        if (outcome->error != ENOTEMPTY || tries == REMOVAL_TRIES)
            return false;
        clock_sleep(REMOVAL_PAUSE);
    }
    return true;
}

static void dispose(void *argument)
{
    struct disposal *disposal = argument;
    /* First, because NFS cannot remove a folder that holds an open file. */
    for (size_t i = 0; i < COUNT_OF(disposal->fds); i++) {
        bool is_open = disposal->fds[i] >= 0;
        fd_close(&disposal->fds[i]);
        disposal->trash->descriptors -= is_open;
    }
    struct outcome outcome;
    if (*disposal->remains.name.text && !remove_with_retries(disposal, &outcome) &&
        !disposal->is_old)
        message_warn("%s; this is only trash, and the next run tries again", outcome.reason);
    free(disposal);
}

static void hold(struct trash *trash, struct disposal disposal)
{
    struct disposal *copy = memory_alloc(sizeof *copy);
    *copy = disposal;
    copy->trash = trash;
    trash->descriptors += (size_t)(disposal.fds[0] >= 0) + (disposal.fds[1] >= 0);
    copy->next = trash->held;
    trash->held = copy;
    trash->held_count++;
}

static bool hold_old(void *trash, const char *name, struct outcome *outcome)
{
    (void)outcome;
    struct disposal disposal = {.fds = {-1, -1}, .remains.is_in_dir = true, .is_old = true};
    text_copy(disposal.remains.name.text, sizeof disposal.remains.name.text, name);
    hold(trash, disposal);
    return true;
}

bool trash_open(struct trash *trash, struct outcome *outcome)
{
    return create_directory(&trash->dir, &trash->spool->hidden, "trash", outcome) &&
           dir_check_writable(&trash->dir, outcome) &&
           dir_each(&trash->dir, hold_old, trash, outcome);
}

/*
 * On a union of disks, the trash can be on another one than the folder. The folder is then hidden
 * where it lies, and an empty file in the trash leads the next run to it.
 */
static bool hide_in_dir(const struct trash *trash, const struct payload *payload,
                        struct remains *remains, struct outcome *outcome)
{
    char *name = memory_format(IN_DIR_PREFIX "%s", remains->name.text);
    outcome_clear(outcome);
    bool ok = create_file_with(&trash->dir, remains->name.text, (struct contents){0}, outcome) &&
              dir_move(payload->home, payload->name, payload->home, name, outcome);
    if (!ok)
        (void)unlinkat(trash->dir.fd, remains->name.text, 0);
    remains->is_in_dir = ok;
    free(name);
    return ok;
}

bool trash_remove_entry(struct trash *trash, const struct payload *payload, struct remains *remains,
                        struct outcome *outcome)
{
    /* On SMB a file that some program holds open would stay listed, but it can still be renamed. */
    if (!payload->is_folder && trash->spool->volume != VOLUME_SMB)
        return unlinkat(payload->home->fd, payload->name, 0) == 0 || errno == ENOENT ||
               dir_fail(payload->home, payload->name, "remove", outcome);
    remains->name = create_new_name();
    return dir_move(payload->home, payload->name, &trash->dir, remains->name.text, outcome) ||
           (outcome->error == EXDEV && hide_in_dir(trash, payload, remains, outcome));
}

void trash_release(struct trash *trash, struct payload *payload, const struct remains *remains)
{
    struct disposal disposal = {0};
    if (remains)
        disposal.remains = *remains;
    /* On a share, a descriptor that waits here could block the entry's next commit. */
    if (trash->spool->volume != VOLUME_LOCAL)
        payload_close_file(payload);
    payload_hand_over(payload, disposal.fds);
    payload_close(payload);
    hold(trash, disposal);
}

void trash_release_file(struct trash *trash, int *fd)
{
    if (*fd >= 0)
        hold(trash, (struct disposal){.fds = {*fd, -1}});
    *fd = -1;
}

void trash_flush(struct trash *trash)
{
    if (!trash->held)
        return;
    while (trash->held) {
        struct disposal *disposal = trash->held;
        trash->held = disposal->next;
        thread_pool_post(&trash->pool, dispose, disposal);
    }
    thread_pool_wake(&trash->pool);
    trash->held_count = 0;
    trash->free_at = NEVER;
}

void trash_free_when_due(struct trash *trash, struct waitset *waitset)
{
    if (!trash->held)
        return;
    nanos now = clock_now();
    nanos delay = trash->held_count < FEW ? LONGEST_HOLD : 0;
    if (now + delay < trash->free_at)
        trash->free_at = now + delay;
    if (now >= trash->free_at)
        trash_flush(trash);
    waitset_until(waitset, trash->free_at);
}

void trash_close(struct trash *trash)
{
    thread_pool_finish(&trash->pool);
    dir_close(&trash->dir);
}
