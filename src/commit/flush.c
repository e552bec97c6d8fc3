#include "config.h"

#include "commit/flush.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/mounts.h"
#include "fs/volume.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"

/* Takes `dir` over, and closes it if we have a place on its filesystem already. */
static bool add_place(struct flush *flush, struct dir dir, struct outcome *outcome)
{
    struct stat status;
    if (fstat(dir.fd, &status) != 0) {
        dir_fail(&dir, NULL, "examine", outcome);
        dir_close(&dir);
        return false;
    }
    for (size_t i = 0; i < flush->count; i++) {
        if (flush->places[i].device == status.st_dev) {
            dir_close(&dir);
            return true;
        }
    }
    flush->places[flush->count++] = (struct flush_place){dir, status.st_dev, mounts_id_of(dir.fd)};
    return true;
}

static bool add_directory(struct flush *flush, const char *path, struct outcome *outcome)
{
    struct dir dir;
    if (!dir_open_path(&dir, path, outcome))
        return outcome->error == EACCES || outcome->error == ENOENT;
    return add_place(flush, dir, outcome);
}

static bool add_working_directory(struct flush *flush, struct outcome *outcome)
{
    /* The full path is better in a message, but we may not be allowed to follow it. */
    char *path = realpath(".", NULL);
    bool is_usable = path && access(path, R_OK) == 0;
    bool ok = add_directory(flush, is_usable ? path : ".", outcome);
    free(path);
    return ok;
}

static bool add_output(struct flush *flush, struct outcome *outcome)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) != 0)
        return outcome_errno(outcome, "cannot examine standard output");
    flush->output_is_file = S_ISREG(status.st_mode);
    if (!flush->output_is_file)
        return true;
    int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return outcome_errno(outcome, "cannot examine standard output");
    return add_place(flush, (struct dir){fd, memory_string("standard output")}, outcome);
}

bool flush_open(struct flush *flush, const struct dir *dir, const char *archive,
                struct outcome *outcome)
{
    if (!add_directory(flush, dir->path, outcome))
        return false;
    if (archive && !add_directory(flush, archive, outcome))
        return false;
    if (!add_working_directory(flush, outcome))
        return false;
    return add_output(flush, outcome);
}

void flush_close(struct flush *flush)
{
    while (flush->count > 0)
        dir_close(&flush->places[--flush->count].dir);
    free(flush->warned);
}

static bool flush_own_places(const struct flush *flush, struct outcome *outcome)
{
    for (size_t i = 0; i < flush->count; i++) {
        const struct dir *dir = &flush->places[i].dir;
        if (!volume_flush(dir->fd))
            return dir_fail(dir, NULL, "sync the filesystem of", outcome);
    }
    /* The file is synced by itself too, because FUSE does not pass a flush on to its daemon. */
    if (flush->output_is_file && !fd_sync(STDOUT_FILENO))
        return outcome_errno(outcome, "cannot sync standard output");
    return true;
}

/* Takes every mount of a filesystem off the list of what is to be flushed or avoided. */
static void mark_as_done(struct mounts *mounts, dev_t device)
{
    for (size_t i = 0; i < mounts->count; i++) {
        if (mounts->items[i].device == device)
            mounts->items[i].kind = MOUNT_INERT;
    }
}

/* On btrfs, a file's device is not the one in the table. There the mount's id finds it. */
static void mark_place_as_done(struct mounts *mounts, const struct flush_place *place)
{
    mark_as_done(mounts, place->device);
    for (size_t i = 0; place->mount != MOUNT_ID_UNKNOWN && i < mounts->count; i++) {
        if (mounts->items[i].id == place->mount)
            mark_as_done(mounts, mounts->items[i].device);
    }
}

/* Opens a mounted directory or file. Returns -1 with errno set: ENOENT if it is neither. */
static int open_mount(const struct mount *mount)
{
    const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    struct stat status;
    int fd = open(mount->path, flags | O_DIRECTORY);
    if (fd >= 0 || errno != ENOTDIR)
        return fd;
    if (lstat(mount->path, &status) == 0 && S_ISREG(status.st_mode))
        return open(mount->path, flags);
    errno = ENOENT;
    return -1;
}

static void warn_once(struct flush *flush, const struct mount *mount, const struct outcome *outcome)
{
    for (size_t i = 0; i < flush->warned_count; i++) {
        if (flush->warned[i] == mount->device)
            return;
    }
    flush->warned = memory_grow(flush->warned, flush->warned_count, sizeof *flush->warned);
    flush->warned[flush->warned_count++] = mount->device;
    message_warn("%s; if the handler writes to that filesystem, check its results",
                 outcome->reason);
}

/* Fails only if we ourselves lack the means to open the mount. */
static bool flush_mount(struct flush *flush, struct mounts *mounts, const struct mount *mount,
                        struct outcome *outcome)
{
    int fd = open_mount(mount);
    if (fd < 0) {
        outcome_errno(outcome, "cannot open %s to sync its filesystem", mount->path);
        int error = outcome->error;
        if (error == EMFILE || error == ENFILE || error == ENOMEM)
            return false;
        if (error != EACCES && error != EPERM && error != ENOENT && error != ELOOP)
            warn_once(flush, mount, outcome);
        return true;
    }
    /* If a later mount hides this one, another mount of its filesystem may still be in sight. */
    int64_t id = mounts_id_of(fd);
    bool is_hidden = id != MOUNT_ID_UNKNOWN && id != mount->id;
    if (!is_hidden) {
        if (!volume_flush(fd)) {
            outcome_errno(outcome, "cannot sync the filesystem of %s", mount->path);
            warn_once(flush, mount, outcome);
        }
        mark_as_done(mounts, mount->device);
    }
    fd_close(&fd);
    return true;
}

static bool flush_listed(struct flush *flush, struct mounts *mounts, struct outcome *outcome)
{
    for (size_t i = 0; i < flush->count; i++)
        mark_place_as_done(mounts, &flush->places[i]);
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (mount->kind != MOUNT_DISK || mounts_is_behind_foreign(mounts, mount))
            continue;
        if (!flush_mount(flush, mounts, mount, outcome))
            return false;
    }
    return true;
}

/* Filesystems come and go, so the table is read for each flush. */
static bool flush_other_filesystems(struct flush *flush, struct outcome *outcome)
{
    struct mounts mounts;
    bool ok = true;
    if (mounts_list(&mounts))
        ok = flush_listed(flush, &mounts, outcome);
    else
        sync();
    mounts_free(&mounts);
    return ok;
}

/* Our own places go first, because a FUSE mount among them writes through to another filesystem. */
static bool flush_everything(struct flush *flush, struct outcome *outcome)
{
    if (!flush_own_places(flush, outcome))
        return false;
    return flush_other_filesystems(flush, outcome);
}

bool flush_all(struct flush *flush, struct outcome *outcome)
{
    pthread_mutex_lock(&flush->mutex);
    if (!flush->has_failed && !flush_everything(flush, &flush->failure))
        flush->has_failed = true;
    bool has_failed = flush->has_failed;
    pthread_mutex_unlock(&flush->mutex);
    if (has_failed)
        *outcome = flush->failure;
    return !has_failed;
}
