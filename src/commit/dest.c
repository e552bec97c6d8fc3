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
    bool ok = create_directory(&hidden, dir, HIDDEN_DIRECTORY, outcome);
    if (ok)
        ok = create_file_with(&hidden, MARKER, mark, outcome);
    dir_close(&hidden);
    /* Another consumer may be making the same mark. */
    return ok || outcome->error == EEXIST;
}

static bool check_usable(const struct dest *dest, const struct dir *dir, struct outcome *outcome)
{
    if (!dir_check_writable(dir, outcome))
        return false;
    if (!dest->is_archive)
        return true;
    return mark_as_archive(dir, outcome);
}

/* Looks in `other` for a name that `scratch` has. `scratch` is in or below .hm-consume. */
static bool look_for_twin(const struct dir *scratch, const char *name, const struct dir *other,
                          struct stat *twin, struct outcome *outcome)
{
    const char *last_part = strrchr(scratch->path, '/');
    bool is_hidden_directory = strcmp(last_part + 1, HIDDEN_DIRECTORY) == 0;
    char *path =
        memory_format(HIDDEN_DIRECTORY "%s/%s", is_hidden_directory ? "" : last_part, name);
    bool ok = dir_stat(other, path, twin, outcome);
    free(path);
    return ok;
}

bool dest_check_not_alias(const struct dest *dest, const struct dir *scratch,
                          const struct dir *other, enum outcome_kind kind, struct outcome *outcome)
{
    struct short_text name = create_new_name();
    struct stat twin;
    if (!create_file_with(scratch, name.text, (struct contents){0}, outcome))
        return false;
    bool has_looked = look_for_twin(scratch, name.text, other, &twin, outcome);
    bool is_removed = unlinkat(scratch->fd, name.text, 0) == 0;
    if (!has_looked)
        return false;
    if (twin.st_mode != 0)
        return outcome_fail(outcome, kind,
                            "%s is DIR (%s) under another name; choose another directory",
                            dest->path, dest->spool->dir.path);
    if (!is_removed)
        return dir_fail(scratch, name.text, "remove", outcome);
    return true;
}

/* Opens DEST, creating it if need be, and notes what it is. Close *dir even on failure. */
static bool open_first_time(struct dest *dest, struct dir *dir, struct outcome *outcome)
{
    const char *missing;
    uint64_t our_mount;
    if (!dir_open_nearest(dir, dest->path, &missing, outcome))
        return false;
    /* If DEST cannot be created, dest_shares_disk goes by the directory that is to hold it. */
    if (!dir_stat(dir, NULL, &dest->status, outcome))
        return false;
    if (!create_path(dir, missing, &dest->spool->status, outcome))
        return false;
    if (!dir_stat(dir, NULL, &dest->status, outcome))
        return false;
    if (!dir_mount(dir, &dest->mount, outcome))
        return false;
    if (!dir_mount(&dest->spool->dir, &our_mount, outcome))
        return false;
    dest->is_cross_mount = our_mount != dest->mount;
    return true;
}

/*
 * Fails only if DEST is shown to be DIR. On a full disk the test cannot be made, and then we go on,
 * because it is made again before any duplicate is dropped.
 */
static bool refuse_known_alias(const struct dest *dest, const struct dir *dir,
                               struct outcome *outcome)
{
    if (dest->is_stream)
        return true;
    if (dest_check_not_alias(dest, dest->scratch, dir, OUTCOME_USAGE, outcome))
        return true;
    return outcome->kind != OUTCOME_USAGE;
}

bool dest_prepare(struct dest *dest, struct outcome *outcome)
{
    struct dir dir;
    bool ok = open_first_time(dest, &dir, outcome);
    if (ok)
        ok = refuse_known_alias(dest, &dir, outcome);
    if (ok)
        ok = check_usable(dest, &dir, outcome);
    dir_close(&dir);
    return ok;
}

/* An automounted share comes back as a new mount, in which DEST has its old inode number. */
static bool check_same_mount(const struct dest *dest, const struct dir *nearest, bool is_dest,
                             struct outcome *outcome)
{
    struct stat status;
    uint64_t mount;
    if (!dir_stat(nearest, NULL, &status, outcome))
        return false;
    if (!dir_mount(nearest, &mount, outcome))
        return false;
    bool is_mounted_anew = is_dest && status.st_ino == dest->status.st_ino;
    if (mount == dest->mount || is_mounted_anew)
        return true;
    return outcome_fail(
        outcome, OUTCOME_SYSTEM,
        "%s is no longer on the same filesystem; has that filesystem been unmounted?", dest->path);
}

/* The quick way to open DEST. It leaves *dir closed unless DEST is the directory that it was. */
static bool open_if_unchanged(const struct dest *dest, struct dir *dir)
{
    struct stat status;
    if (!dir_open_path(dir, dest->path, OUTCOME_IGNORED))
        return false;
    if (fstat(dir->fd, &status) == 0 && dir_same_inode(&status, &dest->status))
        return true;
    dir_close(dir);
    return false;
}

static bool open_anew(const struct dest *dest, struct dir *dir, struct outcome *outcome)
{
    const char *missing;
    if (!dir_open_nearest(dir, dest->path, &missing, outcome)) {
        if (outcome->error == ENOTDIR || outcome->error == ELOOP)
            outcome_append(outcome, "; a link or a file has taken the directory's place");
        return false;
    }
    bool exists = *missing == '\0';
    if (!check_same_mount(dest, dir, exists, outcome))
        return false;
    if (dest->is_stream && !exists)
        return outcome_fail(outcome, OUTCOME_SYSTEM, "%s was removed while in use", dest->path);
    return create_path(dir, missing, &dest->spool->status, outcome);
}

bool dest_open(const struct dest *dest, struct dir *dir, struct outcome *outcome)
{
    bool ok = open_if_unchanged(dest, dir);
    if (!ok)
        ok = open_anew(dest, dir, outcome);
    if (ok)
        ok = check_usable(dest, dir, outcome);
    if (!ok)
        dir_close(dir);
    return ok;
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
    if (!dest_open(dest, &dir, outcome))
        return false;
    bool ok = dir_stat(&dir, payload->name, &existing, outcome);
    /* If DEST has the name already, the entry may be a duplicate, which needs no room. */
    if (ok && existing.st_mode == 0)
        ok = check_room(&dir, payload, outcome);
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
    bool is_absent = fstatat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT;
    free(path);
    return !is_absent;
}
