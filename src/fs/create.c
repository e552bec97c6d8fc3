#include "config.h"

#include "fs/create.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/fd.h"
#include "util/memory.h"

#define FILE_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

bool create_is_refusal(int error)
{
    return error == EPERM || error == EACCES || error == EINVAL || error == ENOTSUP ||
           error == ENOSYS;
}

static bool copy_owner_and_mode(int fd, const struct stat *model, bool obeys_umask)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    uid_t owner = geteuid() == 0 ? model->st_uid : status.st_uid;
    mode_t mode =
        S_ISDIR(status.st_mode) ? (model->st_mode & 03777) | 0700 : (model->st_mode & 0666) | 0600;
    if (obeys_umask)
        mode &= status.st_mode | 07700;
    if ((status.st_uid != owner || status.st_gid != model->st_gid) &&
        fchown(fd, owner, model->st_gid) != 0) {
        if (!create_is_refusal(errno))
            return false;
        /*
         * We could not give it the model's group, so its group gets no more rights than everyone.
         */
        if (status.st_gid != model->st_gid)
            mode &= (mode_t)(07707 | (mode & 07) << 3);
    }
    return (status.st_mode & 07777) == mode || fchmod(fd, mode) == 0 || create_is_refusal(errno);
}

static bool make_directory(struct dir *dir, const struct dir *parent, const char *name,
                           const struct stat *model, bool obeys_umask, struct outcome *outcome)
{
    *dir = DIR_CLOSED;
    bool is_new = mkdirat(parent->fd, name, (model->st_mode & 07777) | 0700) == 0;
    if (!is_new && errno != EEXIST)
        return dir_fail(parent, name, "create", outcome);
    /*
     * The parent's owner could swap in another directory before we open ours. So we change the
     * owner only of an empty one, as ours would be.
     */
    bool is_foreign = is_new && geteuid() != model->st_uid;
    if (dir_open(dir, parent, name, outcome) &&
        (!is_foreign || dir_is_empty(dir, &is_new, outcome)) &&
        (!is_new || copy_owner_and_mode(dir->fd, model, obeys_umask) ||
         dir_fail(dir, NULL, "set the owner and mode of", outcome)))
        return true;
    dir_close(dir);
    return false;
}

bool create_directory_like(struct dir *dir, const struct dir *parent, const char *name,
                           const struct stat *model, struct outcome *outcome)
{
    return make_directory(dir, parent, name, model, false, outcome);
}

bool create_directory(struct dir *dir, const struct dir *parent, const char *name,
                      struct outcome *outcome)
{
    struct stat model;
    *dir = DIR_CLOSED;
    return dir_stat(parent, NULL, &model, outcome) &&
           create_directory_like(dir, parent, name, &model, outcome);
}

bool create_path(struct dir *dir, const char *names, const struct stat *model,
                 struct outcome *outcome)
{
    char *copy = memory_string(names);
    char *rest = NULL;
    bool ok = true;
    for (char *name = strtok_r(copy, "/", &rest); ok && name; name = strtok_r(NULL, "/", &rest)) {
        struct dir parent = *dir;
        ok = make_directory(dir, &parent, name, model, true, outcome) && dir_sync(&parent, outcome);
        dir_close(&parent);
    }
    free(copy);
    return ok;
}

/* Returns -1 with errno set. */
static int make_file(const struct dir *parent, const char *name, const struct stat *model)
{
    struct stat parent_status;
    if (!model && fstat(parent->fd, &parent_status) != 0)
        return -1;
    int fd = openat(parent->fd, name, FILE_FLAGS | O_CREAT | O_EXCL, 0600);
    if (fd >= 0 && !copy_owner_and_mode(fd, model ? model : &parent_status, false))
        fd_close(&fd);
    return fd;
}

int create_file(const struct dir *parent, const char *name, struct outcome *outcome)
{
    int fd = openat(parent->fd, name, FILE_FLAGS);
    if (fd < 0 && errno == ENOENT)
        fd = make_file(parent, name, NULL);
    if (fd < 0 && errno == EEXIST)
        fd = openat(parent->fd, name, FILE_FLAGS);

    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        dir_fail(parent, name, "open", outcome);
    else if (!S_ISREG(status.st_mode))
        outcome_fail(outcome, OUTCOME_SYSTEM, "%s/%s is not a regular file; remove it",
                     parent->path, name);
    else
        return fd;
    fd_close(&fd);
    return -1;
}

struct short_text create_new_name(void)
{
    static atomic_uint count;
    struct short_text name;
    snprintf(name.text, sizeof name.text, TEMPORARY_PREFIX "%llx.%x.%x",
             (unsigned long long)clock_wall(), (unsigned)getpid(), count++);
    return name;
}

char *create_tmpdir(void)
{
    char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

int create_temporary(const struct dir *parent, const struct stat *model, char **path)
{
    const struct stat ours_alone = {.st_uid = geteuid(), .st_gid = getegid()};
    struct short_text name = create_new_name();
    bool is_public = parent->fd == AT_FDCWD;
    *path = memory_format("%s/%s", parent->path, name.text);
    return make_file(parent, is_public ? *path : name.text,
                     is_public || !model ? &ours_alone : model);
}

struct contents create_contents(const char *text)
{
    return (struct contents){.bytes = text, .length = strlen(text)};
}

bool create_file_with(const struct dir *parent, const char *name, struct contents contents,
                      struct outcome *outcome)
{
    const struct stat *model = contents.model.st_mode ? &contents.model : NULL;
    int fd = make_file(parent, name, model);
    if (fd < 0 && errno == EEXIST && unlinkat(parent->fd, name, 0) == 0)
        fd = make_file(parent, name, model);
    bool ok =
        fd >= 0 && fd_write(fd, contents.bytes, contents.length) && (!contents.sync || fd_sync(fd));
    /* A network filesystem may report a failed write only now. */
    ok = (fd < 0 || close(fd) == 0) && ok;
    if (ok)
        return true;
    dir_fail(parent, name, "write", outcome);
    (void)unlinkat(parent->fd, name, 0);
    return false;
}
