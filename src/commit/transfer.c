#include "config.h"

#include "commit/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/io.h"
#include "fs/tree.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

/* Names in the dock. None starts with p_. */
#define STAGED_ENTRY "entry"
#define STAGED_REASON "reason"

/* Opens what `dir` has under the payload's name. One that is damaged is never the same. */
static bool open_namesake(const struct dir *dir, const struct payload *payload,
                          struct payload **namesake, bool *same, struct outcome *outcome)
{
    struct outcome opening;
    *namesake = payload_open(dir, payload->name, &opening);
    *same = false;
    if (opening.kind == OUTCOME_SYSTEM) {
        *outcome = opening;
        return false;
    }
    if (opening.kind != OUTCOME_OK || payload->fd < 0 ||
        (*namesake)->file_status.st_size != payload->file_status.st_size)
        return true;
    return io_compare(payload->fd, (*namesake)->fd, same) ||
           outcome_errno(outcome, "cannot compare %s with %s", payload->path, (*namesake)->path);
}

bool transfer_find_repeat(const struct dest *dest, const struct payload *payload, bool *found,
                          struct outcome *outcome)
{
    struct dir dir;
    struct payload *namesake = NULL;
    bool ok =
        dest_open(dest, &dir, outcome) && open_namesake(&dir, payload, &namesake, found, outcome);
    payload_close(namesake);
    dir_close(&dir);
    return ok;
}

static bool copy_in(const struct dock *dock, const struct dir *from, const char *name,
                    const struct dir *to, struct outcome *outcome)
{
    return tree_copy(from, name, &dock->incoming, STAGED_ENTRY, outcome) &&
           dir_move(&dock->incoming, STAGED_ENTRY, to, name, outcome) && dir_sync(to, outcome);
}

/* Completing the older folder, not replacing it, means that its payload is never away. */
static bool add_metadata(const struct dock *dock, const struct payload *payload,
                         const struct payload *namesake, struct outcome *outcome)
{
    const struct timespec times[] = {payload->entry_status.st_atim, payload->entry_status.st_mtim};
    return copy_in(dock, &payload->folder, METADATA_FILE, &namesake->folder, outcome) &&
           (futimens(namesake->folder.fd, times) == 0 || create_is_refusal(errno) ||
            dir_fail(&namesake->folder, NULL, "set the time of", outcome));
}

static bool rename_reason(const struct dir *dest, const char *name, const char *backup,
                          struct outcome *outcome)
{
    struct dir reasons;
    struct outcome opening;
    if (!dir_open(&reasons, dest, REASONS_DIRECTORY, &opening))
        return true;
    bool ok = renameat(reasons.fd, name, reasons.fd, backup) == 0 || errno == ENOENT ||
              dir_fail(&reasons, name, "rename", outcome);
    dir_close(&reasons);
    return ok;
}

static bool back_up(const struct dir *dest, const char *name, struct outcome *outcome)
{
    char backup[NAME_SIZE + sizeof ".~4294967295~"];
    struct outcome attempt;
    for (unsigned number = 1;; number++) {
        snprintf(backup, sizeof backup, "%s.~%u~", name, number);
        if (dir_move(dest, name, dest, backup, &attempt))
            break;
        if (attempt.error != EEXIST) {
            *outcome = attempt;
            return false;
        }
    }
    message_warn("%s: %s held a different entry of this name, which is now %s", name, dest->path,
                 backup);
    return rename_reason(dest, name, backup, outcome);
}

/* Either frees the name, or finds that the entry under it can stand for ours. */
static bool resolve_name_clash(struct transfer *transfer, const struct dock *dock,
                               struct outcome *outcome)
{
    const struct payload *payload = transfer->payload;
    struct payload *namesake;
    bool same;
    bool ok = open_namesake(&dock->dest, payload, &namesake, &same, outcome);
    if (ok && same && payload_has_metadata(payload) && !payload_has_metadata(namesake)) {
        same = namesake->is_folder && strcmp(namesake->file, payload->file) == 0;
        ok = !same || add_metadata(dock, payload, namesake, outcome);
    }
    /* The older copy is about to be the only one, and may never have been synced. */
    if (ok && same)
        ok = tree_sync(&dock->dest, payload->name, outcome) && dir_sync(&dock->dest, outcome);
    else if (ok && namesake->entry_status.st_mode != 0)
        ok = back_up(&dock->dest, payload->name, outcome);
    transfer->source_remains = same;
    payload_close(namesake);
    return ok;
}

static bool stage_reason(const struct dir *incoming, const char *reason, struct outcome *outcome)
{
    char line[REASON_SIZE];
    text_escape(line, sizeof line, reason);
    int fd = create_file(incoming, STAGED_REASON, outcome);
    bool ok =
        fd >= 0 && ((fd_write(fd, line, strlen(line)) && fd_write(fd, "\n", 1) && fsync(fd) == 0) ||
                    dir_fail(incoming, STAGED_REASON, "write", outcome));
    fd_close(&fd);
    return ok;
}

/* Before the entry moves, so that no dead letter is ever without its reason. */
static bool write_reason(const struct transfer *transfer, const struct dock *dock,
                         struct outcome *outcome)
{
    const char *name = transfer->payload->name;
    struct dir reasons;
    bool ok = create_directory(&reasons, &dock->dest, REASONS_DIRECTORY, outcome) &&
              stage_reason(&dock->incoming, transfer->reason, outcome) &&
              (renameat(dock->incoming.fd, STAGED_REASON, reasons.fd, name) == 0 ||
               dir_fail(&reasons, name, "write", outcome)) &&
              dir_sync(&reasons, outcome);
    dir_close(&reasons);
    return ok;
}

static bool move_in(struct transfer *transfer, const struct dock *dock, struct outcome *outcome)
{
    const struct dir *home = transfer->payload->home;
    const char *name = transfer->payload->name;
    /* The producer never syncs, so the bytes may still be only in memory. */
    if (transfer->sync && !tree_sync(home, name, outcome))
        return false;
    struct outcome renaming;
    if (dir_move(home, name, &dock->dest, name, &renaming))
        return !transfer->sync || dir_sync(&dock->dest, outcome);
    if (renaming.error != EXDEV) {
        *outcome = renaming;
        return false;
    }
    transfer->source_remains = true;
    return copy_in(dock, home, name, &dock->dest, outcome);
}

bool transfer_run(struct transfer *transfer, struct outcome *outcome)
{
    struct dock dock;
    bool docked = dest_dock(transfer->dest, &dock, outcome);
    bool ok = docked && resolve_name_clash(transfer, &dock, outcome) &&
              (!transfer->reason || write_reason(transfer, &dock, outcome)) &&
              (transfer->source_remains || move_in(transfer, &dock, outcome));
    /* Half a copy must not keep a full disk full. */
    struct outcome sweep;
    if (docked && !ok && !tree_empty(&dock.incoming, &sweep))
        message_warn("%s", sweep.reason);
    dest_undock(&dock);
    return ok;
}
