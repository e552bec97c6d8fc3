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
    return restore->dry_run || dest_prepare(&restore->home, outcome);
}

bool restore_end(struct restore *restore, const struct spool *home, struct outcome *outcome)
{
    /* For a generation, the journal of DIR's filesystem covers the source as well. */
    bool ok = !restore->home.scratch ||
              (dir_sync(&home->dir, outcome) && dir_sync(&restore->source.dir, outcome));
    spool_close(&restore->source);
    restore->home.scratch = NULL;
    return ok;
}

bool restore_lock(struct restore *restore, struct outcome *outcome)
{
    if (restore->dry_run)
        return true;
    restore->home.scratch = &restore->lock.dir;
    return staging_open(&restore->lock, &restore->source.dir, &restore->wait, outcome) &&
           tree_remove(&restore->source.dir, SPOOL_LEAVING, outcome);
}

void restore_unlock(struct restore *restore)
{
    staging_close(&restore->lock);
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

bool restore_entry(struct restore *restore, const char *stored, const char *name, bool keep,
                   enum restored *result, struct outcome *outcome)
{
    struct departure item = {.payload =
                                 payload_open_as(&restore->source.dir, stored, name, outcome)};
    bool was_waiting = dest_has_name(&restore->home, name);
    /* A damaged entry goes back like any other. */
    if (outcome->kind != OUTCOME_SYSTEM && outcome->kind != OUTCOME_GONE) {
        outcome_clear(outcome);
        if (restore->dry_run)
            (void)transfer_foresee(&restore->home, item.payload, outcome);
        else
            move(restore, &item, keep, outcome);
    }
    payload_close(item.payload);
    *result = was_waiting ? RESTORED_WAITING : RESTORED_MOVED;
    if (outcome->kind != OUTCOME_OK)
        *result = outcome->kind == OUTCOME_GONE ? RESTORED_MISSING : RESTORED_REFUSED;
    return *result != RESTORED_REFUSED || outcome->kind == OUTCOME_OCCUPIED;
}

bool restore_print(const char *time, const char *name, struct outcome *outcome)
{
    char *shown = text_escaped(name);
    bool ok = (printf("%s%s%s\n", time ? time : "", time ? "\t" : "", shown) >= 0 &&
               fflush(stdout) == 0) ||
              outcome_errno(outcome, "cannot write to standard output");
    free(shown);
    return ok;
}
