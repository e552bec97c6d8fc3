#include "config.h"

#include "commit/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commit/collision.h"
#include "fs/tree.h"
#include "util/fd.h"
#include "util/message.h"
#include "util/outcome.h"
#include "util/text.h"

bool transfer_begin(struct transfer *transfer, const struct dest *dest, struct lock_wait *wait,
                    struct outcome *outcome)
{
    *transfer = (struct transfer){.dest = dest, .wait = wait, .staging = STAGING_CLOSED};
    return dest_open(dest, &transfer->dir, outcome);
}

void transfer_end(struct transfer *transfer)
{
    staging_close(&transfer->staging);
    dir_close(&transfer->dir);
}

struct placed_name transfer_name(const char *name, unsigned backup)
{
    struct placed_name placed;
    if (backup)
        snprintf(placed.text, sizeof placed.text, "%s.~%u~", name, backup);
    else
        text_copy(placed.text, sizeof placed.text, name);
    return placed;
}

static bool lock(struct transfer *transfer, struct outcome *outcome)
{
    return staging_open(&transfer->staging, &transfer->dir, transfer->wait, outcome);
}

bool transfer_copy(struct transfer *transfer, const struct payload *payload,
                   struct placement *placement, struct outcome *outcome)
{
    if (!lock(transfer, outcome))
        return false;
    placement->staged = create_new_name();
    return tree_copy(payload->home, payload->stored, &transfer->staging.dir, placement->staged.text,
                     (struct clone_options){.sync = !transfer->defers_sync}, outcome);
}

static bool publish(struct transfer *transfer, struct placement *placement, const struct dir *to,
                    const char *name, struct outcome *outcome)
{
    if (!dir_move(&transfer->staging.dir, placement->staged.text, to, name, outcome))
        return false;
    placement->staged.text[0] = '\0';
    return true;
}

bool transfer_publish(struct transfer *transfer, const struct payload *payload,
                      struct placement *placement, struct outcome *outcome)
{
    return publish(transfer, placement, &transfer->dir,
                   transfer_name(payload->name, placement->backup).text, outcome);
}

void transfer_drop(struct transfer *transfer, struct placement *placement)
{
    struct outcome outcome;
    if (*placement->staged.text == '\0')
        return;
    if (!tree_remove(&transfer->staging.dir, placement->staged.text, &outcome))
        message_warn("%s", outcome.reason);
}

/* We complete the older folder, and do not replace it, so that its payload is never away. */
static bool add_metadata(struct transfer *transfer, const struct payload *payload,
                         const struct dir *folder, struct placement *placement,
                         struct outcome *outcome)
{
    placement->staged = create_new_name();
    if (!tree_copy(&payload->folder, METADATA_FILE, &transfer->staging.dir, placement->staged.text,
                   (struct clone_options){.sync = true}, outcome))
        return false;
    if (!publish(transfer, placement, folder, METADATA_FILE, outcome))
        return false;
    return payload_set_folder_time(payload, folder, outcome);
}

/*
 * Proves that DEST is not DIR. We try both directions, because a view of DIR may cache its
 * listings, or put new files on another disk.
 */
static bool check_not_alias(struct transfer *transfer, struct outcome *outcome)
{
    const struct dest *dest = transfer->dest;
    if (transfer->is_no_alias || !dest->scratch)
        return true;
    if (!dest_check_not_alias(dest, dest->scratch, &transfer->dir, OUTCOME_SYSTEM, outcome))
        return false;
    if (!dest_check_not_alias(dest, &transfer->staging.dir, &dest->spool->dir, OUTCOME_SYSTEM,
                              outcome))
        return false;
    transfer->is_no_alias = true;
    return true;
}

/* Finds the lowest number for which DEST has no NAME.~number~. */
static bool find_backup(struct transfer *transfer, const struct payload *payload, unsigned *backup,
                        struct outcome *outcome)
{
    for (*backup = 1;; ++*backup) {
        struct placed_name name = transfer_name(payload->name, *backup);
        struct stat existing;
        if (!dir_stat(&transfer->dir, name.text, &existing, outcome))
            return false;
        if (existing.st_mode == 0)
            return true;
    }
}

static bool displace_existing(struct transfer *transfer, const struct payload *payload,
                              struct outcome *outcome)
{
    const struct dir *dir = &transfer->dir;
    unsigned backup;
    if (!find_backup(transfer, payload, &backup, outcome))
        return false;
    struct placed_name name = transfer_name(payload->name, backup);
    if (!dir_move(dir, payload->name, dir, name.text, outcome))
        return false;
    message_warn(
        "%s: %s held a different entry of this name. That older entry has been renamed to %s",
        payload->name, dir->path, name.text);
    return letters_rename(dir, payload->name, name.text, outcome);
}

static bool use_backup_name(struct transfer *transfer, const struct payload *payload,
                            struct placement *placement, struct outcome *outcome)
{
    if (!find_backup(transfer, payload, &placement->backup, outcome))
        return false;
    message_warn("%s: %s holds an entry of this name that is more complete, so the new entry is "
                 "stored as %s",
                 payload->name, transfer->dir.path,
                 transfer_name(payload->name, placement->backup).text);
    return true;
}

/* The older copy is about to be the only one, and may never have been synced. */
static bool accept_duplicate(struct transfer *transfer, const struct payload *payload,
                             struct placement *placement, struct outcome *outcome)
{
    placement->is_duplicate = true;
    if (transfer->defers_sync)
        return true;
    return tree_sync(&transfer->dir, payload->name, outcome);
}

static bool check_may_join_stream(const struct dir *stream, const struct collision *collision,
                                  struct outcome *outcome)
{
    if (collision->kind == EXISTING_IS_ABSENT || collision->kind == EXISTING_IS_DUPLICATE)
        return true;
    return outcome_fail(outcome, OUTCOME_OCCUPIED, "%s holds a different entry of this name",
                        stream->path);
}

static bool resolve_collision(struct transfer *transfer, const struct payload *payload,
                              const struct collision *collision, struct placement *placement,
                              struct outcome *outcome)
{
    struct payload *theirs = collision->existing;
    /* On SMB, a folder that holds an open file cannot be renamed. */
    fd_close(&theirs->fd);
    if (transfer->dest->is_stream && !check_may_join_stream(&transfer->dir, collision, outcome))
        return false;
    placement->had_namesake = collision->kind != EXISTING_IS_ABSENT;
    switch (collision->kind) {
    case EXISTING_IS_ABSENT:
        return true;
    case EXISTING_IS_DUPLICATE:
        return accept_duplicate(transfer, payload, placement, outcome);
    case EXISTING_LACKS_METADATA:
        if (!add_metadata(transfer, payload, &theirs->folder, placement, outcome))
            return false;
        return accept_duplicate(transfer, payload, placement, outcome);
    case EXISTING_IS_DIFFERENT:
        return displace_existing(transfer, payload, outcome);
    case EXISTING_IS_BETTER:
        return use_backup_name(transfer, payload, placement, outcome);
    }
    BUG("unknown kind");
}

static bool choose_name(struct transfer *transfer, struct payload *payload,
                        struct placement *placement, struct outcome *outcome)
{
    struct stat existing;
    if (!dir_stat(&transfer->dir, payload->name, &existing, outcome))
        return false;
    if (existing.st_mode == 0)
        return true;

    if (!lock(transfer, outcome))
        return false;
    if (!check_not_alias(transfer, outcome))
        return false;

    struct collision collision;
    bool ok = collision_classify(&transfer->dir, payload, &collision, outcome);
    if (ok)
        ok = resolve_collision(transfer, payload, &collision, placement, outcome);
    payload_close(collision.existing);
    return ok;
}

bool transfer_make_room(struct transfer *transfer, struct payload *payload,
                        const struct dead_letter *letter, struct placement *placement,
                        struct outcome *outcome)
{
    if (!letter)
        return choose_name(transfer, payload, placement, outcome);
    /* The lock comes first, or we could overwrite the origins of a letter that has just come. */
    if (!lock(transfer, outcome))
        return false;
    if (!choose_name(transfer, payload, placement, outcome))
        return false;
    struct placed_name name = transfer_name(payload->name, placement->backup);
    return letters_write(&transfer->dir, &transfer->staging, name.text, letter,
                         placement->is_duplicate, outcome);
}

bool transfer_foresee(const struct dest *dest, struct payload *payload, struct outcome *outcome)
{
    struct dir dir;
    struct collision collision;
    if (!dir_open_path(&dir, dest->path, outcome))
        return false;
    bool ok = collision_classify(&dir, payload, &collision, outcome);
    if (ok)
        ok = check_may_join_stream(&dir, &collision, outcome);
    payload_close(collision.existing);
    dir_close(&dir);
    return ok;
}

bool transfer_find_repeat(const struct dest *dest, struct payload *payload, bool *found,
                          struct outcome *outcome)
{
    struct dir dir;
    struct collision collision;
    *found = false;
    if (!dest_open(dest, &dir, outcome))
        return false;
    bool ok = collision_classify(&dir, payload, &collision, outcome);
    *found = collision.has_payload;
    payload_close(collision.existing);
    dir_close(&dir);
    return ok;
}
