#include "config.h"

#include "commit/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "fs/tree.h"
#include "util/fd.h"
#include "util/message.h"
#include "util/signals.h"

#define LOCK_FILE "incoming.lock"
#define LONG_WAIT SECOND
#define LONGEST_PAUSE (20 * MILLISECOND)

static bool open_in_hidden(struct staging *staging, const struct dir *hidden,
                           struct outcome *outcome)
{
    if (!create_directory(&staging->dir, hidden, "incoming", outcome))
        return false;
    if (!dir_check_writable(&staging->dir, outcome))
        return false;
    staging->lock = create_file(hidden, LOCK_FILE, outcome);
    return staging->lock >= 0;
}

static bool open_unlocked(struct staging *staging, const struct dir *dest_dir,
                          struct outcome *outcome)
{
    struct dir hidden;
    if (!create_directory(&hidden, dest_dir, HIDDEN_DIRECTORY, outcome))
        return false;
    bool ok = open_in_hidden(staging, &hidden, outcome);
    dir_close(&hidden);
    return ok;
}

/* Fails with OUTCOME_LOCKED if another consumer has the lock. */
static bool lock_and_clear(const struct staging *staging, const struct dir *dest_dir,
                           struct outcome *outcome)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(staging->lock, F_SETLK, &whole) == 0) {
        /* Staged names are unique, so debris that cannot be removed is in nobody's way. */
        (void)tree_empty(&staging->dir, OUTCOME_IGNORED);
        return true;
    }
    if (errno == EAGAIN || errno == EACCES)
        return outcome_fail(outcome, OUTCOME_LOCKED,
                            "another process holds %s/" HIDDEN_DIRECTORY "/" LOCK_FILE,
                            dest_dir->path);
    /* A filesystem without locks still takes entries, but its debris cannot be cleared safely. */
    if (errno == ENOLCK || create_is_refusal(errno))
        return true;
    return dir_fail(dest_dir, HIDDEN_DIRECTORY "/" LOCK_FILE, "lock", outcome);
}

/* We poll, because a signal could not end the wait of a thread that blocks on the lock. */
static bool await_lock(const struct staging *staging, const struct dir *dest_dir,
                       struct lock_wait *wait, struct outcome *outcome)
{
    nanos began = clock_now();
    while (!lock_and_clear(staging, dest_dir, outcome)) {
        nanos waited = clock_now() - began;
        if (outcome->kind != OUTCOME_LOCKED)
            return false;
        if (waited > LONG_WAIT && !wait->is_long) {
            wait->is_long = true;
            message_warn("%s; waiting for it", outcome->reason);
            signals_wake();
        }
        if (wait->is_long && signals_ask_to_stop()) {
            outcome->kind = OUTCOME_STOPPED;
            return false;
        }
        clock_sleep(waited < LONGEST_PAUSE ? waited : LONGEST_PAUSE);
    }
    if (atomic_exchange(&wait->is_long, false))
        signals_wake();
    return true;
}

bool staging_open(struct staging *staging, const struct dir *dest_dir, struct lock_wait *wait,
                  struct outcome *outcome)
{
    if (staging->lock >= 0)
        return true;
    bool ok = open_unlocked(staging, dest_dir, outcome);
    if (ok)
        ok = await_lock(staging, dest_dir, wait, outcome);
    if (!ok)
        staging_close(staging);
    return ok;
}

void staging_close(struct staging *staging)
{
    fd_close(&staging->lock);
    dir_close(&staging->dir);
}

bool staging_write(const struct staging *staging, const struct dir *to, const char *name,
                   struct contents contents, struct outcome *outcome)
{
    struct short_text draft = create_new_name();
    contents.sync = true;
    if (!create_file_with(&staging->dir, draft.text, contents, outcome))
        return false;
    if (renameat(staging->dir.fd, draft.text, to->fd, name) != 0)
        return dir_fail(to, name, "write", outcome);
    return true;
}

/* A failure is harmless: whoever takes the lock clears the debris, and our next copy will too. */
static void clear_debris(void *dest)
{
    struct dir dir;
    struct staging staging = STAGING_CLOSED;
    if (!dest_open(dest, &dir, OUTCOME_IGNORED))
        return;
    if (open_unlocked(&staging, &dir, OUTCOME_IGNORED))
        (void)lock_and_clear(&staging, &dir, OUTCOME_IGNORED);
    staging_close(&staging);
    dir_close(&dir);
}

bool staging_prepare(struct dest *dest, struct thread_pool *mover, struct outcome *outcome)
{
    struct dir dir;
    struct staging staging = STAGING_CLOSED;
    bool is_empty;
    if (!dest_open(dest, &dir, outcome))
        return false;
    bool ok = open_unlocked(&staging, &dir, outcome);
    if (ok)
        ok = dir_is_empty(&staging.dir, &is_empty, outcome);
    staging_close(&staging);
    dir_close(&dir);
    if (ok && !is_empty)
        thread_pool_post(mover, clear_debris, dest);
    return ok;
}
