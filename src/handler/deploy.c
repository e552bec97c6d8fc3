#include "config.h"

#include "handler/deploy.h"

#include <errno.h>
#include <fcntl.h>

#include "handler/program.h"

/* A writer is taken to have finished once it has paused for this long. */
#define QUIET_TIME SECOND

#define PATIENCE (10 * SECOND)
#define LOOK_INTERVAL (50 * MILLISECOND)

/* A file that we cannot examine gets all zeroes, and errno is set. */
static bool examine(const char *path, struct stat *status)
{
    if (stat(path, status) == 0)
        return true;
    *status = (struct stat){0};
    return false;
}

void deploy_ignore(struct deploy *deploy)
{
    *deploy = (struct deploy){.unusable_since = NEVER, .busy_since = NEVER};
}

void deploy_init(struct deploy *deploy, const struct command *command)
{
    deploy_ignore(deploy);
    if (command->mode == COMMAND_WORKER)
        return;
    deploy->paths[0] = command->program;
    deploy->paths[1] = command->script_file;
    for (size_t i = 0; i < DEPLOY_FILES && deploy->paths[i]; i++)
        (void)examine(deploy->paths[i], &deploy->last.files[i]);
}

/* A change that is older than the quiet time, and that we see only now, causes no wait. */
static void await_quiet(struct deploy *deploy, const struct stat *status)
{
    nanos age = clock_wall() - clock_from_timespec(status->st_ctim);
    nanos quiet_at = clock_now() + QUIET_TIME - (age > 0 ? age : 0);
    if (quiet_at > deploy->quiet_at)
        deploy->quiet_at = quiet_at;
}

/* Fails if that file cannot be run as it is now. */
static bool look_at(struct deploy *deploy, size_t index, struct outcome *outcome)
{
    const char *path = deploy->paths[index];
    struct stat now;
    bool exists = examine(path, &now);
    bool has_changed = !dir_is_unchanged(&now, &deploy->last.files[index]);
    deploy->last.files[index] = now;
    if (!exists)
        return program_refuse(path, errno, outcome);
    if (has_changed)
        await_quiet(deploy, &now);
    return (!has_changed && deploy->unusable_since == NEVER) ||
           program_check(path, index == 0, outcome);
}

/* Starts the count if need be, and returns true until it has run out. */
static bool has_patience(nanos *since)
{
    if (*since == NEVER)
        *since = clock_now();
    return clock_now() - *since < PATIENCE;
}

bool deploy_check(struct deploy *deploy, struct waitset *waitset, struct outcome *outcome)
{
    bool is_usable = true;
    deploy->last.time = clock_of_files();
    for (size_t i = 0; is_usable && i < DEPLOY_FILES && deploy->paths[i]; i++)
        is_usable = look_at(deploy, i, outcome);
    if (is_usable)
        deploy->unusable_since = NEVER;
    deploy->is_waiting = !is_usable || clock_now() < deploy->quiet_at;
    if (deploy->is_waiting)
        waitset_until(waitset, clock_now() + LOOK_INTERVAL);
    return is_usable || has_patience(&deploy->unusable_since);
}

bool deploy_awaits_writer(struct deploy *deploy, const struct outcome *ending)
{
    if (ending->error != ETXTBSY || !deploy->paths[0]) {
        deploy->busy_since = NEVER;
        return false;
    }
    if (deploy->quiet_at < clock_now() + LOOK_INTERVAL)
        deploy->quiet_at = clock_now() + LOOK_INTERVAL;
    return has_patience(&deploy->busy_since);
}

/* Returns when the file was created, or 0 if the system does not tell. */
static nanos birth_of(const char *path)
{
#ifdef HAVE_STRUCT_STATX_STX_MNT_ID
    struct statx details;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME, &details) == 0 && (details.stx_mask & STATX_BTIME))
        return details.stx_btime.tv_sec * SECOND + details.stx_btime.tv_nsec;
#endif
    (void)path;
    return 0;
}

static bool is_in_first_second(nanos stamp, nanos start)
{
    /* Some filesystems keep only whole seconds, or only even ones. */
    nanos rounding = stamp % SECOND == 0 ? COARSEST_TIMESTAMP_TICK : 0;
    return stamp >= start - rounding && stamp <= start + QUIET_TIME;
}

static bool spoils(const char *path, const struct stat *before, nanos start, bool has_failed)
{
    struct stat now;
    /* A file that has been removed does no harm to a handler that had opened it. */
    if (!examine(path, &now))
        return has_failed || errno != ENOENT;
    if (dir_is_unchanged(&now, before))
        return false;
    /* A new file can get the number of the inode that it replaces. */
    nanos born = birth_of(path);
    if (dir_same_inode(&now, before) && born < start)
        return true;
    /*
     * install, and mv from another filesystem, remove the old file and then write the new one. A
     * handler that was just starting may have read half of it. mv sets the mtime back afterwards.
     */
    return is_in_first_second(clock_from_timespec(now.st_mtim), start) ||
           is_in_first_second(born, start);
}

const char *deploy_find_spoiler(const struct deploy *deploy, const struct deploy_snapshot *start,
                                bool has_failed)
{
    for (size_t i = 0; i < DEPLOY_FILES && deploy->paths[i]; i++) {
        if (spoils(deploy->paths[i], &start->files[i], start->time, has_failed))
            return deploy->paths[i];
    }
    return NULL;
}
