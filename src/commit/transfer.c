#include "config.h"

#include "commit/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commit/namesake.h"
#include "fs/tree.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

#define REASONS_DIRECTORY ".reasons"
#define STDERR_SUFFIX ".stderr"

bool transfer_begin(struct transfer *transfer, const struct dest *dest, struct lock_wait *wait,
                    struct outcome *outcome)
{
    *transfer = (struct transfer){.dest = dest, .wait = wait, .staging = STAGING_CLOSED};
    return dest_open(dest, &transfer->dir, outcome);
}

/* Half a copy must not keep a full disk full. */
static void drop_staged(struct transfer *transfer)
{
    struct outcome outcome;
    if (*transfer->staged.text &&
        !tree_remove(&transfer->staging.dir, transfer->staged.text, &outcome))
        message_warn("%s", outcome.reason);
    transfer->staged.text[0] = '\0';
}

void transfer_end(struct transfer *transfer)
{
    drop_staged(transfer);
    staging_close(&transfer->staging);
    dir_close(&transfer->dir);
}

static bool lock(struct transfer *transfer, struct outcome *outcome)
{
    return staging_open(&transfer->staging, &transfer->dir, transfer->wait, outcome);
}

static bool start_staging(struct transfer *transfer, struct outcome *outcome)
{
    drop_staged(transfer);
    if (!lock(transfer, outcome))
        return false;
    transfer->staged = trash_new_name(transfer->dest->trash);
    return true;
}

static bool stage_copy(struct transfer *transfer, const struct dir *from, const char *name,
                       struct outcome *outcome)
{
    return start_staging(transfer, outcome) &&
           tree_copy(from, name, &transfer->staging.dir, transfer->staged.text, outcome);
}

static bool publish(struct transfer *transfer, const struct dir *to, const char *name,
                    struct outcome *outcome)
{
    if (!dir_move(&transfer->staging.dir, transfer->staged.text, to, name, outcome))
        return false;
    transfer->staged.text[0] = '\0';
    return true;
}

bool transfer_copy(struct transfer *transfer, const struct payload *payload,
                   struct outcome *outcome)
{
    return stage_copy(transfer, payload->home, payload->name, outcome);
}

bool transfer_publish(struct transfer *transfer, struct outcome *outcome)
{
    return publish(transfer, &transfer->dir, transfer->name, outcome);
}

/* Completing the older folder, not replacing it, means that its payload is never away. */
static bool add_metadata(struct transfer *transfer, const struct payload *payload,
                         const struct dir *folder, struct outcome *outcome)
{
    const struct timespec times[] = {payload->entry_status.st_atim, payload->entry_status.st_mtim};
    return stage_copy(transfer, &payload->folder, METADATA_FILE, outcome) &&
           publish(transfer, folder, METADATA_FILE, outcome) &&
           (futimens(folder->fd, times) == 0 || create_is_refusal(errno) ||
            dir_fail(folder, NULL, "set the time of", outcome));
}

/* Both ways, because a view of DIR may cache its listings, or put new files on another disk. */
static bool prove_apart(struct transfer *transfer, struct outcome *outcome)
{
    const struct dest *dest = transfer->dest;
    transfer->is_proven_apart =
        transfer->is_proven_apart ||
        (dest_prove_apart(dest, &dest->trash->dir, &transfer->dir, outcome) &&
         dest_prove_apart(dest, &transfer->staging.dir, &dest->spool->dir, outcome));
    return transfer->is_proven_apart;
}

static bool find_backup_name(struct transfer *transfer, const char *name, struct outcome *outcome)
{
    struct stat existing;
    unsigned number = 0;
    do {
        snprintf(transfer->name, sizeof transfer->name, "%s.~%u~", name, ++number);
        if (!dir_stat(&transfer->dir, transfer->name, &existing, outcome))
            return false;
    } while (existing.st_mode != 0);
    return true;
}

static bool rename_reason(const struct dir *reasons, const char *name, const char *new_name,
                          const char *suffix, struct outcome *outcome)
{
    char *from = memory_format("%s%s", name, suffix);
    char *to = memory_format("%s%s", new_name, suffix);
    bool ok = renameat(reasons->fd, from, reasons->fd, to) == 0 || errno == ENOENT ||
              errno == ENAMETOOLONG || dir_fail(reasons, from, "rename", outcome);
    free(from);
    free(to);
    return ok;
}

static bool displace_namesake(struct transfer *transfer, const char *name, struct outcome *outcome)
{
    const struct dir *dir = &transfer->dir;
    const char *backup = transfer->name;
    if (!find_backup_name(transfer, name, outcome) || !dir_move(dir, name, dir, backup, outcome))
        return false;
    message_warn("%s: %s held a different entry of this name, which is now %s", name, dir->path,
                 backup);

    struct dir reasons;
    bool ok = !dir_open(&reasons, dir, REASONS_DIRECTORY, OUTCOME_IGNORED) ||
              (rename_reason(&reasons, name, backup, "", outcome) &&
               rename_reason(&reasons, name, backup, STDERR_SUFFIX, outcome));
    dir_close(&reasons);
    text_copy(transfer->name, sizeof transfer->name, name);
    return ok;
}

static bool use_backup_name(struct transfer *transfer, const char *name, struct outcome *outcome)
{
    if (!find_backup_name(transfer, name, outcome))
        return false;
    message_warn("%s: %s holds a sounder entry of this name, so this one becomes %s", name,
                 transfer->dir.path, transfer->name);
    return true;
}

static bool resolve_clash(struct transfer *transfer, const struct payload *payload,
                          struct payload *namesake, enum likeness likeness, struct outcome *outcome)
{
    /* On SMB, a folder that holds an open file cannot be renamed. */
    payload_close_file(namesake);
    if (likeness == NAMESAKE_ABSENT)
        return true;
    if (likeness == NAMESAKE_SOUNDER)
        return use_backup_name(transfer, payload->name, outcome);
    bool is_poorer = likeness == NAMESAKE_POORER;
    if (likeness == NAMESAKE_DIFFERENT ||
        (is_poorer && !(namesake->is_folder && strcmp(namesake->file, payload->file) == 0)))
        return displace_namesake(transfer, payload->name, outcome);
    /* The older copy is about to be the only one, and may never have been synced. */
    transfer->is_duplicate = true;
    return (!is_poorer || add_metadata(transfer, payload, &namesake->folder, outcome)) &&
           tree_sync(&transfer->dir, payload->name, outcome);
}

bool transfer_choose_name(struct transfer *transfer, struct payload *payload,
                          struct outcome *outcome)
{
    struct stat existing;
    text_copy(transfer->name, sizeof transfer->name, payload->name);
    transfer->is_duplicate = false;
    if (!dir_stat(&transfer->dir, payload->name, &existing, outcome))
        return false;
    if (existing.st_mode == 0)
        return true;

    struct payload *namesake = NULL;
    enum likeness likeness;
    bool ok = lock(transfer, outcome) && prove_apart(transfer, outcome) &&
              namesake_compare(&transfer->dir, payload, &namesake, &likeness, outcome) &&
              resolve_clash(transfer, payload, namesake, likeness, outcome);
    payload_close(namesake);
    return ok;
}

static bool write_durably(struct transfer *transfer, const struct dir *reasons, const char *name,
                          struct contents contents, struct outcome *outcome)
{
    const struct dir *staging = &transfer->staging.dir;
    contents.sync = true;
    return start_staging(transfer, outcome) &&
           create_file_with(staging, transfer->staged.text, contents, outcome) &&
           (renameat(staging->fd, transfer->staged.text, reasons->fd, name) == 0 ||
            dir_fail(reasons, name, "write", outcome));
}

static bool write_stderr(struct transfer *transfer, const struct dir *reasons, struct contents text,
                         struct outcome *outcome)
{
    char *name = memory_format("%s" STDERR_SUFFIX, transfer->name);
    /* Without any text, an earlier dead letter's must not pass for this one's. */
    bool ok = strlen(name) >= NAME_SIZE ||
              (text.length > 0 ? write_durably(transfer, reasons, name, text, outcome)
                               : tree_remove(reasons, name, outcome));
    free(name);
    return ok;
}

bool transfer_write_reason(struct transfer *transfer, const struct dead_letter *letter,
                           struct outcome *outcome)
{
    char line[REASON_SIZE];
    text_escape(line, sizeof line - 1, letter->reason);
    struct contents reason = {.bytes = line, .length = strlen(line) + 1};
    line[reason.length - 1] = '\n';
    struct dir reasons;
    bool ok = create_directory(&reasons, &transfer->dir, REASONS_DIRECTORY, outcome) &&
              write_durably(transfer, &reasons, transfer->name, reason, outcome) &&
              write_stderr(transfer, &reasons, letter->stderr_text, outcome) &&
              dir_sync(&reasons, outcome);
    dir_close(&reasons);
    return ok;
}

bool transfer_find_repeat(const struct dest *dest, struct payload *payload, bool *found,
                          struct outcome *outcome)
{
    struct dir dir;
    struct payload *namesake = NULL;
    enum likeness likeness = NAMESAKE_ABSENT;
    bool ok = dest_open(dest, &dir, outcome) &&
              namesake_compare(&dir, payload, &namesake, &likeness, outcome);
    *found = likeness == NAMESAKE_DUPLICATE || likeness == NAMESAKE_POORER;
    payload_close(namesake);
    dir_close(&dir);
    return ok;
}
