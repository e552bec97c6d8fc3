#include "config.h"

#include "commit/dest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/memory.h"
#include "util/units.h"

#define MARKER "archive"
#define MARKER_TEXT "hm-consume archive 1\n"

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
    struct contents mark = {.bytes = MARKER_TEXT, .length = strlen(MARKER_TEXT), .sync = true};
    bool ok = create_directory(&hidden, dir, HIDDEN_DIRECTORY, outcome) &&
              create_file_with(&hidden, MARKER, mark, outcome);
    dir_close(&hidden);
    /* Another consumer may be making the same mark. */
    return ok || outcome->error == EEXIST;
}

static bool check_usable(const struct dest *dest, const struct dir *dir, struct outcome *outcome)
{
    return dir_check_writable(dir, outcome) && (!dest->is_archive || mark_as_archive(dir, outcome));
}

bool dest_check_not_alias(const struct dest *dest, const struct dir *scratch,
                          const struct dir *other, enum outcome_kind kind, struct outcome *outcome)
{
    struct short_text name = create_new_name();
    const char *last = strrchr(scratch->path, '/');
    char *path = memory_format(HIDDEN_DIRECTORY "%s/%s",
                               strcmp(last + 1, HIDDEN_DIRECTORY) == 0 ? "" : last, name.text);
    struct stat seen;
    bool made = create_file_with(scratch, name.text, (struct contents){0}, outcome);
    bool ok =
        made && dir_stat(other, path, &seen, outcome) &&
        (seen.st_mode == 0 ||
         outcome_fail(outcome, kind, "%s is DIR (%s) under another name; choose another directory",
                      dest->path, dest->spool->dir.path));
    if (made && unlinkat(scratch->fd, name.text, 0) != 0 && ok)
        ok = dir_fail(scratch, name.text, "remove", outcome);
    free(path);
    return ok;
}

bool dest_prepare(struct dest *dest, struct outcome *outcome)
{
    struct dir dir;
    const char *missing;
    uint64_t our_mount = 0;
    /*
     * On a full disk the proof cannot be made. We go on, because it is made again before a
     * duplicate is dropped.
     */
    bool ok = dir_open_nearest(&dir, dest->path, &missing, outcome) &&
              dir_stat(&dir, NULL, &dest->status, outcome) &&
              create_path(&dir, missing, &dest->spool->status, outcome) &&
              dir_stat(&dir, NULL, &dest->status, outcome) &&
              dir_mount(&dir, &dest->mount, outcome) &&
              dir_mount(&dest->spool->dir, &our_mount, outcome) &&
              (dest->is_stream ||
               dest_check_not_alias(dest, dest->scratch, &dir, OUTCOME_USAGE, outcome) ||
               outcome->kind != OUTCOME_USAGE) &&
              check_usable(dest, &dir, outcome);
    dest->is_cross_mount = our_mount != dest->mount;
    dir_close(&dir);
    return ok;
}

/* An automounted share comes back as a new mount, in which DEST has its old inode number. */
static bool check_same_mount(const struct dest *dest, const struct dir *nearest, bool is_dest,
                             struct outcome *outcome)
{
    struct stat status;
    uint64_t mount;
    return dir_stat(nearest, NULL, &status, outcome) && dir_mount(nearest, &mount, outcome) &&
           (mount == dest->mount || (is_dest && status.st_ino == dest->status.st_ino) ||
            outcome_fail(
                outcome, OUTCOME_SYSTEM,
                "%s is no longer on the same filesystem; has that filesystem been unmounted?",
                dest->path));
}

static bool open_if_unchanged(const struct dest *dest, struct dir *dir)
{
    struct stat status;
    if (dir_open_path(dir, dest->path, OUTCOME_IGNORED) && fstat(dir->fd, &status) == 0 &&
        dir_same_inode(&status, &dest->status))
        return true;
    dir_close(dir);
    return false;
}

static bool open_anew(const struct dest *dest, struct dir *dir, struct outcome *outcome)
{
    const char *missing;
    if (dir_open_nearest(dir, dest->path, &missing, outcome))
        return check_same_mount(dest, dir, !*missing, outcome) &&
               (!*missing || !dest->is_stream ||
                outcome_fail(outcome, OUTCOME_SYSTEM, "%s was removed while in use", dest->path)) &&
               create_path(dir, missing, &dest->spool->status, outcome);
    if (outcome->error == ENOTDIR || outcome->error == ELOOP)
        outcome_append(outcome, "; a link or a file has taken the directory's place");
    return false;
}

bool dest_open(const struct dest *dest, struct dir *dir, struct outcome *outcome)
{
    if ((open_if_unchanged(dest, dir) || open_anew(dest, dir, outcome)) &&
        check_usable(dest, dir, outcome))
        return true;
    dir_close(dir);
    return false;
}

static bool check_room(const struct dir *dir, const struct payload *payload,
                       struct outcome *outcome)
{
    struct stat status;
    if (!dir_stat(dir, NULL, &status, outcome))
        return false;
    if (status.st_dev == payload->entry_status.st_dev)
        return true;

    int64_t size = payload->file_status.st_size;
    int64_t room = volume_free_bytes(dir->fd);
    if (room >= size)
        return true;
    return outcome_fail(outcome, OUTCOME_SYSTEM, "cannot copy %s to %s: %s (%s free)",
                        units_size(size).text, dir->path, strerror(ENOSPC), units_size(room).text);
}

bool dest_check(const struct dest *dest, const struct payload *payload, struct outcome *outcome)
{
    struct dir dir;
    struct stat existing;
    bool ok = dest_open(dest, &dir, outcome) && dir_stat(&dir, payload->name, &existing, outcome) &&
              (existing.st_mode != 0 || check_room(&dir, payload, outcome));
    dir_close(&dir);
    return ok;
}

bool dest_shares_disk(const struct dest *dest)
{
    return dest->status.st_dev == dest->spool->status.st_dev;
}

bool dest_has_name(const struct dest *dest, const char *name)
{
    struct stat status;
    char *path = memory_format("%s/%s", dest->path, name);
    bool has_name = fstatat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
    free(path);
    return has_name;
}
