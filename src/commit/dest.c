#include "config.h"

#include "commit/dest.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "fs/io.h"
#include "fs/tree.h"
#include "util/units.h"

#define MARKER "archive"
#define MARKER_TEXT "hm-consume archive 1\n"
#define DOCK_LOCK "incoming.lock"

bool dest_was_archive(const struct dir *dir, bool *was, struct outcome *outcome)
{
    struct stat marker;
    bool ok = dir_stat(dir, HIDDEN_DIRECTORY "/" MARKER, &marker, outcome);
    *was = marker.st_mode != 0;
    return ok;
}

static bool mark_as_archive(const struct dir *dir, struct outcome *outcome)
{
    bool marked;
    if (!dest_was_archive(dir, &marked, outcome))
        return false;
    if (marked)
        return true;

    struct dir hidden;
    int fd = create_directory(&hidden, dir, HIDDEN_DIRECTORY, outcome)
                 ? create_file(&hidden, MARKER, outcome)
                 : -1;
    bool ok =
        fd >= 0 && ((io_write_at(fd, MARKER_TEXT, strlen(MARKER_TEXT), 0) && fsync(fd) == 0) ||
                    dir_fail(&hidden, MARKER, "write", outcome));
    fd_close(&fd);
    dir_close(&hidden);
    return ok;
}

static bool open_or_create(const struct dest *dest, struct dir *dir, struct outcome *outcome)
{
    struct outcome first_try;
    return dir_open_path(dir, dest->path, &first_try) ||
           (create_path(dest->path, &dest->spool->status, outcome) &&
            dir_open_path(dir, dest->path, outcome));
}

/* In DIR itself, each entry would find its own bytes there already, and be dropped as a repeat. */
static bool check_not_dir(const struct dest *dest, const struct dir *dir, struct outcome *outcome)
{
    struct stat status;
    return dir_stat(dir, NULL, &status, outcome) &&
           (!dir_same_inode(&status, &dest->spool->status) ||
            outcome_fail(outcome, OUTCOME_SYSTEM, "%s now leads to %s itself", dest->path,
                         dest->spool->dir.path));
}

bool dest_open(const struct dest *dest, struct dir *dir, struct outcome *outcome)
{
    if (open_or_create(dest, dir, outcome) && check_not_dir(dest, dir, outcome) &&
        dir_check_writable(dir, outcome) && (!dest->is_archive || mark_as_archive(dir, outcome)))
        return true;
    dir_close(dir);
    return false;
}

static bool check_room(const struct dir *dir, const struct payload *payload,
                       struct outcome *outcome)
{
    struct stat status;
    struct statvfs space;
    if (!dir_stat(dir, NULL, &status, outcome))
        return false;
    if (status.st_dev == payload->entry_status.st_dev)
        return true;
    if (fstatvfs(dir->fd, &space) != 0)
        return dir_fail(dir, NULL, "measure the free space in", outcome);

    /* A filesystem with no blocks at all is one that does not tell. */
    uint64_t room = (uint64_t)(geteuid() == 0 ? space.f_bfree : space.f_bavail) * space.f_frsize;
    return space.f_blocks == 0 || room >= (uint64_t)payload->file_status.st_size ||
           outcome_fail(outcome, OUTCOME_SYSTEM, "cannot copy %s to %s: %s (%s free)",
                        units_size(payload->file_status.st_size).text, dir->path, strerror(ENOSPC),
                        units_size((int64_t)room).text);
}

bool dest_check(const struct dest *dest, const struct payload *payload, bool *name_taken,
                struct outcome *outcome)
{
    struct dir dir;
    struct stat namesake = {0};
    bool ok = dest_open(dest, &dir, outcome) && dir_stat(&dir, payload->name, &namesake, outcome) &&
              (namesake.st_mode != 0 || check_room(&dir, payload, outcome));
    *name_taken = namesake.st_mode != 0;
    dir_close(&dir);
    return ok;
}

static bool lock_and_clear(const struct dock *dock, int how, struct outcome *outcome)
{
    if (fcntl(dock->lock, how, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET}) == 0)
        return tree_empty(&dock->incoming, outcome);
    /* The consumer that holds the lock has cleared up already. */
    return (how == F_SETLK && (errno == EAGAIN || errno == EACCES)) ||
           dir_fail(&dock->dest, HIDDEN_DIRECTORY "/" DOCK_LOCK, "lock", outcome);
}

static bool dock_with(const struct dest *dest, struct dock *dock, int how, struct outcome *outcome)
{
    struct dir hidden = DIR_CLOSED;
    *dock = (struct dock){.incoming = DIR_CLOSED, .lock = -1};
    bool ok = dest_open(dest, &dock->dest, outcome) &&
              create_directory(&hidden, &dock->dest, HIDDEN_DIRECTORY, outcome) &&
              create_directory(&dock->incoming, &hidden, "incoming", outcome) &&
              dir_check_writable(&dock->incoming, outcome) &&
              (dock->lock = create_file(&hidden, DOCK_LOCK, outcome)) >= 0 &&
              lock_and_clear(dock, how, outcome);
    dir_close(&hidden);
    return ok;
}

bool dest_dock(const struct dest *dest, struct dock *dock, struct outcome *outcome)
{
    return dock_with(dest, dock, F_SETLKW, outcome);
}

void dest_undock(struct dock *dock)
{
    fd_close(&dock->lock);
    dir_close(&dock->incoming);
    dir_close(&dock->dest);
}

bool dest_prepare(const struct dest *dest, struct outcome *outcome)
{
    if (!dest->path)
        return true;
    struct dock dock;
    bool ok = dock_with(dest, &dock, F_SETLK, outcome);
    dest_undock(&dock);
    return ok;
}
