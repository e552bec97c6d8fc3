#include "config.h"

#include "loop/admit.h"

#include <string.h>

#include "payload/name.h"
#include "util/text.h"

/* How long a slice of work may keep the loop from signals and handlers. */
#define SLICE (MILLISECOND / 2)

/* More requests than this, made ahead, would cost more in memory than they save in time. */
#define MOST_REQUESTS_AHEAD 2000

/* How many entries are verified before the first comparison. */
#define FIRST_TO_COMPARE 4

enum step {
    STEP_MORE,
    STEP_LATER,
    STEP_COMPARE, /* compare what is verified so far, before any more is added */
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
    bool may_enter =
        name && run->admitted < run->settings->count && !window_has_id(&run->window, name);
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

static enum skip_reason find_skip_reason(const struct run *run, const char *name)
{
    if (queue_contains(&run->handled.names, name))
        return SKIP_IF_REMEMBERED;
    return run->settings->skip_archived && dest_has_name(&run->archive, name) ? SKIP_IF_ARCHIVED
                                                                              : SKIP_NEVER;
}

/* Returns true if the limit on descriptors leaves room for one more payload. */
static bool has_room(const struct run *run)
{
    return payload_descriptors() + 2 <= run->descriptor_room;
}

/*
 * --keep removes nothing, so older files are safe to deliver. It must only avoid delivering what
 * its own handler has made.
 */
static void check_byproduct(const struct run *run, const struct payload *payload,
                            struct outcome *outcome)
{
    bool keeps = run->settings->keep;
    if (keeps && clock_from_timespec(payload->entry_status.st_ctim) < run->began)
        return;
    history_check_byproduct(&run->state.history, payload, outcome);
    if (keeps && outcome->kind == OUTCOME_OK &&
        history_extends_any(&run->arrivals.popped, payload->name))
        payload_report_byproduct(payload->home, payload->name, outcome);
}

/* An entry that cannot share a handler with those before it ends the batch, and is opened again. */
static enum step add_payload(struct run *run, struct batch *batch, struct payload *payload)
{
    struct outcome *outcome = &batch->result.outcome;
    bool is_new = batch->verified == batch->count;
    if (is_new && outcome->kind == OUTCOME_GONE) {
        run_forget_entry(run, payload->name);
        arrivals_pop(&run->arrivals);
        payload_close(payload);
        outcome_clear(outcome);
        return STEP_MORE;
    }
    bool may_share = outcome->kind == OUTCOME_OK &&
                     command_fits(run->handler_setup.command, payload->path, &batch->argument_size);
    if (!may_share && batch->verified > 0) {
        payload_close(payload);
        outcome_clear(outcome);
        return STEP_COMPLETE;
    }
    if (is_new) {
        window_admit(&run->window, batch, payload->name);
        arrivals_pop(&run->arrivals);
        run->admitted++;
    }
    batch->entries[batch->verified++].payload = payload;
    return may_share ? STEP_MORE : STEP_COMPLETE;
}

static enum step verify_next(struct run *run, struct batch *batch)
{
    const char *name = name_to_verify(run, batch);
    if (!name)
        return STEP_COMPLETE;
    enum skip_reason skip_reason = find_skip_reason(run, name);
    if (batch->verified > 0 && skip_reason != batch->skip_reason)
        return STEP_COMPLETE;
    batch->skip_reason = skip_reason;
    /*
     * The batch will be cut where a comparison first differs, and the rest verified again. Going by
     * doubling steps keeps that waste in proportion to the part before the cut.
     */
    if (skip_reason != SKIP_NEVER && batch->verified >= FIRST_TO_COMPARE + 2 * batch->compared)
        return STEP_COMPARE;

    if (batch->verified > 0 && !has_room(run) && !prefetch_holds(&run->prefetch, name))
        return STEP_COMPLETE;

    struct payload *payload = prefetch_at_turn(&run->prefetch, name, &batch->result.outcome);
    if (!payload) {
        waitset_hurry(&run->waitset);
        return STEP_LATER;
    }
    check_byproduct(run, payload, &batch->result.outcome);
    if (batch->result.outcome.kind == OUTCOME_OK && !run->settings->keep && !run->settings->no_sync)
        (void)payload_start_writing(payload, &batch->result.outcome);
    return add_payload(run, batch, payload);
}

static bool can_skip(const struct batch *batch, struct payload *payload, bool *holds,
                     struct outcome *outcome)
{
    const struct run *run = batch->run;
    return batch->skip_reason == SKIP_IF_REMEMBERED
               ? handled_matches(run->spool, payload, holds, outcome)
               : transfer_find_repeat(&run->archive, payload, holds, outcome);
}

/*
 * On the mover thread. Goes on from `compared` for as long as entries give the first one's result.
 */
static void compare(struct batch *batch)
{
    bool result;
    if (batch->compared == 0) {
        batch->compared = 1;
        if (!can_skip(batch, batch->entries->payload, &batch->can_skip, &batch->result.outcome))
            return;
    }
    /* If a later entry fails here, it does so again when it is the first of its batch. */
    while (batch->compared < batch->verified &&
           can_skip(batch, batch->entries[batch->compared].payload, &result, OUTCOME_IGNORED) &&
           result == batch->can_skip)
        batch->compared++;
}

static void cut_after(struct run *run, struct batch *batch, size_t count)
{
    batch_drop_payloads(batch, count);
    if (count < batch->count)
        window_split(&run->window, batch, count);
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
static void complete(struct run *run, struct batch *batch, size_t count)
{
    struct outcome *outcome = &batch->result.outcome;
    cut_after(run, batch, count);
    batch->started = clock_now();
    bool needs_handler = outcome->kind == OUTCOME_OK &&
                         check_committable(run, batch->entries->payload, outcome) &&
                         batch->skip_reason == SKIP_NEVER;
    batch_set_state(batch, needs_handler ? BATCH_READY : BATCH_ANSWERED);
    if (!needs_handler)
        waitset_hurry(&run->waitset);
}

static bool verify_slice(struct run *run, struct batch *batch)
{
    nanos end = clock_now() + SLICE;
    enum step step = verify_next(run, batch);
    /* A full batch is complete at no further cost, and must not wait for another pass. */
    while (step == STEP_MORE && (batch->verified == run->batch_size || clock_now() < end))
        step = verify_next(run, batch);
    if (step == STEP_MORE)
        waitset_hurry(&run->waitset);
    if (batch->count == 0) {
        window_remove(&run->window, batch, 0);
        return false;
    }
    batch->is_complete = step == STEP_COMPLETE;
    bool must_compare =
        batch->skip_reason != SKIP_NEVER && batch->result.outcome.kind == OUTCOME_OK;
    if (step == STEP_COMPARE || (batch->is_complete && must_compare))
        run_offload(run, batch, BATCH_COMPARING, compare);
    else if (batch->is_complete)
        complete(run, batch, batch->verified);
    return true;
}

static void collect_comparison(struct run *run, struct batch *batch)
{
    struct outcome *outcome = &batch->result.outcome;
    if (outcome->kind == OUTCOME_OK && !batch->is_complete && batch->compared == batch->verified) {
        batch_set_state(batch, BATCH_VERIFYING);
        waitset_hurry(&run->waitset);
        return;
    }
    if (!batch->can_skip)
        batch->skip_reason = SKIP_NEVER;
    complete(run, batch, batch->compared);
}

bool admit_advance(struct run *run, struct batch *batch)
{
    if (batch->state == BATCH_VERIFYING)
        return verify_slice(run, batch);
    if (batch->state == BATCH_COMPARING && !batch->is_on_thread)
        collect_comparison(run, batch);
    return true;
}

static void open_ahead(struct run *run, nanos end)
{
    const char *next = admit_next_name(run);
    int64_t allowed = run->settings->count - run->admitted;
    while (next && run->prefetch.count < run->batch_size &&
           (int64_t)run->prefetch.count < allowed) {
        const char *name =
            queue_after(&run->arrivals.waiting, prefetch_last_ready(&run->prefetch, next));
        if (!name || window_has_id(&run->window, name))
            return;
        if (!has_room(run) && !prefetch_holds(&run->prefetch, name))
            return;
        if (clock_now() >= end) {
            waitset_hurry(&run->waitset);
            return;
        }
        struct payload *payload = prefetch_ahead(&run->prefetch, name, &run->waitset);
        if (!payload)
            return;
        if (run->handler_setup.command->mode != COMMAND_PER_PAYLOAD &&
            run->prefetch.count <= MOST_REQUESTS_AHEAD)
            delivery_prepare(payload);
    }
}

void admit_look_ahead(struct run *run)
{
    nanos end = clock_now() + SLICE;
    /* While the mover commits a lone batch, the next one's last check costs no time. */
    if (run->batch_size > 1 && run->window.length == 1 &&
        run->window.first->state == BATCH_COMMITTING) {
        while (prefetch_recheck(&run->prefetch)) {
            if (clock_now() >= end) {
                waitset_hurry(&run->waitset);
                return;
            }
        }
    }
    open_ahead(run, end);
}
