#include "config.h"

#include "loop/committing.h"

#include "util/memory.h"
#include "util/message.h"

/* On the mover thread, after a commit has failed. */
static void remember_successes(struct batch *batch)
{
    struct commit *commit = &batch->commit;
    struct run *run = batch->run;
    struct outcome outcome;
    /* The record must not outlast the handler's work in a power cut. */
    bool is_flushed = run->settings->no_sync || flush_all(&run->trash.flush, &outcome);
    for (size_t i = commit->done; i < commit->count; i++) {
        if (!is_flushed || !handled_remember(run->spool, commit->items[i].payload, &outcome)) {
            outcome_append(
                &commit->outcome,
                "; the handler will run again for %s, since its success cannot be recorded: %s",
                commit->items[i].payload->name, outcome.reason);
            return;
        }
    }
    outcome_append(&commit->outcome,
                   "; the handler has succeeded, and will not be run again for this entry");
}

/* The handler's leftovers must be safe before its entries go, since it will not make them again. */
static bool must_keep_leftovers(const struct batch *batch)
{
    return batch->was_sent && !batch->commit.letter && batch_leftovers(batch);
}

static void commit_slowly(struct batch *batch)
{
    struct commit *commit = &batch->commit;
    if (must_keep_leftovers(batch) &&
        !workdir_keep_leftovers(batch->copies.workdir, &commit->outcome))
        return;
    outcome_clear(&commit->outcome);
    bool is_success = batch->was_sent && !commit->letter && !commit->keep;
    if (is_success && commit->sync && !flush_all(&batch->run->trash.flush, &commit->outcome)) {
        batch->run->has_reported_flush = true;
        return;
    }
    commit_run(commit);
    bool has_failed =
        commit->outcome.kind == OUTCOME_SYSTEM || commit->outcome.kind == OUTCOME_STOPPED;
    if (has_failed && is_success && commit->done < commit->count)
        remember_successes(batch);
}

static struct route choose_route(struct run *run, const struct batch *batch, bool is_letter)
{
    struct route route = {.source = run->spool, .trash = &run->trash};
    route.kind = run->settings->no_trash ? RECORD_DOOMED : RECORD_TRASHED;
    if (is_letter || run->archive.path)
        route.kind = is_letter ? RECORD_WASTE : RECORD_SPARE;
    route.is_handled = !is_letter && batch->skip_reason != SKIP_IF_ARCHIVED;
    return route;
}

void committing_start(struct run *run, struct batch *batch, const struct dead_letter *letter)
{
    ASSERT(letter ||
           (batch->result.outcome.kind == OUTCOME_OK && batch->trouble.kind == OUTCOME_OK));
    ASSERT(letter || batch->was_sent || batch->skip_reason != SKIP_NEVER);
    const struct dest *archive = run->archive.path ? &run->archive : NULL;
    batch->commit = (struct commit){.route = choose_route(run, batch, letter != NULL),
                                    .dest = letter ? &run->dead_letters : archive,
                                    .letter = letter,
                                    .lock_wait = &run->lock_wait,
                                    .sync = run->settings->sync || letter,
                                    .keep = run->settings->keep,
                                    .is_skip = !letter && batch->skip_reason == SKIP_IF_ARCHIVED,
                                    .items = memory_zeroed(batch->count, sizeof(struct departure)),
                                    .count = batch->count};
    /* A skipped entry equals its earlier version, and a damaged one is no version at all. */
    bool outdates_earlier = batch->commit.route.is_handled || batch->was_sent;
    for (size_t i = 0; i < batch->count; i++) {
        struct departure *item = &batch->commit.items[i];
        item->payload = batch->entries[i].payload;
        item->is_repeat = outdates_earlier && !batch->entries[i].is_new;
    }
    /* A handler that has taken its payload away leaves no record. */
    if (batch->was_sent && !letter)
        trash_owe_flush(&run->trash);
    batch_set_state(batch, BATCH_COMMITTING);
    if (must_keep_leftovers(batch) || !commit_try_quickly(&batch->commit))
        run_offload(run, batch, commit_slowly);
}

static const char *fate_of(const struct batch *batch, const struct departure *item)
{
    const struct commit *commit = &batch->commit;
    if (commit->letter || commit->keep)
        return commit->keep ? "kept" : "dead-lettered";
    if (item->presence == PRESENCE_GONE)
        return "taken";
    if (!commit->dest)
        return "deleted";
    return batch->skip_reason == SKIP_IF_ARCHIVED ? "skipped" : "archived";
}

void committing_report(struct run *run, struct batch *batch, size_t index)
{
    const struct commit *commit = &batch->commit;
    const struct departure *item = &commit->items[index];
    if (commit->letter && item->presence != PRESENCE_GONE) {
        message_error("%s: moved to the dead letters in %s", item->payload->name,
                      commit->dest->path);
        run->is_incomplete = true;
    } else if (commit->dest && item->presence == PRESENCE_GONE) {
        message_warn("%s: the entry was moved or removed, so the archive gets nothing",
                     item->payload->name);
    }
    run_log_entry(run, batch, index, fate_of(batch, item));
    if (!commit->letter && index + 1 == commit->done)
        state_note_success(&run->state, item->payload->id);
}
