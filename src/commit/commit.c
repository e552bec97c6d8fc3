#include "config.h"

#include "commit/commit.h"

#include <errno.h>
#include <stdlib.h>

#include "util/memory.h"

/* Other programs add and remove names in DEST while we look, and then we look again. */
#define MOST_TRIES 8

/* These bound what is staged at once. A larger payload is a group of its own. */
#define GROUP_ENTRIES 1024
#define GROUP_BYTES ((int64_t)16 * 1024 * 1024)

/* Fewer files are synced one by one, which does not wait for what other programs have written. */
#define FEWEST_TO_FLUSH 8

/* Under `keep` nothing is removed, so an entry that has changed can lose nothing. */
static bool check_kept(struct commit *commit, struct departure *item, struct outcome *outcome)
{
    if (departure_check(item, &commit->route, outcome))
        return true;
    return outcome->kind == OUTCOME_CHANGED;
}

/* Takes the next entry out: into `to` or, if that is NULL, by the route. */
static bool leave_next(struct commit *commit, const struct dir *to, const char *new_name,
                       struct outcome *outcome)
{
    struct departure *item = &commit->items[commit->done];
    bool has_left = commit->keep ? check_kept(commit, item, outcome)
                                 : departure_leave(item, &commit->route, to, new_name, outcome);
    if (!has_left)
        return false;
    outcome_clear(outcome);
    commit->done++;
    return true;
}

/* Returns true if a rename into DEST could survive a power cut that its note does not survive. */
static bool may_outlive_note(const struct commit *commit)
{
    const struct route *route = &commit->route;
    return route_makes_notes(route) && !route->trash->orders_names;
}

static bool is_quick(const struct commit *commit)
{
    if (commit->count > 1 || commit->sync || commit->letter || commit->is_skip)
        return false;
    /* A payload that has a digest is hashed again before it leaves. */
    if (commit->items->payload->digest)
        return false;
    /* To record a repeat on a full disk, we may have to flush and to read the whole trash. */
    if (commit->items->is_repeat)
        return false;
    if (commit->dest && (commit->dest->is_cross_mount || may_outlive_note(commit)))
        return false;
    return commit->route.source->volume == VOLUME_LOCAL;
}

/* A failure here is met again by commit_run, which knows what to do about it. */
bool commit_try_quickly(struct commit *commit)
{
    struct outcome ignored;
    struct dir dir;
    if (!is_quick(commit))
        return false;
    if (!commit->dest)
        return leave_next(commit, NULL, NULL, &ignored);
    if (!dest_open(commit->dest, &dir, &ignored))
        return false;
    bool has_left = leave_next(commit, &dir, commit->items->payload->name, &ignored);
    dir_close(&dir);
    return has_left;
}

/* The move of entries into a DEST. */
struct move {
    struct commit *commit;
    size_t count; /* the move ends when this many entries of the commit have left */
    struct transfer transfer;
    bool must_copy;     /* a rename cannot reach DEST, or the source is to stay */
    bool expects_clash; /* DEST has had one of our names already */
    bool has_renamed;

    /* The group. A step that fails at an entry lowers `end` to it, and those before it go on. */
    size_t start, end;
    struct placement *placements;
    bool has_discards; /* some sources will be discarded, so what DEST has must first be durable */
};

/* The producer never syncs. Under --sync a flush has come first, but a share may ignore that. */
static bool must_sync_source(const struct commit *commit)
{
    if (commit->letter)
        return true;
    return commit->sync && commit->route.source->volume != VOLUME_LOCAL;
}

static bool needs_staging(const struct move *move)
{
    return move->must_copy || move->expects_clash || must_sync_source(move->commit) ||
           may_outlive_note(move->commit);
}

static bool find_place(struct move *move, struct payload *payload, struct placement *placement,
                       struct outcome *outcome)
{
    const struct commit *commit = move->commit;
    if (!transfer_make_room(&move->transfer, payload, commit->letter, placement, outcome))
        return false;
    /* --redo has taken it from the archive since we compared the two, or someone has pruned it. */
    if (commit->is_skip && !placement->had_namesake)
        return outcome_fail(outcome, OUTCOME_NOT_DELIVERED, "the archive no longer has it");
    return true;
}

/* Prepares all that the entry needs in DEST, but shows nothing there yet. */
static bool stage(struct move *move, struct departure *item, struct placement *placement,
                  struct outcome *outcome)
{
    struct payload *payload = item->payload;
    /* A note from an earlier try may be about another file, or may have been freed. */
    item->is_recorded = false;
    if (!needs_staging(move))
        return true;
    if (!departure_check(item, &move->commit->route, outcome))
        return false;
    bool is_gone = item->presence == PRESENCE_GONE;
    if (!is_gone && !find_place(move, payload, placement, outcome))
        return false;

    bool needs_nothing = is_gone || placement->is_duplicate;
    move->has_discards |= needs_nothing || move->must_copy;
    if (needs_nothing)
        return true;
    if (move->must_copy)
        return transfer_copy(&move->transfer, payload, placement, outcome);
    if (must_sync_source(move->commit))
        return tree_sync(payload->home, payload->stored, outcome);
    return true;
}

static bool is_staged(const struct placement *placement)
{
    return *placement->staged.text != '\0';
}

static bool note_as(struct move *move, struct departure *item, const struct dir *dir,
                    const char *name, struct outcome *outcome)
{
    struct stat archived;
    if (!dir_stat(dir, name, &archived, outcome))
        return false;
    return departure_note(item, &move->commit->route, &archived, outcome);
}

/* Makes the notes that must come early. Any other entry gets its note just as it is renamed. */
static bool note(struct move *move, struct departure *item, struct placement *placement,
                 struct outcome *outcome)
{
    const struct payload *payload = item->payload;
    if (is_staged(placement))
        return note_as(move, item, &move->transfer.staging.dir, placement->staged.text, outcome);
    if (placement->is_duplicate)
        return note_as(move, item, &move->transfer.dir, payload->name, outcome);
    if (may_outlive_note(move->commit) && item->presence != PRESENCE_GONE)
        return note_as(move, item, payload->home, payload->stored, outcome);
    return true;
}

static bool publish(struct move *move, struct departure *item, struct placement *placement,
                    struct outcome *outcome)
{
    if (!is_staged(placement))
        return true;
    /* The copy was made by name, so that name must still mean our payload before the copy shows. */
    if (!departure_check(item, &move->commit->route, outcome))
        return false;
    if (item->presence == PRESENCE_GONE)
        return true;
    return transfer_publish(&move->transfer, item->payload, placement, outcome);
}

static bool leave(struct move *move, struct departure *item, struct placement *placement,
                  struct outcome *outcome)
{
    if (move->must_copy || placement->is_duplicate)
        return leave_next(move->commit, NULL, NULL, outcome);
    struct placed_name name = transfer_name(item->payload->name, placement->backup);
    bool has_left = leave_next(move->commit, &move->transfer.dir, name.text, outcome);
    move->has_renamed |= has_left;
    return has_left;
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
    if (!volume_flush(dest->fd))
        return dir_fail(dest, NULL, "sync the filesystem of", outcome);
    return true;
}

/* An entry that reached the archive without its note would not come back after a power cut. */
static bool sync_notes(struct move *move, struct outcome *outcome)
{
    return trash_sync_notes(move->commit->route.trash, outcome);
}

static bool sync_dest(struct move *move, struct outcome *outcome)
{
    return dir_sync(&move->transfer.dir, outcome);
}

/* If the step fails, the whole group stays, since each of its entries may depend on the step. */
static void for_group(struct move *move, bool (*step)(struct move *move, struct outcome *outcome))
{
    bool is_empty = move->start == move->end;
    if (!is_empty && !step(move, &move->commit->outcome))
        move->end = move->start;
}

static void choose_group(struct move *move)
{
    const struct commit *commit = move->commit;
    int64_t bytes = 0;
    move->start = commit->done;
    move->end = commit->done;
    while (move->end < move->count && move->end - move->start < GROUP_ENTRIES) {
        int64_t size = commit->items[move->end].payload->file_status.st_size;
        bool is_first = move->end == move->start;
        if (!is_first && size > GROUP_BYTES - bytes)
            break;
        bytes += size;
        move->end++;
    }
    bool has_files_to_sync = move->must_copy || move->expects_clash;
    bool has_many = move->end - move->start >= FEWEST_TO_FLUSH;
    move->transfer.defers_sync =
        has_files_to_sync && has_many && volume_honours_flush(&move->transfer.dir);
    move->has_discards = false;
}

/* Returns true if the whole group has left. */
static bool move_group(struct move *move)
{
    const struct commit *commit = move->commit;
    choose_group(move);
    size_t count = move->end - move->start;
    move->placements = memory_zeroed(count, sizeof *move->placements);

    for_each(move, stage);
    if (move->transfer.defers_sync)
        for_group(move, flush_dest);
    for_each(move, note);
    bool has_noted_copies = move->must_copy && route_makes_notes(&commit->route);
    if (has_noted_copies || may_outlive_note(commit))
        for_group(move, sync_notes);
    for_each(move, publish);
    if (move->has_discards)
        for_group(move, sync_dest);
    for_each(move, leave);

    for (size_t i = 0; i < count; i++)
        transfer_drop(&move->transfer, &move->placements[i]);
    free(move->placements);
    return commit->done == move->start + count;
}

/* Learns from what has stopped the group. Returns true if another try may then succeed. */
static bool adapt(struct move *move)
{
    int error = move->commit->outcome.error;
    bool rename_cannot_reach = error == EXDEV && !move->commit->route.was_refused;
    if (rename_cannot_reach && !move->must_copy) {
        move->must_copy = true;
        return true;
    }
    move->expects_clash |= error == EEXIST;
    return error == EEXIST || error == ENOENT;
}

static void move_groups(struct move *move)
{
    struct commit *commit = move->commit;
    int fruitless_tries = 0;
    while (commit->done < move->count) {
        outcome_clear(&commit->outcome);
        if (move_group(move)) {
            fruitless_tries = 0;
            continue;
        }
        fruitless_tries = commit->done > move->start ? 0 : fruitless_tries + 1;
        if (fruitless_tries >= MOST_TRIES || !adapt(move))
            return;
    }
}

static void move_until(struct commit *commit, size_t count)
{
    struct move move = {.commit = commit,
                        .count = count,
                        .must_copy = commit->keep || commit->dest->is_cross_mount,
                        .expects_clash = commit->is_skip};
    if (transfer_begin(&move.transfer, commit->dest, commit->lock_wait, &commit->outcome))
        move_groups(&move);
    if (commit->sync && move.has_renamed)
        (void)sync_dest(&move, &commit->outcome);
    transfer_end(&move.transfer);
}

static void discard_until(struct commit *commit, size_t count)
{
    while (commit->done < count) {
        if (!leave_next(commit, NULL, NULL, &commit->outcome))
            return;
    }
}

/* Returns true once that many entries have left. */
static bool leave_until(struct commit *commit, size_t count)
{
    outcome_clear(&commit->outcome);
    commit->route.was_refused = false;
    if (commit->dest)
        move_until(commit, count);
    else
        discard_until(commit, count);
    return commit->done == count;
}

/* Takes the next entry out without a record. */
static bool leave_without_trash(struct commit *commit)
{
    if (!trash_bypass(commit->route.trash, &commit->outcome))
        return false;
    commit->route.bypasses_trash = true;
    bool has_left = leave_until(commit, commit->done + 1);
    commit->route.bypasses_trash = false;
    return has_left && commit->outcome.kind == OUTCOME_OK;
}

/* Returns true if the commit has failed for lack of room on the disk that the trash is on. */
static bool could_use_trash_room(const struct commit *commit)
{
    if (!commit->route.trash || !outcome_lacks_space(&commit->outcome))
        return false;
    if (!commit->dest || commit->route.was_refused)
        return true;
    return dest_shares_disk(commit->dest);
}

void commit_run(struct commit *commit)
{
    bool has_made_room = false;
    while (!leave_until(commit, commit->count)) {
        if (!has_made_room && could_use_trash_room(commit)) {
            trash_make_room(commit->route.trash);
            has_made_room = true;
            continue;
        }
        if (!commit->route.was_refused)
            break;
        if (!leave_without_trash(commit))
            break;
    }
    bool has_removed = !commit->keep && commit->done > 0;
    if (commit->sync && has_removed && commit->outcome.kind == OUTCOME_OK)
        (void)dir_sync(&commit->route.source->dir, &commit->outcome);
}
