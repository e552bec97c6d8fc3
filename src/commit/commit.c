#include "config.h"

#include "commit/commit.h"

#include <errno.h>

#include "fs/tree.h"

/* Other programs add and remove names in DEST while we look, and then we look again. */
#define MOST_TRIES 8

/* The entries from commit->done up to `placed` are in DEST, and still in DIR too. */
struct move {
    struct commit *commit;
    struct transfer transfer;
    size_t placed;
    bool must_copy;  /* DEST is on another mount */
    bool needs_sync; /* names were added to DEST that must be durable */
};

static bool look_at(struct commit *commit, struct departure *item, struct outcome *outcome)
{
    bool ok = departure_look(item, commit->trash->spool, outcome);
    commit->presence = item->presence;
    /* Nothing is removed under --keep, so a rewrite can lose nothing. */
    return ok || (commit->keep && item->presence == PRESENCE_REWRITTEN);
}

static bool rename_next(struct commit *commit, const struct dir *dest_dir, const char *new_name,
                        struct outcome *outcome)
{
    struct departure *item = &commit->items[commit->done];
    bool ok = commit->keep ? look_at(commit, item, outcome)
                           : departure_leave(item, commit->trash, dest_dir, new_name, outcome);
    commit->presence = item->presence;
    commit->done += ok;
    return ok;
}

static bool discard_next(struct commit *commit, struct outcome *outcome)
{
    return rename_next(commit, NULL, NULL, outcome);
}

bool commit_try_quickly(struct commit *commit)
{
    if (commit->count > 1 || commit->sync || commit->letter ||
        commit->trash->spool->volume != VOLUME_LOCAL)
        return false;
    if (!commit->dest)
        return discard_next(commit, OUTCOME_IGNORED);
    struct dir dir;
    bool ok = dest_open(commit->dest, &dir, OUTCOME_IGNORED) &&
              rename_next(commit, &dir, commit->items->payload->name, OUTCOME_IGNORED);
    dir_close(&dir);
    return ok;
}

/* Makes what was placed in DEST durable, and only then removes the sources. */
static bool discard_placed(struct move *move, struct outcome *outcome)
{
    struct commit *commit = move->commit;
    size_t placed = move->placed;
    move->placed = 0;
    if (commit->done >= placed)
        return true;
    move->needs_sync = false;
    bool ok = dir_sync(&move->transfer.dir, outcome);
    while (ok && commit->done < placed)
        ok = discard_next(commit, outcome);
    return ok;
}

static bool move_by_rename(struct move *move, const struct payload *payload,
                           struct outcome *outcome)
{
    struct commit *commit = move->commit;
    /* The producer never syncs, so the bytes may still be only in memory. */
    if ((commit->sync && !tree_sync(payload->home, payload->name, outcome)) ||
        !rename_next(commit, &move->transfer.dir, move->transfer.name, outcome))
        return false;
    move->needs_sync = commit->sync;
    return true;
}

/* Gets the entry into DEST. It has left DIR if commit->done has passed it. */
static bool put_in_dest(struct move *move, struct departure *item, struct outcome *outcome)
{
    struct commit *commit = move->commit;
    struct transfer *transfer = &move->transfer;
    if (!look_at(commit, item, outcome))
        return false;
    if (item->was_removed)
        return true;
    if (!transfer_choose_name(transfer, item->payload, outcome) ||
        (commit->letter && !transfer_write_reason(transfer, *commit->letter, outcome)))
        return false;
    if (transfer->is_duplicate)
        return true;
    if (!move->must_copy) {
        if (!discard_placed(move, outcome))
            return false;
        if (move_by_rename(move, item->payload, outcome))
            return true;
        move->must_copy = outcome->error == EXDEV;
    }
    /* The copy goes by name, so the name must still mean our payload before the copy shows. */
    return move->must_copy && transfer_copy(transfer, item->payload, outcome) &&
           look_at(commit, item, outcome) &&
           (item->was_removed || transfer_publish(transfer, outcome));
}

static bool put_with_retries(struct move *move, size_t index, struct outcome *outcome)
{
    struct commit *commit = move->commit;
    for (int tries = 1;; tries++) {
        outcome_clear(outcome);
        if (put_in_dest(move, &commit->items[index], outcome)) {
            outcome_clear(outcome);
            move->placed = index + 1;
            return true;
        }
        if (commit->presence == PRESENCE_REWRITTEN)
            outcome_clear(outcome);
        bool earlier_one_failed = commit->done < index && move->placed < index;
        if (tries == MOST_TRIES || earlier_one_failed ||
            (outcome->error != EEXIST && outcome->error != ENOENT))
            return false;
    }
}

/* After a failure at one entry, those before it still leave. */
static void finish_move(struct move *move)
{
    struct commit *commit = move->commit;
    enum presence presence = commit->presence;
    struct outcome earlier = {0};
    if (discard_placed(move, &earlier) &&
        (!move->needs_sync || dir_sync(&move->transfer.dir, &earlier))) {
        commit->presence = presence;
        return;
    }
    commit->outcome = earlier;
}

static void move_all(struct commit *commit)
{
    struct move move = {.commit = commit, .must_copy = commit->keep};
    bool ok = transfer_begin(&move.transfer, commit->dest, commit->lock_wait, &commit->outcome);
    for (size_t i = 0; ok && i < commit->count; i++)
        ok = put_with_retries(&move, i, &commit->outcome);
    finish_move(&move);
    transfer_end(&move.transfer);
}

void commit_run(struct commit *commit)
{
    commit->presence = PRESENCE_INTACT;
    if (commit->dest)
        move_all(commit);
    while (!commit->dest && commit->done < commit->count && discard_next(commit, &commit->outcome))
        continue;
    if (commit->sync && !commit->keep && commit->done > 0 && commit->outcome.kind == OUTCOME_OK)
        (void)dir_sync(&commit->trash->spool->dir, &commit->outcome);
}
