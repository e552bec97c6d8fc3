#include "config.h"

#include "fs/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/memory.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* These flags let us pass through a directory that we may not read. */
#if defined O_PATH
#define PASS_THROUGH O_PATH
#elif defined O_SEARCH
#define PASS_THROUGH O_SEARCH
#else
#define PASS_THROUGH O_RDONLY
#endif

bool dir_open_path(struct dir *dir, const char *path, struct outcome *outcome)
{
    *dir = (struct dir){.fd = open(path, DIRECTORY_FLAGS)};
    if (dir->fd < 0)
        return outcome_errno(outcome, "cannot open %s", path);
    dir->path = memory_string(path);
    return true;
}

bool dir_open(struct dir *dir, const struct dir *parent, const char *name, struct outcome *outcome)
{
    *dir = (struct dir){.fd = openat(parent->fd, name, DIRECTORY_FLAGS | O_NOFOLLOW)};
    if (dir->fd < 0)
        return dir_fail(parent, name, "open", outcome);
    dir->path = memory_format("%s/%s", parent->path, name);
    return true;
}

bool dir_reopen(struct dir *dir, const struct dir *same, struct outcome *outcome)
{
    *dir = (struct dir){.fd = openat(same->fd, ".", DIRECTORY_FLAGS)};
    if (dir->fd < 0)
        return dir_fail(same, NULL, "open", outcome);
    dir->path = memory_string(same->path);
    return true;
}

bool dir_open_nearest(struct dir *dir, const char *path, const char **rest, struct outcome *outcome)
{
    const int flags = PASS_THROUGH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = open("/", flags);
    const char *end = path;
    while (fd >= 0 && *end) {
        int length = (int)strcspn(end + 1, "/");
        char *name = memory_format("%.*s", length, end + 1);
        int below = openat(fd, length ? name : ".", flags);
        bool is_missing = below < 0 && errno == ENOENT;
        free(name);
        if (is_missing)
            break;
        fd_close(&fd);
        fd = below;
        end += 1 + length;
    }
    *rest = end;
    *dir = (struct dir){.fd = fd < 0 ? -1 : openat(fd, ".", DIRECTORY_FLAGS)};
    fd_close(&fd);
    if (dir->fd < 0)
        return outcome_errno(outcome, "cannot open %s", path);
    dir->path = memory_format("%.*s", (int)(end - path), path);
    return true;
}

void dir_close(struct dir *dir)
{
    fd_close(&dir->fd);
    free(dir->path);
    dir->path = NULL;
}

bool dir_fail(const struct dir *dir, const char *name, const char *verb, struct outcome *outcome)
{
    return outcome_errno(outcome, "cannot %s %s%s%s", verb, dir->path, name ? "/" : "",
                         name ? name : "");
}

bool dir_stat(const struct dir *dir, const char *name, struct stat *status, struct outcome *outcome)
{
    if (fstatat(dir->fd, name ? name : ".", status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    *status = (struct stat){0};
    return errno == ENOENT || dir_fail(dir, name, "examine", outcome);
}

bool dir_same_inode(const struct stat *first, const struct stat *second)
{
    return first->st_ino == second->st_ino && first->st_dev == second->st_dev &&
           (first->st_mode & S_IFMT) == (second->st_mode & S_IFMT);
}

bool dir_same_contents(const struct stat *first, const struct stat *second)
{
    return dir_same_inode(first, second) && first->st_size == second->st_size &&
           clock_is_same(first->st_mtim, second->st_mtim);
}

bool dir_is_unchanged(const struct stat *first, const struct stat *second)
{
    return dir_same_contents(first, second) && clock_is_same(first->st_ctim, second->st_ctim);
}

bool dir_lacks_blocks(const struct stat *status)
{
    return (int64_t)status->st_blocks * STAT_BLOCK < status->st_size;
}

bool dir_has_coarse_times(const struct stat *status)
{
    return status->st_ctim.tv_nsec == 0;
}

bool dir_is_old_enough(const struct stat *status, nanos now)
{
    nanos tick = dir_has_coarse_times(status) ? COARSEST_TIMESTAMP_TICK : TIMESTAMP_TICK;
    return now - clock_from_timespec(status->st_ctim) >= tick;
}

bool dir_mount(const struct dir *dir, uint64_t *mount, struct outcome *outcome)
{
#ifdef HAVE_STRUCT_STATX_STX_MNT_ID
    struct statx details;
    bool ok = statx(dir->fd, ".", 0, STATX_MNT_ID, &details) == 0;
    /* Older kernels lack the call or the field, and some containers forbid the call. */
    if (!ok && errno != ENOSYS && errno != EPERM)
        return dir_fail(dir, NULL, "examine", outcome);
    if (ok && (details.stx_mask & STATX_MNT_ID)) {
        *mount = details.stx_mnt_id;
        return true;
    }
#endif
    struct stat status;
    if (!dir_stat(dir, NULL, &status, outcome))
        return false;
    *mount = (uint64_t)status.st_dev;
    return true;
}

int dir_open_file(const struct dir *dir, const char *name, struct stat *status,
                  struct outcome *outcome)
{
    int fd = openat(dir->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) != 0) {
        dir_fail(dir, name, "open", outcome);
        fd_close(&fd);
    }
    return fd;
}

size_t dir_read_file(const struct dir *dir, const char *name, char *bytes, size_t size)
{
    struct stat status;
    bool is_file = dir_stat(dir, name, &status, OUTCOME_IGNORED) && S_ISREG(status.st_mode);
    int fd = is_file ? dir_open_file(dir, name, &status, OUTCOME_IGNORED) : -1;
    ssize_t got = fd < 0 ? -1 : fd_read_at(fd, bytes, size - 1, 0);
    fd_close(&fd);
    size_t length = got < 0 ? 0 : (size_t)got;
    bytes[length] = '\0';
    return length;
}

DIR *dir_list(const struct dir *dir, struct outcome *outcome)
{
    /* We open it afresh, since a rewind would not make a network mount ask its server again. */
    int fd = openat(dir->fd, ".", DIRECTORY_FLAGS);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        fd_close(&fd);
        dir_fail(dir, NULL, "list", outcome);
    }
    return listing;
}

bool dir_list_next(const struct dir *dir, DIR *listing, const char **name, struct outcome *outcome)
{
    do {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        *name = entry ? entry->d_name : NULL;
    } while (*name && (strcmp(*name, ".") == 0 || strcmp(*name, "..") == 0));
    return *name || errno == 0 || dir_fail(dir, NULL, "list", outcome);
}

void dir_list_close(DIR **listing)
{
    if (*listing)
        (void)closedir(*listing);
    *listing = NULL;
}

bool dir_each(const struct dir *dir, dir_visitor *visit, void *context, struct outcome *outcome)
{
    DIR *listing = dir_list(dir, outcome);
    bool ok = listing != NULL;
    for (const char *name = ""; ok && name;)
        ok =
            dir_list_next(dir, listing, &name, outcome) && (!name || visit(context, name, outcome));
    dir_list_close(&listing);
    return ok;
}

bool dir_is_empty(const struct dir *dir, bool *is_empty, struct outcome *outcome)
{
    const char *name = "";
    DIR *listing = dir_list(dir, outcome);
    bool ok = listing && dir_list_next(dir, listing, &name, outcome);
    *is_empty = !name;
    dir_list_close(&listing);
    return ok;
}

bool dir_check_writable(const struct dir *dir, struct outcome *outcome)
{
    return faccessat(dir->fd, ".", W_OK | X_OK, AT_EACCESS) == 0 ||
           dir_fail(dir, NULL, "write in", outcome);
}

static int rename_exclusive(int from, const char *name, int to, const char *new_name)
{
#ifdef HAVE_RENAMEAT2
    if (renameat2(from, name, to, new_name, RENAME_NOREPLACE) == 0)
        return 0;
    /* Network filesystems refuse the flag. gVisor takes a name that was removed for one in use. */
    if (errno != EINVAL && errno != ENOSYS && errno != EEXIST)
        return -1;
#elif defined HAVE_RENAMEATX_NP
    if (renameatx_np(from, name, to, new_name, RENAME_EXCL) == 0)
        return 0;
    if (errno != ENOTSUP && errno != EINVAL)
        return -1;
#endif
    struct stat existing;
    if (fstatat(to, new_name, &existing, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    else if (errno == ENOENT)
        return renameat(from, name, to, new_name);
    return -1;
}

bool dir_move(const struct dir *from, const char *name, const struct dir *to, const char *new_name,
              struct outcome *outcome)
{
    return rename_exclusive(from->fd, name, to->fd, new_name) == 0 ||
           outcome_errno(outcome, "cannot move %s/%s to %s/%s", from->path, name, to->path,
                         new_name);
}

bool dir_sync(const struct dir *dir, struct outcome *outcome)
{
    return fd_sync(dir->fd) || dir_fail(dir, NULL, "sync", outcome);
}
