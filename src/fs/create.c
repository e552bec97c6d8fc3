#include "config.h"

#include "fs/create.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/io.h"
#include "util/memory.h"

bool create_is_refusal(int error)
{
    return error == EPERM || error == EINVAL || error == ENOTSUP || error == ENOSYS;
}

static bool take_likeness(int fd, const struct stat *model)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    uid_t me = geteuid();
    if (status.st_uid != me)
        return true;

    uid_t owner = me == 0 ? model->st_uid : me;
    mode_t mode =
        S_ISDIR(status.st_mode) ? (model->st_mode & 03777) | 0700 : (model->st_mode & 0666) | 0600;
    if ((status.st_mode & 07777) != mode && fchmod(fd, mode) != 0 && !create_is_refusal(errno))
        return false;
    return (status.st_uid == owner && status.st_gid == model->st_gid) ||
           fchown(fd, owner, model->st_gid) == 0 || create_is_refusal(errno);
}

static bool make_directory(struct dir *dir, const struct dir *parent, const char *name,
                           const struct stat *model, struct outcome *outcome)
{
    *dir = DIR_CLOSED;
    if (mkdirat(parent->fd, name, model->st_mode | 0700) != 0 && errno != EEXIST)
        return dir_fail(parent, name, "create", outcome);
    if (!dir_open(dir, parent, name, outcome))
        return false;
    if (take_likeness(dir->fd, model))
        return true;
    dir_fail(dir, NULL, "set the owner and mode of", outcome);
    dir_close(dir);
    return false;
}

bool create_directory(struct dir *dir, const struct dir *parent, const char *name,
                      struct outcome *outcome)
{
    struct stat model;
    *dir = DIR_CLOSED;
    return dir_stat(parent, NULL, &model, outcome) &&
           make_directory(dir, parent, name, &model, outcome);
}

static bool adopt_file(int fd, const struct dir *parent, const char *name, struct outcome *outcome)
{
    struct stat status;
    struct stat model;
    if (fstat(fd, &status) != 0 || fstat(parent->fd, &model) != 0)
        return dir_fail(parent, name, "examine", outcome);
    if (!S_ISREG(status.st_mode))
        return outcome_fail(outcome, OUTCOME_SYSTEM, "%s/%s is not a regular file; remove it",
                            parent->path, name);
    /* A second link may be a backup's, or lead to a file that root must not give away. */
    return status.st_nlink > 1 || take_likeness(fd, &model) ||
           dir_fail(parent, name, "set the owner and mode of", outcome);
}

int create_file(const struct dir *parent, const char *name, struct outcome *outcome)
{
    /* In a sticky directory, O_CREAT can be refused on a file that another user has made. */
    const int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = openat(parent->fd, name, flags);
    if (fd < 0 && errno == ENOENT)
        fd = openat(parent->fd, name, flags | O_CREAT, 0600);
    if (fd < 0)
        dir_fail(parent, name, "open", outcome);
    else if (!adopt_file(fd, parent, name, outcome))
        fd_close(&fd);
    return fd;
}

bool create_path(const char *path, const struct stat *model, struct outcome *outcome)
{
    if (access(path, F_OK) == 0)
        return true;
    if (errno != ENOENT)
        return outcome_errno(outcome, "cannot create %s", path);

    char *above = memory_string(path);
    char *name = strrchr(above, '/');
    *name++ = '\0';
    const char *parent_path = *above ? above : "/";
    struct dir parent = DIR_CLOSED;
    struct dir made = DIR_CLOSED;
    bool ok = create_path(parent_path, model, outcome) &&
              dir_open_path(&parent, parent_path, outcome) &&
              make_directory(&made, &parent, name, model, outcome) && dir_sync(&parent, outcome);
    dir_close(&made);
    dir_close(&parent);
    free(above);
    return ok;
}
