#include "config.h"

#include "payload/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "payload/verify.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/text.h"

/* A folder's name may leave no room for an extension. */
static const char *name_in_folder(const struct payload *payload)
{
    return strlen(payload->public_name) < NAME_SIZE ? payload->public_name : payload->file;
}

char *copy_path(const struct payload *payload, const char *directory)
{
    if (!payload->is_folder)
        return memory_format("%s/%s", directory, payload->name);
    return memory_format("%s/%s/%s", directory, payload->name, name_in_folder(payload));
}

struct usage copy_estimate(const struct payload *payload)
{
    struct usage size = payload_usage(payload);
    if (payload->is_folder)
        tree_add_usage(&size, payload_file_usage(payload));
    return size;
}

/* The making of one copy. */
struct making {
    struct copy *copy;
    const struct payload *payload;
    const struct dir *dir; /* in which the payload file's copy lies */
    struct clone_options options;
};

static bool copy_failed(const struct making *making, struct outcome *outcome)
{
    return outcome_errno(outcome, "cannot copy %s to %s", making->payload->path, making->dir->path);
}

static bool has_changed(struct outcome *outcome)
{
    return outcome_fail(outcome, OUTCOME_CHANGED, "the payload changed while it was copied");
}

static bool check_entry_intact(const struct payload *payload, struct outcome *outcome)
{
    switch (payload_presence(payload, outcome)) {
    case PRESENCE_INTACT:
        return true;
    case PRESENCE_GONE:
        return outcome_fail(outcome, OUTCOME_GONE, "the entry is gone");
    case PRESENCE_REWRITTEN:
        return has_changed(outcome);
    case PRESENCE_UNCLEAR:
        return false;
    }
    BUG("unknown presence");
}

static bool check_hash(const struct making *making, struct outcome *outcome)
{
    struct stat status;
    struct payload as_copied = *making->payload;
    as_copied.fd = dir_open_file(making->dir, as_copied.file, &status, outcome);
    bool ok = as_copied.fd >= 0 && verify_whole(&as_copied, outcome);
    fd_close(&as_copied.fd);
    if (!ok && outcome->kind == OUTCOME_MISMATCH)
        return has_changed(outcome);
    return ok;
}

/*
 * Checks that the copy has the bytes that were verified. The entry's ctimes prove that, unless
 * they are too new or have moved. Then we hash the copy.
 */
static bool check_bytes(const struct making *making, struct outcome *outcome)
{
    const struct payload *payload = making->payload;
    bool is_proven = payload->is_stable && payload_is_untouched(payload);
    making->copy->can_be_matched = is_proven && !making->copy->has_extras;
    if (!is_proven && !check_entry_intact(payload, outcome))
        return false;
    struct stat status;
    if (!dir_stat(making->dir, payload->file, &status, outcome))
        return false;
    if (status.st_size != payload->file_status.st_size) {
        errno = EIO;
        return copy_failed(making, outcome);
    }
    if (is_proven || payload->hash_check != HASH_MATCHES)
        return true;
    return check_hash(making, outcome);
}

static bool copy_payload_file(const struct making *making, struct outcome *outcome)
{
    const struct payload *payload = making->payload;
    if (!clone_file(payload->fd, &payload->file_status, making->dir, payload->file,
                    making->options))
        return copy_failed(making, outcome);
    return check_bytes(making, outcome);
}

/* The second copy is made from the first, so that one check covers both. */
static bool copy_payload_again(const struct making *making, struct outcome *outcome)
{
    const char *file = making->payload->file;
    const char *second = name_in_folder(making->payload);
    if (strcmp(second, file) == 0)
        return true;
    return tree_copy(making->dir, file, making->dir, second, making->options, outcome);
}

static bool copy_other_file(void *context, const char *name, struct outcome *outcome)
{
    const struct making *making = context;
    const struct payload *payload = making->payload;
    if (strcmp(name, payload->file) == 0 || strcmp(name, name_in_folder(payload)) == 0)
        return true;
    making->copy->has_extras |= strcmp(name, METADATA_FILE) != 0;
    return tree_copy(&payload->folder, name, making->dir, name, making->options, outcome);
}

/* The folder stays closed to others until it is complete. */
static bool copy_folder(struct making making, struct outcome *outcome)
{
    const struct payload *payload = making.payload;
    struct dir folder;
    if (mkdirat(making.dir->fd, payload->name, 0700) != 0)
        return copy_failed(&making, outcome);
    if (!dir_open(&folder, making.dir, payload->name, outcome))
        return false;

    making.dir = &folder;
    bool ok = dir_each(&payload->folder, copy_other_file, &making, outcome) &&
              copy_payload_file(&making, outcome) && copy_payload_again(&making, outcome);
    if (ok &&
        !clone_attributes(payload->folder.fd, &payload->entry_status, folder.fd, making.options))
        ok = copy_failed(&making, outcome);
    dir_close(&folder);
    return ok;
}

struct recording {
    const struct dir *dir;
    struct made *folder; /* the record of `dir` */
    struct usage *size;
};

static dir_visitor record_inside;

static bool record(const struct dir *dir, const char *name, struct made *made, struct usage *size,
                   struct outcome *outcome)
{
    struct stat status;
    *made = (struct made){.name = memory_string(name)};
    if (!dir_stat(dir, name, &status, outcome))
        return false;
    made->is_folder = S_ISDIR(status.st_mode);
    made->size = status.st_size;
    made->mtime = clock_from_timespec(status.st_mtim);
    made->ctime = clock_from_timespec(status.st_ctim);
    tree_add_usage(size, tree_usage_of(dir, name, &status));
    if (!made->is_folder)
        return true;

    struct dir folder;
    if (!dir_open(&folder, dir, name, outcome))
        return false;
    bool ok = dir_each(&folder, record_inside, &(struct recording){&folder, made, size}, outcome);
    dir_close(&folder);
    return ok;
}

static bool record_inside(void *context, const char *name, struct outcome *outcome)
{
    const struct recording *recording = context;
    struct made *folder = recording->folder;
    folder->inside = memory_grow(folder->inside, folder->inside_count, sizeof *folder->inside);
    struct made *made = &folder->inside[folder->inside_count++];
    return record(recording->dir, name, made, recording->size, outcome);
}

static struct fingerprint fingerprint_of(const struct stat *status)
{
    return (struct fingerprint){.inode = (int64_t)status->st_ino,
                                .size = status->st_size,
                                .mtime = clock_from_timespec(status->st_mtim),
                                .ctime = clock_from_timespec(status->st_ctim)};
}

static void take_fingerprints(const struct payload *payload, struct fingerprint prints[3])
{
    prints[0] = fingerprint_of(&payload->entry_status);
    prints[1] = fingerprint_of(&payload->file_status);
    prints[2] = fingerprint_of(&payload->metadata_status);
}

/* A file that has gone from a folder is a change of the entry, not a fault of the system. */
static void explain_absence(const struct making *making, struct outcome *outcome)
{
    if (!check_entry_intact(making->payload, outcome))
        return;
    if (making->copy->has_extras)
        has_changed(outcome);
}

bool copy_make(struct copy *copy, const struct payload *payload, const struct dir *dir,
               const atomic_bool *cancel, struct outcome *outcome)
{
    struct making making = {copy, payload, dir, {.limits_readers = true, .cancel = cancel}};
    *copy = (struct copy){0};
    take_fingerprints(payload, copy->source);
    bool is_made =
        payload->is_folder ? copy_folder(making, outcome) : copy_payload_file(&making, outcome);
    if (is_made && record(dir, payload->name, &copy->made, &copy->size, outcome))
        return true;

    if (outcome->error == ENOENT)
        explain_absence(&making, outcome);
    copy_free(copy);
    return false;
}

static void free_made(struct made *made)
{
    for (size_t i = 0; i < made->inside_count; i++)
        free_made(&made->inside[i]);
    free(made->inside);
    free(made->name);
}

void copy_free(struct copy *copy)
{
    free_made(&copy->made);
}

static bool is_as_made(const struct made *made, const struct stat *status)
{
    return status->st_size == made->size && clock_from_timespec(status->st_mtim) == made->mtime;
}

static bool is_file_untouched(const struct made *made, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    return is_as_made(made, &status) && clock_from_timespec(status.st_ctim) == made->ctime;
}

/* Returns true if nobody has touched the files of a copy without extras. */
static bool is_untouched(const struct made *made, const char *directory)
{
    char *path = memory_format("%s/%s", directory, made->name);
    bool is_same = made->is_folder || is_file_untouched(made, path);
    for (size_t i = 0; is_same && i < made->inside_count; i++)
        is_same = is_untouched(&made->inside[i], path);
    free(path);
    return is_same;
}

bool copy_matches(const struct copy *copy, const struct payload *payload, const char *directory)
{
    struct fingerprint now[COUNT_OF(copy->source)];
    take_fingerprints(payload, now);
    if (!copy->can_be_matched || strcmp(copy->made.name, payload->name) != 0)
        return false;
    return memcmp(now, copy->source, sizeof now) == 0 && is_untouched(&copy->made, directory);
}

/* The search of one directory for what is left in it. */
struct search {
    const struct made *ours;
    size_t count;
    struct traces *traces;
};

/* NFS, SMB and FUSE give a file such a name when it is removed while it is open. */
static bool is_removed_but_open(const char *name)
{
    return text_starts_with(name, ".nfs") || text_starts_with(name, ".__smb") ||
           text_starts_with(name, ".fuse_hidden");
}

/* Ends the listing at the first leftover. */
static bool note_remaining(void *context, const char *name, struct outcome *outcome)
{
    const struct search *search = context;
    bool is_ours = is_removed_but_open(name);
    (void)outcome;
    for (size_t i = 0; !is_ours && i < search->count; i++)
        is_ours = strcmp(search->ours[i].name, name) == 0;
    search->traces->has_debris |= is_ours;
    return is_ours;
}

/* SMB can move the mtime of a file that was only read, so only a new size counts there. */
static bool was_edited(const struct dir *dir, const struct made *made, const struct stat *status)
{
    if (is_as_made(made, status))
        return false;
    return status->st_size != made->size || volume_of(dir->fd) != VOLUME_SMB;
}

static void remove_each(const struct dir *dir, struct search search, struct outcome *outcome);

/* Whatever cannot be removed stays, and the listing in remove_each then finds it. */
static void remove_made(const struct dir *dir, const struct made *made, struct traces *traces,
                        struct outcome *outcome)
{
    struct stat status;
    struct dir folder;
    if (!dir_stat(dir, made->name, &status, outcome)) {
        traces->has_leftovers = true;
        return;
    }
    if (status.st_mode == 0)
        return;
    if (S_ISDIR(status.st_mode) != made->is_folder) {
        traces->has_leftovers = true;
        return;
    }
    if (!made->is_folder) {
        traces->was_edited |= was_edited(dir, made, &status);
        (void)unlinkat(dir->fd, made->name, 0);
        return;
    }
    if (!tree_open_to_empty(&folder, dir, made->name, &status, outcome)) {
        traces->has_leftovers = true;
        return;
    }
    struct search inside = {made->inside, made->inside_count, traces};
    remove_each(&folder, inside, outcome);
    dir_close(&folder);
    (void)unlinkat(dir->fd, made->name, AT_REMOVEDIR);
}

static void remove_each(const struct dir *dir, struct search search, struct outcome *outcome)
{
    for (size_t i = 0; i < search.count; i++)
        remove_made(dir, &search.ours[i], search.traces, outcome);
    if (!dir_each(dir, note_remaining, &search, outcome))
        search.traces->has_leftovers = true;
}

void copy_remove_all(const struct copy *copies, size_t count, const struct dir *dir,
                     struct traces *traces)
{
    struct made *ours = memory_zeroed(count + 1, sizeof *ours);
    for (size_t i = 0; i < count; i++)
        ours[i] = copies[i].made;
    remove_each(dir, (struct search){ours, count, traces}, OUTCOME_IGNORED);
    free(ours);
}
