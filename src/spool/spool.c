#include "config.h"

#include "spool/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/tree.h"
#include "payload/name.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

bool spool_open(struct spool *spool, const char *path, struct outcome *outcome)
{
    *spool = SPOOL_CLOSED;
    spool->given = path;
    char *absolute = realpath(path, NULL);
    if (!absolute) {
        outcome_errno(outcome, "cannot open %s", path);
        if (outcome->error == ENOENT)
            outcome_append(outcome, "; check the path, or let hypermass sync create it");
        return false;
    }
    bool ok = dir_open_path(&spool->dir, absolute, outcome);
    free(absolute);
    if (ok)
        ok = dir_stat(&spool->dir, NULL, &spool->status, outcome);
    spool->volume = ok ? volume_of(spool->dir.fd) : VOLUME_OTHER;
    return ok;
}

void spool_unlock(struct spool *spool)
{
    fd_close(&spool->lock);
    dir_close(&spool->hidden);
}

void spool_close(struct spool *spool)
{
    spool_unlock(spool);
    dir_close(&spool->dir);
}

static bool find_holder(const struct spool *spool, int fd, struct lock_holder *holder)
{
    struct flock query = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(fd, F_GETLK, &query) != 0)
        return false;
    holder->exists = query.l_type != F_UNLCK;
    /* SMB does not tell who holds a lock, but Linux fills in a number all the same. */
    bool is_pid_known = holder->exists && query.l_pid > 0 && spool->volume != VOLUME_SMB;
    holder->pid = is_pid_known ? query.l_pid : 0;
    return true;
}

/* Explains, from errno, why the lock could not be taken. */
static bool fail_to_lock(const struct spool *spool, struct outcome *outcome)
{
    if (errno != EAGAIN && errno != EACCES)
        return dir_fail(&spool->dir, SPOOL_LOCK_PATH, "lock", outcome);

    struct lock_holder holder;
    outcome_fail(outcome, OUTCOME_LOCKED, "%s is in use by another hm-consume", spool->dir.path);
    if (find_holder(spool, spool->lock, &holder) && holder.pid)
        outcome_append(outcome, " (pid %ld)", (long)holder.pid);
    return false;
}

static bool take_lock(struct spool *spool, struct outcome *outcome)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (!create_directory(&spool->hidden, &spool->dir, HIDDEN_DIRECTORY, outcome))
        return false;
    spool->lock = create_file(&spool->hidden, "lock", outcome);
    if (spool->lock < 0)
        return false;
    if (fcntl(spool->lock, F_SETLK, &whole) != 0)
        return fail_to_lock(spool, outcome);
    if (fstat(spool->lock, &spool->lock_status) != 0)
        return dir_fail(&spool->dir, SPOOL_LOCK_PATH, "examine", outcome);
    return true;
}

bool spool_lock(struct spool *spool, struct outcome *outcome)
{
    if (take_lock(spool, outcome))
        return true;
    spool_unlock(spool);
    return false;
}

bool spool_probe(const struct spool *spool, struct lock_holder *holder, struct outcome *outcome)
{
    struct stat status;
    *holder = (struct lock_holder){0};
    int fd = dir_open_file(&spool->dir, SPOOL_LOCK_PATH, &status, outcome);
    if (fd < 0)
        return outcome->error == ENOENT;
    bool ok = find_holder(spool, fd, holder);
    if (!ok)
        dir_fail(&spool->dir, SPOOL_LOCK_PATH, "probe", outcome);
    fd_close(&fd);
    return ok;
}

/* Anything but a regular file is removed first. */
static bool open_to_write(const struct dir *hidden, const char *name, int *fd,
                          struct outcome *outcome)
{
    struct stat status;
    if (!dir_stat(hidden, name, &status, outcome))
        return false;
    bool is_in_the_way = status.st_mode != 0 && !S_ISREG(status.st_mode);
    if (is_in_the_way && !tree_remove(hidden, name, outcome))
        return false;
    *fd = create_file(hidden, name, outcome);
    return *fd >= 0;
}

/* Anything but a regular file counts as missing, which is no failure. */
static bool open_to_read(const struct dir *dir, const char *path, int *fd, struct outcome *outcome)
{
    struct stat status;
    if (!dir_stat(dir, path, &status, outcome))
        return false;
    if (!S_ISREG(status.st_mode))
        return true;
    *fd = dir_open_file(dir, path, &status, outcome);
    return *fd >= 0;
}

bool spool_open_file(const struct spool *spool, const char *name, int *fd, struct outcome *outcome)
{
    *fd = -1;
    if (spool->lock >= 0)
        return open_to_write(&spool->hidden, name, fd, outcome);
    char *path = memory_format(HIDDEN_DIRECTORY "/%s", name);
    bool ok = open_to_read(&spool->dir, path, fd, outcome);
    free(path);
    return ok;
}

static bool remove_temporary(void *hidden, const char *name, struct outcome *outcome)
{
    if (text_starts_with(name, TEMPORARY_PREFIX))
        (void)tree_remove(hidden, name, outcome);
    return true;
}

void spool_clear_debris(const struct spool *spool)
{
    struct dir hidden = spool->hidden;
    (void)dir_each(&hidden, remove_temporary, &hidden, OUTCOME_IGNORED);
    (void)tree_remove(&spool->dir, SPOOL_LEAVING, OUTCOME_IGNORED);
}

bool spool_store_path(const struct spool *spool, const char *name, const char *path,
                      struct outcome *outcome)
{
    char stored[PATH_MAX];
    struct contents contents = {.bytes = path, .length = strlen(path), .sync = true};
    bool is_readable = spool_read_path(spool, name, stored, OUTCOME_IGNORED);
    if (is_readable && strcmp(stored, path) == 0)
        return true;
    return create_file_with(&spool->hidden, name, contents, outcome);
}

bool spool_read_path(const struct spool *spool, const char *name, char path[PATH_MAX],
                     struct outcome *outcome)
{
    struct stat status;
    char *file = memory_format(HIDDEN_DIRECTORY "/%s", name);
    *path = '\0';
    bool ok = dir_stat(&spool->dir, file, &status, outcome);
    if (ok && status.st_size > 0) {
        /* dir_read_file sets no errno if the name is not that of a regular file. */
        errno = EINVAL;
        if (dir_read_file(&spool->dir, file, path, PATH_MAX) == 0)
            ok = dir_fail(&spool->dir, file, "read", outcome);
    }
    free(file);
    return ok;
}

bool spool_has_name(const struct spool *spool, const char *name)
{
    struct stat status;
    if (!dir_stat(&spool->dir, name, &status, OUTCOME_IGNORED))
        return true;
    return status.st_mode != 0;
}

struct search {
    const struct dir *dir;
    struct queue *streams;
    bool has_found_one;
};

/* Ends the listing as soon as the directory turns out to be a stream itself. */
static bool note_stream(void *context, const char *name, struct outcome *outcome)
{
    struct search *search = context;
    struct stat status;
    if (name_is_sign_of_stream(name))
        return false;
    char *path = memory_format("%s/" PRODUCER_DIRECTORY, name);
    bool is_readable = dir_stat(search->dir, path, &status, outcome);
    free(path);
    bool is_stream = status.st_mode != 0;

    /* A stream that we may not read, or whose link leads nowhere, must still show in reports. */
    bool is_closed = !is_readable && outcome->error != ENOTDIR && strcmp(name, "lost+found") != 0;
    bool is_dangling = faccessat(search->dir->fd, name, F_OK, 0) != 0 && errno == ENOENT;
    if (is_stream || is_closed || is_dangling)
        queue_add(search->streams, name);
    search->has_found_one |= is_stream;
    return true;
}

void spool_find_streams(const struct dir *dir, struct queue *streams)
{
    struct search search = {.dir = dir, .streams = streams};
    bool is_listed = dir_each(dir, note_stream, &search, OUTCOME_IGNORED);
    if (!is_listed || !search.has_found_one)
        queue_clear(streams);
}

void spool_warn_of_wrong_directory(const struct dir *dir)
{
    struct queue streams = {0};
    spool_find_streams(dir, &streams);
    const char *first = queue_first(&streams);
    message_warn("%s holds neither " PRODUCER_DIRECTORY
                 " nor a p_* entry; is it the wrong directory?%s%s",
                 dir->path, first ? " It holds streams. Give one of them as DIR, such as " : "",
                 first ? first : "");
    queue_clear(&streams);
}

static bool check_path(const struct spool *spool, const char *path, struct outcome *outcome)
{
    struct stat now = {0};
    if (stat(path, &now) != 0 && errno != ENOENT && errno != ENOTDIR)
        return outcome_errno(outcome, "cannot examine %s", path);
    if (dir_same_inode(&now, &spool->status))
        return true;
    return outcome_fail(outcome, OUTCOME_SYSTEM, "%s was removed or replaced while in use",
                        spool->dir.path);
}

static bool check_lock(const struct spool *spool, struct outcome *outcome)
{
    struct stat now;
    if (!dir_stat(&spool->dir, SPOOL_LOCK_PATH, &now, outcome))
        return false;
    if (dir_same_inode(&now, &spool->lock_status))
        return true;
    return outcome_fail(outcome, OUTCOME_SYSTEM,
                        "%s/" SPOOL_LOCK_PATH " was removed or replaced while in use",
                        spool->dir.path);
}

bool spool_check(const struct spool *spool, struct outcome *outcome)
{
    /* We check both paths: a link on the given one can be changed, and "." survives any rename. */
    if (!check_path(spool, spool->dir.path, outcome))
        return false;
    bool has_two_paths = strcmp(spool->given, spool->dir.path) != 0;
    if (has_two_paths && !check_path(spool, spool->given, outcome))
        return false;
    if (spool->lock < 0)
        return true;
    return check_lock(spool, outcome);
}

static bool check_sticky(const struct spool *spool, const struct payload *payload,
                         struct outcome *outcome)
{
    if (!(spool->status.st_mode & S_ISVTX))
        return true;
    uid_t me = geteuid();
    if (me == 0 || me == spool->status.st_uid || me == payload->entry_status.st_uid)
        return true;
    return outcome_fail(outcome, OUTCOME_SYSTEM,
                        "cannot remove %s/%s: it is another user's, in a sticky directory",
                        spool->dir.path, payload->name);
}

bool spool_check_removable(const struct spool *spool, const struct payload *payload,
                           struct outcome *outcome)
{
    if (!dir_check_writable(&spool->dir, outcome))
        return false;
    if (!check_sticky(spool, payload, outcome))
        return false;
    if (payload->is_folder)
        return dir_check_writable(&payload->folder, outcome);
    /* A file need not be writable to be removed, but EPERM tells that it is immutable. */
    if (faccessat(spool->dir.fd, payload->name, W_OK, AT_EACCESS) != 0 && errno == EPERM)
        return dir_fail(&spool->dir, payload->name, "remove", outcome);
    return true;
}
