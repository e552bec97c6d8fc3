#include "config.h"

#include "payload/payload.h"

#include <stdlib.h>
#include <string.h>

#include "fs/io.h"
#include "payload/name.h"
#include "util/memory.h"
#include "util/text.h"

/* The payload.* files in a folder, other than the one that is known to be the payload. */
struct candidates {
    const char *known;
    size_t count;
    char names[2][NAME_SIZE];
};

static bool note_candidate(void *context, const char *name, struct outcome *outcome)
{
    (void)outcome;
    struct candidates *found = context;
    if (name_is_payload_file(name) && strcmp(name, found->known) != 0) {
        if (found->count < COUNT_OF(found->names))
            text_copy(found->names[found->count], NAME_SIZE, name);
        found->count++;
    }
    return true;
}

bool payload_blame_handler(const struct payload *payload, const char *name, struct outcome *outcome)
{
    return outcome_fail(outcome, OUTCOME_BYPRODUCT,
                        "%s/%s looks like a by-product, written by a handler beside its payload",
                        payload->is_folder ? payload->folder.path : payload->home->path, name);
}

static bool check_no_byproduct(const struct payload *payload, struct outcome *outcome)
{
    struct candidates found = {.known = payload->file};
    return dir_each(&payload->folder, note_candidate, &found, outcome) &&
           (found.count == 0 || payload_blame_handler(payload, found.names[0], outcome));
}

static bool find_only_candidate(struct payload *payload, struct outcome *outcome)
{
    struct candidates found = {.known = ""};
    if (!dir_each(&payload->folder, note_candidate, &found, outcome))
        return false;
    if (found.count == 0)
        return outcome_fail(outcome, OUTCOME_DAMAGED,
                            "the folder holds neither " METADATA_FILE " nor a payload.* file");
    if (found.count == 1) {
        text_copy(payload->file, sizeof payload->file, found.names[0]);
        return true;
    }
    for (size_t i = 0; i < 2; i++) {
        if (name_extends(found.names[i], found.names[1 - i]))
            return payload_blame_handler(payload, found.names[i], outcome);
    }
    return outcome_fail(
        outcome, OUTCOME_AMBIGUOUS,
        "the payload is ambiguous: the folder holds %s and %s, and no " METADATA_FILE,
        found.names[0], found.names[1]);
}

static const char *describe_type(mode_t mode)
{
    if (mode == 0)
        return "missing";
    if (S_ISLNK(mode))
        return "a symbolic link, not a regular file";
    if (S_ISDIR(mode))
        return "a folder, not a regular file";
    return S_ISFIFO(mode) ? "a FIFO, not a regular file" : "a device or socket, not a regular file";
}

/* *status comes from looking first, since merely opening a device can have effects. */
static int open_regular(const struct dir *dir, const char *name, struct stat *status,
                        struct outcome *outcome)
{
    int fd = -1;
    if (S_ISREG(status->st_mode) && (fd = dir_open_file(dir, name, status, outcome)) < 0)
        return -1;
    if (!S_ISREG(status->st_mode)) {
        outcome_fail(outcome, OUTCOME_DAMAGED, "%s/%s is %s", dir->path, name,
                     describe_type(status->st_mode));
        fd_close(&fd);
    }
    return fd;
}

static bool read_metadata(struct payload *payload, struct outcome *outcome)
{
    int fd = open_regular(&payload->folder, METADATA_FILE, &payload->metadata_status, outcome);
    if (fd < 0)
        return false;
    /* One byte past the limit is enough to know that it is passed. */
    off_t size = payload->metadata_status.st_size;
    size_t wanted = size > (off_t)METADATA_LARGEST ? METADATA_LARGEST + 1 : (size_t)size;
    char *text = memory_zeroed(wanted + 1, 1);
    ssize_t got = io_read_at(fd, text, wanted, 0);
    bool ok = got < 0
                  ? dir_fail(&payload->folder, METADATA_FILE, "read", outcome)
                  : metadata_parse(&payload->metadata, text, (size_t)got, payload->name, outcome);
    free(text);
    fd_close(&fd);
    if (ok)
        text_copy(payload->file, sizeof payload->file, payload->metadata.payload_file);
    return ok;
}

static bool open_file(struct payload *payload, const struct dir *dir, struct outcome *outcome)
{
    payload->path = memory_format("%s/%s", dir->path, payload->file);
    payload->fd = open_regular(dir, payload->file, &payload->file_status, outcome);
    return payload->fd >= 0;
}

static bool open_folder(struct payload *payload, struct outcome *outcome)
{
    struct dir *folder = &payload->folder;
    if (!dir_open(folder, payload->home, payload->name, outcome) ||
        !dir_stat(folder, METADATA_FILE, &payload->metadata_status, outcome))
        return false;
    bool named = payload_has_metadata(payload)
                     ? read_metadata(payload, outcome) && check_no_byproduct(payload, outcome)
                     : find_only_candidate(payload, outcome);
    return named && dir_stat(folder, payload->file, &payload->file_status, outcome) &&
           open_file(payload, folder, outcome);
}

static bool open_entry(struct payload *payload, struct outcome *outcome)
{
    if (!dir_stat(payload->home, payload->name, &payload->entry_status, outcome))
        return false;
    payload->is_folder = S_ISDIR(payload->entry_status.st_mode);
    if (payload->is_folder) {
        text_copy(payload->id, sizeof payload->id, payload->name);
        return open_folder(payload, outcome);
    }
    text_copy(payload->file, sizeof payload->file, payload->name);
    payload->file_status = payload->entry_status;
    return open_file(payload, payload->home, outcome);
}

/* Timestamps advance in ticks, so a second change within one tick leaves no trace. */
static bool is_old_enough(const struct stat *status, nanos now)
{
    nanos tick = status->st_ctim.tv_nsec == 0 ? COARSEST_TIMESTAMP_TICK : TIMESTAMP_TICK;
    return now - clock_from_timespec(status->st_ctim) >= tick;
}

struct payload *payload_open(const struct dir *home, const char *name, struct outcome *outcome)
{
    struct payload *payload = memory_alloc(sizeof *payload);
    *payload = (struct payload){.home = home, .fd = -1, .folder = DIR_CLOSED};
    text_copy(payload->name, sizeof payload->name, name);
    name_id(name, payload->id);

    nanos now = clock_wall();
    struct stat again;
    outcome_clear(outcome);
    if (open_entry(payload, outcome))
        payload->is_stable = is_old_enough(&payload->entry_status, now) &&
                             is_old_enough(&payload->file_status, now) &&
                             is_old_enough(&payload->metadata_status, now);
    else if (dir_stat(home, name, &again, outcome) && again.st_mode == 0)
        outcome_fail(outcome, OUTCOME_GONE, "the entry is gone");
    return payload;
}

void payload_close(struct payload *payload)
{
    if (!payload)
        return;
    fd_close(&payload->fd);
    dir_close(&payload->folder);
    metadata_free(&payload->metadata);
    free(payload->path);
    free(payload);
}

bool payload_has_metadata(const struct payload *payload)
{
    return payload->metadata_status.st_mode != 0;
}

static bool same_time(struct timespec first, struct timespec second)
{
    return first.tv_sec == second.tv_sec && first.tv_nsec == second.tv_nsec;
}

static bool same_contents(const struct stat *now, const struct stat *before)
{
    return dir_same_inode(now, before) && now->st_size == before->st_size &&
           same_time(now->st_mtim, before->st_mtim);
}

static bool same_in_all(const struct stat *now, const struct stat *before)
{
    return same_contents(now, before) && same_time(now->st_ctim, before->st_ctim);
}

static bool is_untouched(const struct dir *dir, const char *name, const struct stat *before)
{
    struct stat now;
    struct outcome unused;
    return dir_stat(dir, name, &now, &unused) && same_in_all(&now, before);
}

bool payload_is_untouched(const struct payload *payload)
{
    return is_untouched(payload->home, payload->name, &payload->entry_status) &&
           (!payload->is_folder ||
            (is_untouched(&payload->folder, payload->file, &payload->file_status) &&
             is_untouched(&payload->folder, METADATA_FILE, &payload->metadata_status)));
}

enum presence payload_presence(const struct payload *payload, struct outcome *outcome)
{
    struct stat now;
    if (!dir_stat(payload->home, payload->name, &now, outcome))
        return PRESENCE_UNCLEAR;
    if (now.st_mode == 0)
        return PRESENCE_GONE;
    if (!dir_same_inode(&now, &payload->entry_status))
        return PRESENCE_REWRITTEN;
    if (payload->fd < 0)
        return PRESENCE_INTACT;

    if (payload->is_folder) {
        bool same_names = payload->is_stable && same_in_all(&now, &payload->entry_status);
        if ((!same_names && !check_no_byproduct(payload, outcome)) ||
            !dir_stat(&payload->folder, payload->file, &now, outcome))
            return PRESENCE_UNCLEAR;
        if (now.st_mode == 0)
            return PRESENCE_HOLLOW;
    }
    /* Not ctime: a handler may well make a hard link to its payload. */
    return same_contents(&now, &payload->file_status) ? PRESENCE_INTACT : PRESENCE_REWRITTEN;
}
