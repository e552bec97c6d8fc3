#include "config.h"

#include "spool/dest.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "util/io.h"
#include "util/tree.h"
#include "util/units.h"

#define MARKER "archive"
#define MARKER_TEXT "hm-consume archive 1\n"
#define DOCK_LOCK "incoming.lock"

bool dest_was_archive(const struct place *dir, bool *was, struct outcome *outcome)
{
    struct stat marker;
    bool ok = place_stat(dir, OWN_DIRECTORY "/" MARKER, &marker, outcome);
    *was = marker.st_mode != 0;
    return ok;
}

static bool mark_as_archive(const struct place *place, struct outcome *outcome)
{
    bool marked;
    if (!dest_was_archive(place, &marked, outcome))
        return false;
    if (marked)
        return true;

    struct place own;
    int fd =
        own_directory(&own, place, OWN_DIRECTORY, outcome) ? own_file(&own, MARKER, outcome) : -1;
    bool ok =
        fd >= 0 && ((io_write_at(fd, MARKER_TEXT, strlen(MARKER_TEXT), 0) && fsync(fd) == 0) ||
                    place_fail(&own, MARKER, "write", outcome));
    io_close(&fd);
    place_close(&own);
    return ok;
}

static bool open_or_create(const struct dest *dest, struct place *place, struct outcome *outcome)
{
    struct outcome first_try;
    return place_open_path(place, dest->path, &first_try) ||
           (own_path(dest->path, &dest->spool->status, outcome) &&
            place_open_path(place, dest->path, outcome));
}

/* In DIR itself, each entry would find its own bytes there already, and be dropped as a repeat. */
static bool check_not_dir(const struct dest *dest, const struct place *place,
                          struct outcome *outcome)
{
    struct stat status;
    return place_stat(place, NULL, &status, outcome) &&
           (!place_same_inode(&status, &dest->spool->status) ||
            outcome_fail(outcome, OUTCOME_SYSTEM, "%s now leads to %s itself", dest->path,
                         dest->spool->dir.path));
}

bool dest_open(const struct dest *dest, struct place *place, struct outcome *outcome)
{
    if (open_or_create(dest, place, outcome) && check_not_dir(dest, place, outcome) &&
        place_check_writable(place, outcome) &&
        (!dest->is_archive || mark_as_archive(place, outcome)))
        return true;
    place_close(place);
    return false;
}

static bool check_room(const struct place *place, const struct payload *payload,
                       struct outcome *outcome)
{
    struct stat status;
    struct statvfs space;
    if (!place_stat(place, NULL, &status, outcome))
        return false;
    if (status.st_dev == payload->entry_status.st_dev)
        return true;
    if (fstatvfs(place->fd, &space) != 0)
        return place_fail(place, NULL, "measure the free space in", outcome);

    /* A filesystem with no blocks at all is one that does not tell. */
    uint64_t room = (uint64_t)(geteuid() == 0 ? space.f_bfree : space.f_bavail) * space.f_frsize;
    return space.f_blocks == 0 || room >= (uint64_t)payload->file_status.st_size ||
           outcome_fail(outcome, OUTCOME_SYSTEM, "cannot copy %s to %s: %s (%s free)",
                        units_size(payload->file_status.st_size).text, place->path,
                        strerror(ENOSPC), units_size((int64_t)room).text);
}

bool dest_check(const struct dest *dest, const struct payload *payload, bool *name_taken,
                struct outcome *outcome)
{
    struct place place;
    struct stat namesake = {0};
    bool ok = dest_open(dest, &place, outcome) &&
              place_stat(&place, payload->name, &namesake, outcome) &&
              (namesake.st_mode != 0 || check_room(&place, payload, outcome));
    *name_taken = namesake.st_mode != 0;
    place_close(&place);
    return ok;
}

static bool lock_and_clear(const struct dock *dock, int how, struct outcome *outcome)
{
    if (fcntl(dock->lock, how, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET}) == 0)
        return tree_empty(&dock->incoming, outcome);
    /* The consumer that holds the lock has cleared up already. */
    return (how == F_SETLK && (errno == EAGAIN || errno == EACCES)) ||
           place_fail(&dock->dest, OWN_DIRECTORY "/" DOCK_LOCK, "lock", outcome);
}

static bool dock_with(const struct dest *dest, struct dock *dock, int how, struct outcome *outcome)
{
    struct place own = PLACE_CLOSED;
    *dock = (struct dock){.incoming = PLACE_CLOSED, .lock = -1};
    bool ok = dest_open(dest, &dock->dest, outcome) &&
              own_directory(&own, &dock->dest, OWN_DIRECTORY, outcome) &&
              own_directory(&dock->incoming, &own, "incoming", outcome) &&
              place_check_writable(&dock->incoming, outcome) &&
              (dock->lock = own_file(&own, DOCK_LOCK, outcome)) >= 0 &&
              lock_and_clear(dock, how, outcome);
    place_close(&own);
    return ok;
}

bool dest_dock(const struct dest *dest, struct dock *dock, struct outcome *outcome)
{
    return dock_with(dest, dock, F_SETLKW, outcome);
}

void dest_undock(struct dock *dock)
{
    io_close(&dock->lock);
    place_close(&dock->incoming);
    place_close(&dock->dest);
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
