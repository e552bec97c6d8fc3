#include "config.h"

#include "commit/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commit/namesake.h"
#include "fs/tree.h"
#include "util/bug.h"
#include "util/message.h"
#include "util/text.h"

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
    transfer->staged = create_new_name();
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

static bool displace_namesake(struct transfer *transfer, const char *name, struct outcome *outcome)
{
    const struct dir *dir = &transfer->dir;
    const char *backup = transfer->name;
    if (!find_backup_name(transfer, name, outcome) || !dir_move(dir, name, dir, backup, outcome))
        return false;
    message_warn("%s: %s held a different entry of this name, which is now %s", name, dir->path,
                 backup);
    bool ok = letters_rename(dir, name, backup, outcome);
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

/* The older copy is about to be the only one, and may never have been synced. */
static bool accept_duplicate(struct transfer *transfer, struct outcome *outcome)
{
    transfer->is_duplicate = true;
    return tree_sync(&transfer->dir, transfer->name, outcome);
}

static bool resolve_clash(struct transfer *transfer, const struct payload *payload,
                          const struct namesake *namesake, struct outcome *outcome)
{
    struct payload *theirs = namesake->payload;
    /* On SMB, a folder that holds an open file cannot be renamed. */
    payload_close_file(theirs);
    if (transfer->dest->is_stream && namesake->likeness != NAMESAKE_ABSENT)
        return namesake->has_same_bytes
                   ? accept_duplicate(transfer, outcome)
                   : outcome_fail(outcome, OUTCOME_OCCUPIED,
                                  "%s holds a different entry of this name", transfer->dir.path);
    switch (namesake->likeness) {
    case NAMESAKE_ABSENT:
        return true;
    case NAMESAKE_DUPLICATE:
        return accept_duplicate(transfer, outcome);
    case NAMESAKE_POORER:
        if (!theirs->is_folder || strcmp(theirs->file, payload->file) != 0)
            return displace_namesake(transfer, payload->name, outcome);
        return add_metadata(transfer, payload, &theirs->folder, outcome) &&
               accept_duplicate(transfer, outcome);
    case NAMESAKE_DIFFERENT:
        return displace_namesake(transfer, payload->name, outcome);
    case NAMESAKE_SOUNDER:
        return use_backup_name(transfer, payload->name, outcome);
    }
    BUG("unknown likeness");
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

    struct namesake namesake = {0};
    bool ok = lock(transfer, outcome) && prove_apart(transfer, outcome) &&
              namesake_compare(&transfer->dir, payload, &namesake, outcome) &&
              resolve_clash(transfer, payload, &namesake, outcome);
    payload_close(namesake.payload);
    return ok;
}

bool transfer_write_reason(struct transfer *transfer, struct dead_letter letter,
                           struct outcome *outcome)
{
    letter.is_repeat = transfer->is_duplicate;
    return lock(transfer, outcome) &&
           letters_write(&transfer->dir, &transfer->staging, transfer->name, &letter, outcome);
}

bool transfer_find_repeat(const struct dest *dest, struct payload *payload, bool *found,
                          struct outcome *outcome)
{
    struct dir dir;
    struct namesake namesake = {0};
    bool ok = dest_open(dest, &dir, outcome) && namesake_compare(&dir, payload, &namesake, outcome);
    *found = namesake.likeness == NAMESAKE_DUPLICATE || namesake.likeness == NAMESAKE_POORER;
    payload_close(namesake.payload);
    dir_close(&dir);
    return ok;
}
