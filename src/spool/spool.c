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
    bool ok = dir_open_path(&spool->dir, absolute, outcome) &&
              dir_stat(&spool->dir, NULL, &spool->status, outcome);
    free(absolute);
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
    holder->pid =
        holder->exists && query.l_pid > 0 && spool->volume != VOLUME_SMB ? query.l_pid : 0;
    return true;
}

static bool take_lock(struct spool *spool, struct outcome *outcome)
{
    if (fcntl(spool->lock, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET}) == 0)
        return fstat(spool->lock, &spool->lock_status) == 0 ||
               dir_fail(&spool->dir, SPOOL_LOCK_PATH, "examine", outcome);
    if (errno != EAGAIN && errno != EACCES)
        return dir_fail(&spool->dir, SPOOL_LOCK_PATH, "lock", outcome);

    struct lock_holder holder;
    outcome_fail(outcome, OUTCOME_LOCKED, "%s is in use by another hm-consume", spool->dir.path);
    if (find_holder(spool, spool->lock, &holder) && holder.pid)
        outcome_append(outcome, " (pid %ld)", (long)holder.pid);
    return false;
}

bool spool_lock(struct spool *spool, struct outcome *outcome)
{
    if (create_directory(&spool->hidden, &spool->dir, HIDDEN_DIRECTORY, outcome) &&
        (spool->lock = create_file(&spool->hidden, "lock", outcome)) >= 0 &&
        take_lock(spool, outcome))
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
    bool ok =
        find_holder(spool, fd, holder) || dir_fail(&spool->dir, SPOOL_LOCK_PATH, "probe", outcome);
    fd_close(&fd);
    return ok;
}

bool spool_open_file(const struct spool *spool, const char *name, int *fd, struct outcome *outcome)
{
    struct stat status;
    *fd = -1;
    if (spool->lock >= 0)
        return dir_stat(&spool->hidden, name, &status, outcome) &&
               (status.st_mode == 0 || S_ISREG(status.st_mode) ||
                tree_remove(&spool->hidden, name, outcome)) &&
               (*fd = create_file(&spool->hidden, name, outcome)) >= 0;
    char *path = memory_format(HIDDEN_DIRECTORY "/%s", name);
    bool ok = dir_stat(&spool->dir, path, &status, outcome) &&
              (!S_ISREG(status.st_mode) ||
               (*fd = dir_open_file(&spool->dir, path, &status, outcome)) >= 0);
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
    return (spool_read_path(spool, name, stored, OUTCOME_IGNORED) && strcmp(stored, path) == 0) ||
           create_file_with(&spool->hidden, name, contents, outcome);
}

bool spool_read_path(const struct spool *spool, const char *name, char path[PATH_MAX],
                     struct outcome *outcome)
{
    struct stat status;
    char *file = memory_format(HIDDEN_DIRECTORY "/%s", name);
    *path = '\0';
    errno = EINVAL; /* stays if it is no regular file */
    bool ok = dir_stat(&spool->dir, file, &status, outcome) &&
              (status.st_size == 0 || dir_read_file(&spool->dir, file, path, PATH_MAX) > 0 ||
               dir_fail(&spool->dir, file, "read", outcome));
    free(file);
    return ok;
}

bool spool_has_name(const struct spool *spool, const char *name)
{
    struct stat status;
    return !dir_stat(&spool->dir, name, &status, OUTCOME_IGNORED) || status.st_mode != 0;
}

struct search {
    const struct dir *dir;
    struct queue *streams;
    bool has_found_one;
};

/* Fails as soon as the directory turns out to be a stream itself. */
static bool note_stream(void *context, const char *name, struct outcome *outcome)
{
    struct search *search = context;
    struct stat status;
    char *path = memory_format("%s/" PRODUCER_DIRECTORY, name);
    bool is_readable = dir_stat(search->dir, path, &status, outcome);
    free(path);
    /* A stream that we may not read, or whose link leads nowhere, must not drop out of the reports.
     */
    bool is_dangling = !name_is_sign_of_stream(name) &&
                       faccessat(search->dir->fd, name, F_OK, 0) != 0 && errno == ENOENT;
    if (status.st_mode != 0 || is_dangling ||
        (!is_readable && outcome->error != ENOTDIR && strcmp(name, "lost+found") != 0))
        queue_add(search->streams, name);
    search->has_found_one |= status.st_mode != 0;
    return !name_is_sign_of_stream(name);
}

void spool_find_streams(const struct dir *dir, struct queue *streams)
{
    struct search search = {.dir = dir, .streams = streams};
    if (!dir_each(dir, note_stream, &search, OUTCOME_IGNORED) || !search.has_found_one)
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
    return dir_same_inode(&now, &spool->status) ||
           outcome_fail(outcome, OUTCOME_SYSTEM, "%s was removed or replaced while in use",
                        spool->dir.path);
}

bool spool_check(const struct spool *spool, struct outcome *outcome)
{
    /* A link on the given path can be pointed elsewhere, and "." survives any rename. */
    if (!check_path(spool, spool->dir.path, outcome) ||
        (strcmp(spool->given, spool->dir.path) != 0 && !check_path(spool, spool->given, outcome)))
        return false;
    if (spool->lock < 0)
        return true;

    struct stat now;
    return dir_stat(&spool->dir, SPOOL_LOCK_PATH, &now, outcome) &&
           (dir_same_inode(&now, &spool->lock_status) ||
            outcome_fail(outcome, OUTCOME_SYSTEM,
                         "%s/" SPOOL_LOCK_PATH " was removed or replaced while in use",
                         spool->dir.path));
}

static bool check_sticky(const struct spool *spool, const struct payload *payload,
                         struct outcome *outcome)
{
    if (!(spool->status.st_mode & S_ISVTX))
        return true;
    uid_t me = geteuid();
    return me == 0 || me == spool->status.st_uid || me == payload->entry_status.st_uid ||
           outcome_fail(outcome, OUTCOME_SYSTEM,
                        "cannot remove %s/%s: it is another user's, in a sticky directory",
                        spool->dir.path, payload->name);
}

bool spool_check_removable(const struct spool *spool, const struct payload *payload,
                           struct outcome *outcome)
{
    if (!dir_check_writable(&spool->dir, outcome) || !check_sticky(spool, payload, outcome))
        return false;
    if (payload->is_folder)
        return dir_check_writable(&payload->folder, outcome);
    /* A file need not be writable to be removed, but EPERM tells that it is immutable. */
    return faccessat(spool->dir.fd, payload->name, W_OK, AT_EACCESS) == 0 || errno != EPERM ||
           dir_fail(&spool->dir, payload->name, "remove", outcome);
}
