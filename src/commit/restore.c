#include "config.h"

#include "commit/restore.h"

#include <stdio.h>
#include <stdlib.h>

#include "commit/commit.h"
#include "util/text.h"

bool restore_begin(struct restore *restore, const struct spool *home, struct outcome *outcome)
{
    restore->home =
        (struct dest){.spool = &restore->source, .path = home->dir.path, .is_stream = true};
    if (restore->dry_run)
        return true;
    return dest_prepare(&restore->home, outcome);
}

bool restore_lock(struct restore *restore, struct outcome *outcome)
{
    if (restore->dry_run)
        return true;
    restore->home.scratch = &restore->lock.dir;
    if (!staging_open(&restore->lock, &restore->source.dir, &restore->wait, outcome))
        return false;
    /* A killed run may have left a folder half removed. */
    return tree_remove(&restore->source.dir, SPOOL_LEAVING, outcome);
}

void restore_unlock(struct restore *restore)
{
    staging_close(&restore->lock);
    restore->home.scratch = NULL;
}

static void move(struct restore *restore, struct departure *item, bool keep,
                 struct outcome *outcome)
{
    struct commit commit = {.route = {.source = &restore->source},
                            .dest = &restore->home,
                            .lock_wait = &restore->wait,
                            .sync = restore->syncs_each,
                            .keep = keep,
                            .items = item,
                            .count = 1};
    commit_run(&commit);
    *outcome = commit.outcome;
    if (outcome->kind == OUTCOME_CHANGED)
        outcome_fail(outcome, OUTCOME_OCCUPIED, "it has just changed");
    else if (item->presence == PRESENCE_GONE)
        outcome_fail(outcome, OUTCOME_GONE, "the entry is gone");
}

/* Leaves the result of the move, real or foreseen, in the outcome. */
static void try_to_move(struct restore *restore, const char *stored, const char *name, bool keep,
                        struct outcome *outcome)
{
    struct payload *payload = payload_open_as(&restore->source.dir, stored, name, outcome);
    /* A damaged entry goes back like any other. */
    bool can_move = outcome->kind != OUTCOME_SYSTEM && outcome->kind != OUTCOME_GONE;
    if (can_move) {
        outcome_clear(outcome);
        if (restore->dry_run)
            (void)transfer_foresee(&restore->home, payload, outcome);
        else
            move(restore, &(struct departure){.payload = payload}, keep, outcome);
    }
    payload_close(payload);
}

bool restore_entry(struct restore *restore, const char *stored, const char *name, bool keep,
                   enum restored *result, struct outcome *outcome)
{
    bool was_waiting = dest_has_name(&restore->home, name);
    try_to_move(restore, stored, name, keep, outcome);
    if (outcome->kind == OUTCOME_OK)
        *result = was_waiting ? RESTORED_WAITING : RESTORED_MOVED;
    else if (outcome->kind == OUTCOME_GONE)
        *result = RESTORED_MISSING;
    else if (outcome->kind == OUTCOME_OCCUPIED)
        *result = RESTORED_REFUSED;
    else
        return false;
    return true;
}

bool restore_print(const char *time, const char *name, struct outcome *outcome)
{
    char *shown = text_escaped(name);
    int length = time ? printf("%s\t%s\n", time, shown) : printf("%s\n", shown);
    free(shown);
    if (length < 0 || fflush(stdout) != 0)
        return outcome_errno(outcome, "cannot write to standard output");
    return true;
}
