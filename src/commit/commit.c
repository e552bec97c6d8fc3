#include "config.h"

#include "commit/commit.h"

#include <errno.h>
#include <stdlib.h>

#include "fs/tree.h"
#include "util/fd.h"
#include "util/memory.h"

/* How long we wait for another program to close the payload, or for its name to go. */
#define PATIENCE (3 * SECOND)
#define PAUSE (20 * MILLISECOND)

/* Other programs add and remove names in DEST while we look, and then we look again. */
#define MOST_TRIES 8

/* These bound what is staged at once. A larger payload is a group of its own. */
#define GROUP_ENTRIES 1024
#define GROUP_BYTES ((int64_t)16 * 1024 * 1024)

/* Fewer files are synced one by one, which does not wait for what other programs have written. */
#define FEWEST_TO_FLUSH 8

/* Sets *seen to what the entry's name leads to. */
static bool look(struct departure *departure, const struct spool *spool, struct stat *seen,
                 struct outcome *outcome)
{
    struct payload *payload = departure->payload;
    /* Not on SMB, where a file's time can still move a second after its writer has closed it. */
    if (spool->volume == VOLUME_OTHER)
        payload_refresh(payload);
    enum presence presence = PRESENCE_UNCLEAR;
    if (dir_stat(payload->home, payload->stored, seen, outcome))
        presence = payload_presence_as(payload, seen, outcome);
    /* DEST got nothing while the payload was away, so one that is back must not be deleted. */
    if (departure->presence == PRESENCE_GONE && presence == PRESENCE_INTACT)
        presence = PRESENCE_REWRITTEN;
    departure->presence = presence;
    if (presence == PRESENCE_REWRITTEN)
        outcome_fail(outcome, OUTCOME_CHANGED, "the payload changed while its handler ran");
    return presence != PRESENCE_UNCLEAR && presence != PRESENCE_REWRITTEN;
}

/* Returns true if the entry may leave. */
static bool may_leave(struct departure *departure, const struct spool *spool,
                      struct outcome *outcome)
{
    struct stat seen;
    return look(departure, spool, &seen, outcome);
}

/*
 * A new arrival under the same name has another ctime. Its inode proves less: a requeued entry
 * keeps that, and on some mounts the old entry gets a new number once we have closed it.
 */
static bool has_gone(const struct payload *payload, const struct stat *seen)
{
    struct stat now;
    return dir_stat(payload->home, payload->stored, &now, OUTCOME_IGNORED) &&
           (now.st_mode == 0 || !clock_is_same(now.st_ctim, seen->st_ctim) ||
            (payload->fd >= 0 && !dir_same_inode(&now, seen)));
}

static bool await_absence(const struct payload *payload, const struct stat *seen,
                          struct outcome *outcome)
{
    for (nanos deadline = clock_now() + PATIENCE;;) {
        bool is_last_try = clock_now() >= deadline;
        if (has_gone(payload, seen))
            return true;
        if (is_last_try)
            return outcome_fail(outcome, OUTCOME_SYSTEM,
                                "%s/%s is still there 3s after its removal; either some program "
                                "holds it open, or the filesystem has not really removed it",
                                payload->home->path, payload->name);
        clock_sleep(PAUSE);
    }
}

static bool note_refusal(struct route *route, const struct outcome *outcome)
{
    /* On a union of disks, the trash can be on another one than the entry. */
    route->was_refused =
        outcome_lacks_space(outcome) || outcome->error == EXDEV || outcome->error == EMLINK;
    return false;
}

/* Makes that note, if the route asks for one. */
static bool make_note(struct route *route, const char *name, const struct stat *archived,
                      struct outcome *outcome)
{
    return !route->trash || !route->is_noted || trash_note(route->trash, name, archived, outcome) ||
           note_refusal(route, outcome);
}

static bool discard(const struct departure *departure, struct route *route, struct outcome *outcome)
{
    const struct payload *payload = departure->payload;
    if (route->trash)
        return trash_put(route->trash, payload, route->kind, outcome) ||
               note_refusal(route, outcome);
    return tree_remove(payload->home, SPOOL_LEAVING, outcome) &&
           tree_discard(payload->home, payload->stored, SPOOL_LEAVING, outcome);
}

static bool leave_once(struct departure *departure, struct route *route, const struct dir *to,
                       const char *new_name, struct outcome *outcome)
{
    struct payload *payload = departure->payload;
    struct stat seen;
    if (!look(departure, route->source, &seen, outcome))
        return false;
    if (departure->presence == PRESENCE_GONE)
        return true;
    /* A share may not let an open file go. */
    if (route->source->volume != VOLUME_LOCAL)
        fd_close(&payload->fd);
    return (to ? make_note(route, payload->name, &seen, outcome) &&
                     dir_move(payload->home, payload->stored, to, new_name, outcome)
               : discard(departure, route, outcome)) &&
           await_absence(payload, &seen, outcome);
}

/*
 * Looks, and then renames the entry, or discards it if `to` is NULL. On a share this can wait for a
 * few seconds.
 */
static bool leave_patiently(struct departure *departure, struct route *route, const struct dir *to,
                            const char *new_name, struct outcome *outcome)
{
    for (nanos deadline = clock_now() + PATIENCE;;) {
        bool is_last_try = clock_now() >= deadline;
        outcome_clear(outcome);
        if (leave_once(departure, route, to, new_name, outcome))
            return true;
        /* Windows refuses to move a folder while any program has a file in it open. */
        bool may_be_held = route->source->volume != VOLUME_LOCAL &&
                           (outcome->error == EACCES || outcome->error == EBUSY);
        if (may_be_held && !is_last_try) {
            clock_sleep(PAUSE);
            continue;
        }
        if (may_be_held)
            outcome_append(outcome, "; does some program hold the payload open?");
        payload_reopen_file(departure->payload);
        return false;
    }
}

struct move {
    struct commit *commit;
    size_t count; /* it ends when that many have left */
    struct transfer transfer;
    bool must_copy;     /* a rename cannot reach DEST, or the source is to stay */
    bool expects_clash; /* DEST has had one of our names already */
    bool has_renamed;

    /* The group. A step that fails at an entry lowers `end` to it, and those before it go on. */
    size_t start, end;
    struct placement *placements;
    bool has_discards; /* some sources will be discarded, so what DEST has must first be durable */
};

static bool leave_next(struct commit *commit, const struct dir *to, const char *new_name,
                       struct outcome *outcome)
{
    struct departure *item = &commit->items[commit->done];
    /* Nothing is removed under `keep`, so a rewrite can lose nothing. */
    bool ok = commit->keep ? may_leave(item, commit->route.source, outcome) ||
                                 outcome->kind == OUTCOME_CHANGED
                           : leave_patiently(item, &commit->route, to, new_name, outcome);
    if (ok)
        outcome_clear(outcome);
    commit->done += ok;
    return ok;
}

bool commit_try_quickly(struct commit *commit)
{
    if (commit->count > 1 || commit->sync || commit->letter ||
        (commit->dest && commit->dest->is_cross_mount) ||
        commit->route.source->volume != VOLUME_LOCAL)
        return false;
    if (!commit->dest)
        return leave_next(commit, NULL, NULL, OUTCOME_IGNORED);
    struct dir dir;
    bool ok = dest_open(commit->dest, &dir, OUTCOME_IGNORED) &&
              leave_next(commit, &dir, commit->items->payload->name, OUTCOME_IGNORED);
    dir_close(&dir);
    return ok;
}

/* Prepares all that the entry needs in DEST, but shows nothing there yet. */
static bool stage(struct move *move, struct departure *item, struct placement *placement,
                  struct outcome *outcome)
{
    struct commit *commit = move->commit;
    struct payload *payload = item->payload;
    /* The producer never syncs. A flush has come first, unless this is a letter or on a share. */
    bool must_sync_source =
        commit->letter || (commit->sync && commit->route.source->volume != VOLUME_LOCAL);
    if (!move->must_copy && !move->expects_clash && !must_sync_source)
        return true;
    if (!may_leave(item, commit->route.source, outcome) ||
        (item->presence != PRESENCE_GONE &&
         !transfer_make_room(&move->transfer, payload, commit->letter, placement, outcome)))
        return false;
    bool needs_nothing = item->presence == PRESENCE_GONE || placement->is_duplicate;
    move->has_discards |= needs_nothing || move->must_copy;
    if (needs_nothing)
        return true;
    return move->must_copy
               ? transfer_copy(&move->transfer, payload, placement, outcome)
               : !must_sync_source || tree_sync(payload->home, payload->stored, outcome);
}

/* A renamed entry gets its note as it leaves. These come earlier, before any copy shows. */
static bool note(struct move *move, struct departure *item, struct placement *placement,
                 struct outcome *outcome)
{
    struct stat archived;
    bool is_staged = *placement->staged.text != '\0';
    return (!is_staged && !placement->is_duplicate) ||
           (dir_stat(is_staged ? &move->transfer.staging.dir : &move->transfer.dir,
                     is_staged ? placement->staged.text : item->payload->name, &archived,
                     outcome) &&
            make_note(&move->commit->route, item->payload->name, &archived, outcome));
}

static bool publish(struct move *move, struct departure *item, struct placement *placement,
                    struct outcome *outcome)
{
    /* The copy was made by name, so that name must still mean our payload before the copy shows. */
    return !*placement->staged.text ||
           (may_leave(item, move->commit->route.source, outcome) &&
            (item->presence == PRESENCE_GONE ||
             transfer_publish(&move->transfer, item->payload, placement, outcome)));
}

static bool leave(struct move *move, struct departure *item, struct placement *placement,
                  struct outcome *outcome)
{
    if (move->must_copy || placement->is_duplicate)
        return leave_next(move->commit, NULL, NULL, outcome);
    bool ok = leave_next(move->commit, &move->transfer.dir,
                         transfer_name(item->payload->name, placement->backup).text, outcome);
    move->has_renamed |= ok;
    return ok;
}

typedef bool entry_step(struct move *move, struct departure *item, struct placement *placement,
                        struct outcome *outcome);

static void for_each(struct move *move, entry_step *step)
{
    struct outcome outcome;
    for (size_t i = move->start; i < move->end; i++) {
        outcome_clear(&outcome);
        if (!step(move, &move->commit->items[i], &move->placements[i - move->start], &outcome)) {
            move->commit->outcome = outcome;
            move->end = i;
        }
    }
}

static bool flush_dest(struct move *move, struct outcome *outcome)
{
    const struct dir *dest = &move->transfer.dir;
    return volume_flush(dest->fd) || dir_fail(dest, NULL, "sync the filesystem of", outcome);
}

/* A copy that survived a power cut without its note would have --skip-archived skip the entry. */
static bool sync_notes(struct move *move, struct outcome *outcome)
{
    return trash_sync_notes(move->commit->route.trash, outcome);
}

static bool sync_dest(struct move *move, struct outcome *outcome)
{
    return dir_sync(&move->transfer.dir, outcome);
}

/* If this fails, the whole group stays, since all of it may depend on that. */
static void for_group(struct move *move, bool (*step)(struct move *move, struct outcome *outcome))
{
    if (move->start < move->end && !step(move, &move->commit->outcome))
        move->end = move->start;
}

static void choose_group(struct move *move)
{
    const struct commit *commit = move->commit;
    int64_t bytes = 0;
    move->start = move->end = commit->done;
    for (; move->end < move->count && move->end - move->start < GROUP_ENTRIES; move->end++) {
        int64_t size = commit->items[move->end].payload->file_status.st_size;
        if (move->end > move->start && size > GROUP_BYTES - bytes)
            break;
        bytes += size;
    }
    move->transfer.defers_sync = (move->must_copy || move->expects_clash) &&
                                 move->end - move->start >= FEWEST_TO_FLUSH &&
                                 volume_honours_flush(&move->transfer.dir);
    move->has_discards = false;
}

/* Returns true if the whole group has left. */
static bool move_group(struct move *move)
{
    choose_group(move);
    size_t count = move->end - move->start;
    move->placements = memory_zeroed(count, sizeof *move->placements);
    for_each(move, stage);
    if (move->transfer.defers_sync)
        for_group(move, flush_dest);
    for_each(move, note);
    if (move->must_copy && move->commit->route.trash && move->commit->route.is_noted)
        for_group(move, sync_notes);
    for_each(move, publish);
    if (move->has_discards)
        for_group(move, sync_dest);
    for_each(move, leave);
    for (size_t i = 0; i < count; i++)
        transfer_drop(&move->transfer, &move->placements[i]);
    free(move->placements);
    return move->commit->done == move->start + count;
}

/* Returns true if what stopped the group is no failure, but shows how to go on. */
static bool adapt(struct move *move)
{
    int error = move->commit->outcome.error;
    if (error == EXDEV && !move->must_copy && !move->commit->route.was_refused) {
        move->must_copy = true;
        return true;
    }
    move->expects_clash |= error == EEXIST;
    return error == EEXIST || error == ENOENT;
}

static void move_all(struct commit *commit, size_t count)
{
    struct move move = {.commit = commit,
                        .count = count,
                        .must_copy = commit->keep || commit->dest->is_cross_mount};
    bool ok = transfer_begin(&move.transfer, commit->dest, commit->lock_wait, &commit->outcome);
    for (int tries = 0; ok && commit->done < count;) {
        outcome_clear(&commit->outcome);
        bool is_whole = move_group(&move);
        tries = commit->done > move.start ? 0 : tries + 1;
        ok = is_whole || (tries < MOST_TRIES && adapt(&move));
    }
    if (commit->sync && move.has_renamed)
        (void)sync_dest(&move, &commit->outcome);
    transfer_end(&move.transfer);
}

/* Returns true once that many entries have left. */
static bool leave_until(struct commit *commit, size_t count)
{
    outcome_clear(&commit->outcome);
    commit->route.was_refused = false;
    if (commit->dest)
        move_all(commit, count);
    while (!commit->dest && commit->done < count &&
           leave_next(commit, NULL, NULL, &commit->outcome))
        continue;
    return commit->done == count;
}

static bool leave_without_trash(struct commit *commit)
{
    struct trash *trash = commit->route.trash;
    commit->route.trash = NULL;
    bool ok = trash_bypass(trash, &commit->outcome) && leave_until(commit, commit->done + 1) &&
              commit->outcome.kind == OUTCOME_OK;
    commit->route.trash = trash;
    return ok;
}

static bool could_use_trash_room(const struct commit *commit)
{
    return commit->route.trash && outcome_lacks_space(&commit->outcome) &&
           (!commit->dest || commit->route.was_refused ||
            commit->dest->status.st_dev == commit->route.source->status.st_dev);
}

void commit_run(struct commit *commit)
{
    for (bool has_made_room = false; !leave_until(commit, commit->count);) {
        if (!has_made_room && could_use_trash_room(commit)) {
            trash_make_room(commit->route.trash);
            has_made_room = true;
        } else if (!commit->route.was_refused || !leave_without_trash(commit)) {
            break;
        }
    }
    if (commit->sync && !commit->keep && commit->done > 0 && commit->outcome.kind == OUTCOME_OK)
        (void)dir_sync(&commit->route.source->dir, &commit->outcome);
}
