#include "config.h"

#include "util/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/io.h"
#include "util/memory.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

bool place_open_path(struct place *place, const char *path, struct outcome *outcome)
{
    *place = (struct place){.fd = open(path, DIRECTORY_FLAGS)};
    if (place->fd < 0)
        return outcome_errno(outcome, "cannot open %s", path);
    place->path = memory_string(path);
    return true;
}

bool place_open(struct place *place, const struct place *parent, const char *name,
                struct outcome *outcome)
{
    *place = (struct place){.fd = openat(parent->fd, name, DIRECTORY_FLAGS | O_NOFOLLOW)};
    if (place->fd < 0)
        return place_fail(parent, name, "open", outcome);
    place->path = memory_format("%s/%s", parent->path, name);
    return true;
}

void place_close(struct place *place)
{
    io_close(&place->fd);
    free(place->path);
    place->path = NULL;
}

bool place_fail(const struct place *place, const char *name, const char *verb,
                struct outcome *outcome)
{
    return outcome_errno(outcome, "cannot %s %s%s%s", verb, place->path, name ? "/" : "",
                         name ? name : "");
}

bool place_stat(const struct place *place, const char *name, struct stat *status,
                struct outcome *outcome)
{
    if (fstatat(place->fd, name ? name : ".", status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    *status = (struct stat){0};
    return errno == ENOENT || place_fail(place, name, "examine", outcome);
}

bool place_same_inode(const struct stat *first, const struct stat *second)
{
    return first->st_ino == second->st_ino && first->st_dev == second->st_dev &&
           (first->st_mode & S_IFMT) == (second->st_mode & S_IFMT);
}

int place_open_file(const struct place *place, const char *name, struct stat *status,
                    struct outcome *outcome)
{
    int fd = openat(place->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) != 0 || fcntl(fd, F_SETFL, 0) != 0) {
        place_fail(place, name, "open", outcome);
        io_close(&fd);
    }
    return fd;
}

static bool visit_all(const struct place *place, DIR *stream, place_visitor *visit, void *context,
                      struct outcome *outcome)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry)
            return errno == 0 || place_fail(place, NULL, "list", outcome);
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !visit(context, name, outcome))
            return false;
    }
}

bool place_each(const struct place *place, place_visitor *visit, void *context,
                struct outcome *outcome)
{
    /* A fresh open, not a rewind: it is what makes a network mount ask the server again. */
    int fd = openat(place->fd, ".", DIRECTORY_FLAGS);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        io_close(&fd);
        return place_fail(place, NULL, "list", outcome);
    }
    bool ok = visit_all(place, stream, visit, context, outcome);
    (void)closedir(stream);
    return ok;
}

bool place_check_writable(const struct place *place, struct outcome *outcome)
{
    return faccessat(place->fd, ".", W_OK | X_OK, AT_EACCESS) == 0 ||
           place_fail(place, NULL, "write in", outcome);
}

static int rename_exclusive(int from, const char *name, int to, const char *new_name)
{
#ifdef HAVE_RENAMEAT2
    if (renameat2(from, name, to, new_name, RENAME_NOREPLACE) == 0)
        return 0;
    /* Network filesystems refuse the flag, and take the portable path. */
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
#endif
    struct stat taken;
    if (fstatat(to, new_name, &taken, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    else if (errno == ENOENT)
        return renameat(from, name, to, new_name);
    return -1;
}

bool place_move(const struct place *from, const char *name, const struct place *to,
                const char *new_name, struct outcome *outcome)
{
    return rename_exclusive(from->fd, name, to->fd, new_name) == 0 ||
           outcome_errno(outcome, "cannot move %s/%s to %s/%s", from->path, name, to->path,
                         new_name);
}

bool place_sync(const struct place *place, struct outcome *outcome)
{
    /* EINVAL: this filesystem has no such thing as syncing a directory. */
    return fsync(place->fd) == 0 || errno == EINVAL || place_fail(place, NULL, "sync", outcome);
}
