#include "config.h"

#include "loop/admit.h"

#include <string.h>

#include "loop/copying.h"

/* How long a slice of work may keep the loop from signals and handlers. */
#define SLICE (MILLISECOND / 2)

enum step {
    STEP_MORE,
    STEP_LATER,
    STEP_COMPLETE,
};

const char *admit_next_name(struct run *run)
{
    const char *name;
    /* A listing shows the entries that are under way too. */
    while ((name = arrivals_next(&run->arrivals)) && queue_contains(&run->window.names, name)) {
        queue_add(&run->listed_again, name);
        arrivals_pop(&run->arrivals);
    }
    /*
     * A name that starts with the id of an entry under way may be that handler's temporary file, so
     * it waits until the handler has ended.
     */
    bool may_enter = name && run->admitted < run->settings->count &&
                     !byproducts_is_built_on(name, &run->window.names);
    return may_enter ? name : NULL;
}

static const char *name_to_verify(struct run *run, const struct batch *batch)
{
    if (batch->verified < batch->count)
        return batch->entries[batch->verified].name;
    const char *name =
        batch->may_grow && batch->count < run->batch_size ? admit_next_name(run) : NULL;
    bool is_in_order =
        name && (batch->count == 0 || strcmp(batch->entries[batch->count - 1].name, name) < 0);
    return is_in_order ? name : NULL;
}

static enum skip_reason find_skip_reason(struct run *run, const char *name)
{
    if (queue_contains(&run->handled.names, name))
        return SKIP_IF_REMEMBERED;
    if (!run->settings->skip_archived || !dest_has_name(&run->archive, name))
        return SKIP_NEVER;
    return handled_look_up(&run->handled, name) ? SKIP_IF_REMEMBERED : SKIP_IF_ARCHIVED;
}

static void check_payload(const struct run *run, const struct payload *payload,
                          struct outcome *outcome)
{
    if (outcome->kind != OUTCOME_GONE)
        (void)byproducts_check(&run->byproducts, payload, outcome);
    if (outcome->kind == OUTCOME_OK && !run->settings->keep && !run->settings->no_sync)
        (void)payload_start_writing(payload, outcome);
}

/* On the mover thread. */
static void compare_candidate(struct batch *batch)
{
    const struct run *run = batch->run;
    bool is_same = false;
    (void)(batch->candidate_skip == SKIP_IF_REMEMBERED
               ? handled_matches(run->spool, batch->candidate, &is_same, &batch->trouble)
               : transfer_find_repeat(&run->archive, batch->candidate, &is_same, &batch->trouble));
    if (!is_same)
        batch->candidate_skip = SKIP_NEVER;
}

/* Returns true if the candidate is ready to join. */
static bool find_candidate(struct run *run, struct batch *batch, const char *name)
{
    batch->candidate = prefetch_at_turn(&run->prefetch, name, &run->waitset, &batch->trouble);
    if (!batch->candidate)
        return false;
    check_payload(run, batch->candidate, &batch->trouble);
    batch->candidate_skip =
        batch->trouble.kind == OUTCOME_OK ? find_skip_reason(run, name) : SKIP_NEVER;
    if (batch->candidate_skip == SKIP_NEVER)
        return true;
    run_offload(run, batch, compare_candidate);
    return false;
}

static void drop_candidate(struct batch *batch)
{
    batch_drop_payload(&batch->candidate);
    outcome_clear(&batch->trouble);
}

/* Counts the payload among the batch's arguments and copies, and returns true if it fits both. */
static bool fits(struct run *run, struct batch *batch, const struct payload *payload)
{
    size_t length = copying_path_length(run, payload);
    if (!command_fits(run->handler_setup.command, length, &batch->argument_size))
        return false;
    return batch->candidate_skip != SKIP_NEVER || copying_fits(run, batch, payload);
}

/* An entry that cannot share a handler with those before it ends the batch, and is opened again. */
static enum step add_candidate(struct run *run, struct batch *batch)
{
    struct payload *payload = batch->candidate;
    bool is_new = batch->verified == batch->count;
    if (is_new && batch->trouble.kind == OUTCOME_GONE) {
        run_forget_entry(run, payload->name);
        arrivals_pop(&run->arrivals);
        drop_candidate(batch);
        return STEP_MORE;
    }
    bool may_share = batch->trouble.kind == OUTCOME_OK && fits(run, batch, payload);
    if (batch->verified > 0 && (!may_share || batch->candidate_skip != batch->skip_reason)) {
        drop_candidate(batch);
        return STEP_COMPLETE;
    }
    if (is_new) {
        window_admit(&run->window, batch, payload->name);
        arrivals_pop(&run->arrivals);
        run->admitted++;
    }
    batch->skip_reason = batch->candidate_skip;
    batch->entries[batch->verified++].payload = payload;
    batch->candidate = NULL;
    return may_share ? STEP_MORE : STEP_COMPLETE;
}

static enum step verify_next(struct run *run, struct batch *batch)
{
    const char *name = name_to_verify(run, batch);
    /* A replay may have come first during the comparison. */
    if (batch->candidate && (!name || strcmp(name, batch->candidate->name) != 0))
        drop_candidate(batch);
    if (!name)
        return STEP_COMPLETE;
    if (batch->candidate || find_candidate(run, batch, name))
        return add_candidate(run, batch);
    return run->prefetch.awaits_writer && batch->verified > 0 ? STEP_COMPLETE : STEP_LATER;
}

static bool check_names(const struct run *run, const struct batch *batch, struct outcome *outcome)
{
    if (!run->settings->no_copy || !run->settings->copies_by_name)
        return true;
    for (size_t i = 0; i < batch->count; i++) {
        const struct payload *payload = batch->entries[i].payload;
        if (payload->is_folder && strcmp(payload->file, payload->public_name) != 0)
            return outcome_fail(
                outcome, OUTCOME_USAGE,
                "under --no-copy every folder's payload is called %s, so each would overwrite the "
                "last. Drop --no-copy, or write -c 'cp \"$1\" \"out/$HM_PAYLOAD_NAME\"'. If you do "
                "mean this command, put -- before COMMAND",
                payload->file);
    }
    return true;
}

/*
 * Fails before the handler runs if the commit is bound to fail. Only the first entry is checked,
 * since the others are usually alike.
 */
static bool check_committable(const struct run *run, const struct payload *payload,
                              struct outcome *outcome)
{
    return spool_check(run->spool, outcome) &&
           (run->settings->keep ||
            (spool_check_removable(run->spool, payload, outcome) &&
             (!run->archive.path || dest_check(&run->archive, payload, outcome))));
}

/* A batch that has failed, or needs no handler, goes to settle as if a handler had answered. */
static void complete(struct run *run, struct batch *batch)
{
    if (batch->verified < batch->count)
        window_split(&run->window, batch, batch->verified);
    batch->started = clock_now();
    bool needs_handler = batch->trouble.kind == OUTCOME_OK &&
                         check_committable(run, batch->entries->payload, &batch->trouble) &&
                         batch->skip_reason == SKIP_NEVER &&
                         check_names(run, batch, &batch->trouble);
    if (needs_handler) {
        batch_set_state(batch, run->settings->no_copy ? BATCH_READY : BATCH_COPYING);
        return;
    }
    batch_set_state(batch, BATCH_ANSWERED);
    waitset_hurry(&run->waitset);
}

bool admit_advance(struct run *run, struct batch *batch)
{
    if (batch->state != BATCH_VERIFYING || batch->is_on_thread)
        return true;
    nanos end = clock_now() + SLICE;
    enum step step = verify_next(run, batch);
    /* A full batch is complete at no further cost, and must not wait for another pass. */
    while (step == STEP_MORE && (batch->verified == run->batch_size || clock_now() < end))
        step = verify_next(run, batch);
    if (step == STEP_MORE)
        waitset_hurry(&run->waitset);
    if (batch->count == 0 && !batch->candidate) {
        window_remove(&run->window, batch, 0);
        return false;
    }
    if (step == STEP_COMPLETE)
        complete(run, batch);
    return true;
}

void admit_look_ahead(struct run *run)
{
    nanos end = clock_now() + SLICE;
    const char *next = admit_next_name(run);
    while (next && run->prefetch.count < run->ahead_size) {
        const char *name =
            queue_after(&run->arrivals.waiting, prefetch_last_ready(&run->prefetch, next));
        if (!name)
            break;
        if (!prefetch_ahead(&run->prefetch, name, &run->waitset))
            return;
        if (run->prefetch.count < run->ahead_size && clock_now() >= end) {
            waitset_hurry(&run->waitset);
            return;
        }
    }
    if (next)
        copying_start_ahead(run);
}
