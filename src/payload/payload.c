#include "config.h"

#include "payload/payload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/create.h"
#include "fs/volume.h"
#include "payload/name.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/text.h"

/* A folder is listed without a pause for the loop, so we read no more names than this. */
#define FOLDER_MOST_NAMES 10000

/* The search for the payload.* files of a folder. */
struct search {
    size_t listed;
    size_t found;
    char names[2][NAME_SIZE]; /* the first two */
};

static bool note_candidate(void *context, const char *name, struct outcome *outcome)
{
    struct search *search = context;
    if (++search->listed > FOLDER_MOST_NAMES)
        return outcome_fail(outcome, OUTCOME_DAMAGED,
                            "the folder holds over %d names, and no " METADATA_FILE,
                            FOLDER_MOST_NAMES);
    if (name_is_payload_file(name) && search->found < COUNT_OF(search->names))
        text_copy(search->names[search->found++], NAME_SIZE, name);
    return true;
}

/* Without metadata.json, the names alone must tell which file is the payload. */
static bool choose_file(struct payload *payload, struct outcome *outcome)
{
    struct search search = {0};
    if (!dir_each(&payload->folder, note_candidate, &search, outcome))
        return false;
    if (search.found == 0)
        return outcome_fail(outcome, OUTCOME_DAMAGED,
                            "the folder holds neither " METADATA_FILE " nor a payload.* file");
    if (search.found > 1)
        return outcome_fail(
            outcome, OUTCOME_AMBIGUOUS,
            "the payload is ambiguous: the folder holds %s and %s, and no " METADATA_FILE,
            search.names[0], search.names[1]);
    payload->file = memory_string(search.names[0]);
    return true;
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

/*
 * The caller has looked at the file first and passes *status, because merely opening a device can
 * have effects.
 */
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
    ssize_t got = fd_read_at(fd, text, wanted, 0);
    bool ok = got < 0
                  ? dir_fail(&payload->folder, METADATA_FILE, "read", outcome)
                  : metadata_parse(&payload->metadata, text, (size_t)got, payload->name, outcome);
    free(text);
    fd_close(&fd);
    if (ok)
        payload->file = memory_string(payload->metadata.payload_file);
    return ok;
}

static bool examine_folder(struct payload *payload, struct outcome *outcome)
{
    struct dir *folder = &payload->folder;
    if (!dir_open(folder, payload->home, payload->stored, outcome))
        return false;
    return dir_stat(folder, METADATA_FILE, &payload->metadata_status, outcome) &&
           (payload_has_metadata(payload) ? read_metadata : choose_file)(payload, outcome) &&
           dir_stat(folder, payload->file, &payload->file_status, outcome);
}

static bool examine_entry(struct payload *payload, struct outcome *outcome)
{
    if (!dir_stat(payload->home, payload->stored, &payload->entry_status, outcome))
        return false;
    payload->is_folder = S_ISDIR(payload->entry_status.st_mode);
    if (payload->is_folder)
        return examine_folder(payload, outcome);
    payload->id[strcspn(payload->id, ".")] = '\0';
    payload->file = memory_string(payload->stored);
    payload->file_status = payload->entry_status;
    return true;
}

static const struct dir *dir_of_file(const struct payload *payload)
{
    return payload->is_folder ? &payload->folder : payload->home;
}

static bool open_file(struct payload *payload, struct outcome *outcome)
{
    const struct dir *dir = dir_of_file(payload);
    const char *extension = name_extension(payload->file);
    payload->path = memory_format("%s/%s", dir->path, payload->file);
    payload->public_name = memory_format("%s%s%s", payload->id, *extension ? "." : "", extension);
    payload->fd = open_regular(dir, payload->file, &payload->file_status, outcome);
    payload->was_opened = payload->fd >= 0;
    return payload->was_opened;
}

bool payload_start_writing(const struct payload *payload, struct outcome *outcome)
{
    struct stat status;
    if (!volume_start_writing(payload->fd))
        return outcome_errno(outcome, "cannot write %s to the disk", payload->path);
    if (!payload_has_metadata(payload))
        return true;
    int fd = dir_open_file(&payload->folder, METADATA_FILE, &status, outcome);
    bool ok = fd >= 0 && (volume_start_writing(fd) ||
                          dir_fail(&payload->folder, METADATA_FILE, "write", outcome));
    fd_close(&fd);
    return ok;
}

bool payload_set_folder_time(const struct payload *payload, const struct dir *folder,
                             struct outcome *outcome)
{
    const struct timespec times[] = {payload->entry_status.st_atim, payload->entry_status.st_mtim};
    return futimens(folder->fd, times) == 0 || create_is_refusal(errno) ||
           dir_fail(folder, NULL, "set the time of", outcome);
}

void payload_refresh(const struct payload *payload)
{
    volume_refresh(payload->home, NULL);
    volume_refresh(payload->home, payload->stored);
    if (payload->is_folder && payload->file)
        volume_refresh(&payload->folder, payload->file);
}

bool payload_reopen_file(struct payload *payload, struct outcome *outcome)
{
    struct stat now;
    if (!payload->was_opened || payload->fd >= 0)
        return true;
    payload->fd = dir_open_file(dir_of_file(payload), payload->file, &now, outcome);
    if (payload->fd < 0)
        return false;
    if (volume_of(payload->fd) == VOLUME_SMB)
        volume_close_promptly(payload->fd);
    if (dir_same_inode(&now, &payload->file_status))
        return true;
    fd_close(&payload->fd);
    return outcome_fail(outcome, OUTCOME_CHANGED, "the payload has been replaced");
}

static struct payload *examine_as(const struct dir *home, const char *stored, const char *name,
                                  struct outcome *outcome)
{
    struct payload *payload = memory_alloc(sizeof *payload);
    *payload = (struct payload){.home = home,
                                .name = memory_string(name),
                                .stored = memory_string(stored),
                                .id = memory_string(name),
                                .fd = -1,
                                .folder = DIR_CLOSED};
    outcome_clear(outcome);
    (void)examine_entry(payload, outcome);
    return payload;
}

struct payload *payload_examine(const struct dir *home, const char *name, struct outcome *outcome)
{
    return examine_as(home, name, name, outcome);
}

struct payload *payload_open(const struct dir *home, const char *name, struct outcome *outcome)
{
    return payload_open_as(home, name, name, outcome);
}

struct payload *payload_open_as(const struct dir *home, const char *stored, const char *name,
                                struct outcome *outcome)
{
    nanos now = clock_wall();
    struct stat again;
    struct payload *payload = examine_as(home, stored, name, outcome);
    if (outcome->kind == OUTCOME_OK && open_file(payload, outcome))
        payload->is_stable = dir_is_old_enough(&payload->entry_status, now) &&
                             dir_is_old_enough(&payload->file_status, now) &&
                             dir_is_old_enough(&payload->metadata_status, now);
    else if (dir_stat(home, stored, &again, outcome) && again.st_mode == 0)
        outcome_fail(outcome, OUTCOME_GONE, "the entry is gone");
    return payload;
}

struct usage payload_file_usage(const struct payload *payload)
{
    return tree_usage_of(dir_of_file(payload), payload->file, &payload->file_status);
}

struct usage payload_usage(const struct payload *payload)
{
    struct usage usage = tree_usage_of(payload->home, payload->stored, &payload->entry_status);
    if (payload->is_folder) {
        tree_add_usage(&usage, payload_file_usage(payload));
        tree_add_usage(&usage,
                       tree_usage_of(&payload->folder, METADATA_FILE, &payload->metadata_status));
    }
    return usage;
}

void payload_close(struct payload *payload)
{
    if (!payload)
        return;
    fd_close(&payload->fd);
    dir_close(&payload->folder);
    metadata_free(&payload->metadata);
    free(payload->name);
    free(payload->stored);
    free(payload->id);
    free(payload->file);
    free(payload->path);
    free(payload->public_name);
    free(payload->digest);
    free(payload);
}

void payload_limit_readers(const struct payload *payload, struct stat *model)
{
    const struct stat *file = &payload->file_status;
    const struct stat *folder = &payload->entry_status;
    if (model->st_mode == 0)
        *model = *file;
    model->st_mode &= file->st_mode & (S_IFMT | 0644);
    if (model->st_uid != file->st_uid)
        model->st_uid = geteuid();
    if (model->st_gid != file->st_gid && !(model->st_mode & S_IROTH))
        model->st_mode &= ~(mode_t)S_IRGRP;
    if (!payload->is_folder || (folder->st_mode & S_IXOTH))
        return;
    model->st_mode &= ~(mode_t)S_IROTH;
    if (folder->st_gid != model->st_gid || !(folder->st_mode & S_IXGRP))
        model->st_mode &= ~(mode_t)S_IRGRP;
}

bool payload_has_metadata(const struct payload *payload)
{
    return payload->metadata_status.st_mode != 0;
}

nanos payload_published(const struct payload *payload)
{
    nanos time;
    const char *text = payload->metadata.published;
    return text && clock_parse(text, &time) ? time
                                            : clock_from_timespec(payload->entry_status.st_mtim);
}

static bool is_untouched(const struct dir *dir, const char *name, const struct stat *before)
{
    struct stat now;
    return dir_stat(dir, name, &now, OUTCOME_IGNORED) && dir_is_unchanged(&now, before);
}

bool payload_is_untouched(const struct payload *payload)
{
    return is_untouched(payload->home, payload->stored, &payload->entry_status) &&
           (!payload->is_folder ||
            (is_untouched(&payload->folder, payload->file, &payload->file_status) &&
             is_untouched(&payload->folder, METADATA_FILE, &payload->metadata_status)));
}

enum presence payload_presence(const struct payload *payload, struct outcome *outcome)
{
    struct stat entry;
    if (!dir_stat(payload->home, payload->stored, &entry, outcome))
        return PRESENCE_UNCLEAR;
    return payload_presence_as(payload, &entry, outcome);
}

enum presence payload_presence_as(const struct payload *payload, const struct stat *entry,
                                  struct outcome *outcome)
{
    if (entry->st_mode == 0)
        return PRESENCE_GONE;
    if (!dir_same_inode(entry, &payload->entry_status))
        return PRESENCE_REWRITTEN;
    if (!payload->was_opened)
        return PRESENCE_INTACT;

    struct stat file = *entry;
    if (payload->is_folder && !dir_stat(&payload->folder, payload->file, &file, outcome))
        return PRESENCE_UNCLEAR;
    /* We do not compare ctime, because a chmod or a new hard link changes no byte. */
    return dir_same_contents(&file, &payload->file_status) ? PRESENCE_INTACT : PRESENCE_REWRITTEN;
}
