#include "config.h"

#include "loop/settle.h"

#include <inttypes.h>
#include <stdlib.h>

#include "commit/rounds.h"
#include "loop/committing.h"
#include "loop/copying.h"
#include "loop/judge.h"
#include "loop/policy.h"
#include "util/message.h"
#include "util/outcome.h"
#include "util/units.h"

static void log_batch(const struct run *run, const struct batch *batch, const char *fate)
{
    for (size_t i = 0; i < batch->verified; i++)
        run_log_entry(run, batch, i, fate);
}

/*
 * Takes the first `count` entries out of the window, and frees the batch if that is all of them.
 * `is_done` is false if they still await a successful handler.
 */
static void retire(struct run *run, struct batch *batch, size_t count, bool is_done)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = batch->entries[i].name;
        byproducts_note_end(&run->byproducts, name, &run->arrivals);
        if (is_done)
            run_forget_entry(run, name);
        else
            queue_add(&run->halt.unfinished, name);
        if (queue_remove(&run->listed_again, name) && is_done)
            arrivals_offer(&run->arrivals, name);
    }
    batch->follows_kept_entry |= !is_done;
    if (count == batch->count) {
        copying_release(run, batch, !is_done);
        batch_end_attempt(batch);
    }
    window_remove(&run->window, batch, count);
    /* --once ends on a listing that shows nothing, taken after the last handler. */
    if (run->settings->once && run->window.length == 0)
        arrivals_look_again(&run->arrivals);
}

static void wait_for_attempt(struct run *run, struct batch *batch, nanos delay)
{
    batch_put_back(batch);
    batch->retry_at = delay ? batch->since + delay : 0;
    batch->retry_time = clock_wall() + delay;
    batch->look_at = batch->since + run->settings->interval;
}

static void mention_leftovers(const struct batch *batch, struct outcome *outcome)
{
    if (batch_leftovers(batch))
        outcome_append(outcome, "; what the handler left beside its input lies in %s",
                       batch_leftovers(batch));
}

static void halt(struct run *run, struct batch *batch, struct outcome outcome, bool is_suspect)
{
    if (outcome.kind == OUTCOME_CHANGED)
        outcome_append(&outcome,
                       ", for the second time. Either the handler writes to it, or the filesystem "
                       "moves its modification time, as some do during an upload");
    mention_leftovers(batch, &outcome);
    log_batch(run, batch, "failed");
    run_halt_on(run, batch, &outcome, is_suspect);
    retire(run, batch, batch->count, false);
}

static void leave(struct run *run, struct batch *batch, struct outcome outcome)
{
    mention_leftovers(batch, &outcome);
    log_batch(run, batch, "stopped");
    message_warn("%s: %s; the entry is kept", batch_label(batch).text, outcome.reason);
    retire(run, batch, batch->count, false);
}

static void halt_at_limit(struct run *run, struct batch *batch, struct outcome outcome)
{
    outcome_append(&outcome,
                   "; not dead-lettered, because the last %" PRId64
                   " in a row became dead letters (see --dead-letter-limit)",
                   run->state.history.dead_letters_in_a_row);
    run->halt.is_at_limit |= run->status == STATUS_DONE;
    halt(run, batch, outcome, false);
}

static void retry(struct run *run, struct batch *batch, const struct outcome *outcome)
{
    const struct settings *settings = run->settings;
    nanos delay = policy_retry_delay(batch->attempt, settings);
    log_batch(run, batch, "failed");
    message_warn("%s: %s; attempt %" PRId64 " failed, trying again in %s", batch_label(batch).text,
                 outcome->reason, batch->attempt, units_duration(delay).text);
    if (outcome->kind == OUTCOME_FAILED && batch->attempt - batch->tempfails == 1 &&
        settings->retries == UNLIMITED && settings->dead_letter)
        message_warn(
            "under --retries forever, this entry never becomes a dead letter. To retry for ever "
            "only in an outage, use --tempfail-retries forever, and see --tempfail-status");
    run_record_retry(run, batch, outcome);
    batch->attempt++;
    batch->tempfails += outcome->kind == OUTCOME_TEMPFAIL;
    wait_for_attempt(run, batch, delay);
}

static void redeliver(struct run *run, struct batch *batch, const struct outcome *outcome)
{
    if (outcome->kind == OUTCOME_CHANGED) {
        run_log_entry(run, batch, 0, "changed");
        message_warn("%s: %s; the entry is kept, and will be delivered again", batch->entries->name,
                     outcome->reason);
        batch->entries->has_changed_before = true;
    }
    wait_for_attempt(run, batch, 0);
}

static void halve(struct run *run, struct batch *batch, const struct outcome *outcome)
{
    log_batch(run, batch, "failed");
    message_warn("%s: %s; trying each half", batch_label(batch).text, outcome->reason);
    wait_for_attempt(run, batch, 0);
    batch->is_half = true;
    batch->attempt = 1;
    batch->tempfails = 0;
    window_split(&run->window, batch, (batch->count + 1) / 2);
}

static void write_output(struct batch *batch)
{
    bool is_first = batch->trouble.kind == OUTCOME_OK;
    (void)output_pass_on(batch->result.output, batch->run->handler_setup.scratch.path,
                         is_first ? &batch->trouble : OUTCOME_IGNORED);
}

static void pass_output_on(struct run *run, struct batch *batch)
{
    batch_set_state(batch, BATCH_WRITING);
    run_offload(run, batch, write_output);
}

static void await_reader(struct run *run, struct batch *batch)
{
    if (batch->was_sent && run->output.is_pipe && !run->settings->keep)
        batch_set_state(batch, BATCH_AWAITING_READER);
    else
        committing_start(run, batch, NULL);
}

static bool save_dead_letter_count(struct run *run, int64_t count, struct outcome *outcome)
{
    int64_t *stored = &run->state.history.dead_letters_in_a_row;
    bool has_changed = *stored != count;
    *stored = count;
    return !has_changed || state_save_history(&run->state, outcome);
}

/* Takes back the count for a dead letter that was not made after all. */
static void uncount_dead_letter(struct run *run)
{
    struct outcome outcome;
    int64_t count = run->state.history.dead_letters_in_a_row;
    if (count > 0 && !save_dead_letter_count(run, count - 1, &outcome))
        run_halt(run, &outcome);
}

static void tell_of_edit(struct run *run, const struct batch *batch)
{
    const struct workdir *workdir = batch->copies.workdir;
    bool was_edited = batch->was_sent && workdir && workdir->traces.was_edited;
    if (!was_edited || !run->archive.path || run->has_told_of_edit)
        return;
    message_warn("%s: the handler edited its copy. Such an edit is discarded, and the archive gets "
                 "the original",
                 batch_label(batch).text);
    run->has_told_of_edit = true;
}

static void accept_success(struct run *run, struct batch *batch)
{
    struct outcome outcome;
    tell_of_edit(run, batch);
    if (batch->was_sent && !save_dead_letter_count(run, 0, &outcome))
        run_halt(run, &outcome);
    if (batch->result.output >= 0)
        pass_output_on(run, batch);
    else
        await_reader(run, batch);
}

/* Returns whether the batch is still in the window. */
static bool make_dead_letter(struct run *run, struct batch *batch, const struct outcome *cause)
{
    struct outcome outcome;
    message_error("%s: %s", batch->entries->name, cause->reason);
    /* It is counted before it moves, so that a kill in between cannot put the limit off. */
    if (!spool_check_removable(run->spool, batch->entries->payload, &outcome) ||
        !save_dead_letter_count(run, run->state.history.dead_letters_in_a_row + 1, &outcome)) {
        halt(run, batch, outcome, false);
        return false;
    }
    batch->letter = (struct dead_letter){
        .cause = *cause, .stderr_text = batch_stderr(batch), .origin = run->spool};
    committing_start(run, batch, &batch->letter);
    return true;
}

/* Acts on a verdict. Returns whether the batch is still in the window. */
static bool decide(struct run *run, struct batch *batch, const struct verdict *verdict)
{
    const struct outcome *outcome = &verdict->outcome;
    struct attempt attempt = {.kind = outcome->kind,
                              .presence = verdict->presence,
                              .number = batch->attempt,
                              .earlier_tempfails = batch->tempfails,
                              .dead_letters_in_a_row = run->state.history.dead_letters_in_a_row,
                              .has_several = batch->count > 1,
                              .is_half = batch->is_half,
                              .is_blameless = verdict->is_blameless,
                              .has_changed_before = batch->entries->has_changed_before,
                              .stopping = run->stopping,
                              .ended_before_stop = batch->ended_before_stop};
    switch (policy_decide(&attempt, run->settings)) {
    case DECIDE_COMMIT:
        accept_success(run, batch);
        return true;
    case DECIDE_REDELIVER:
        redeliver(run, batch, outcome);
        return true;
    case DECIDE_RETRY:
        retry(run, batch, outcome);
        return true;
    case DECIDE_HALVE:
        halve(run, batch, outcome);
        return true;
    case DECIDE_DEAD_LETTER:
        return make_dead_letter(run, batch, outcome);
    case DECIDE_PASS_OVER:
        run->admitted--;
        retire(run, batch, batch->count, true);
        return false;
    case DECIDE_LEAVE:
        leave(run, batch, *outcome);
        return false;
    case DECIDE_HALT_AT_LIMIT:
        halt_at_limit(run, batch, *outcome);
        return false;
    case DECIDE_HALT:
        halt(run, batch, *outcome, policy_is_suspect(&attempt));
        return false;
    }
    BUG("unknown decision");
}

/* Returns whether any of the batch is still in the window. */
static bool collect_commit(struct run *run, struct batch *batch)
{
    struct commit *commit = &batch->commit;
    if (commit->letter && (commit->done == 0 || commit->items->presence == PRESENCE_GONE))
        uncount_dead_letter(run);
    for (size_t i = 0; i < commit->done; i++) {
        committing_report(run, batch, i);
        batch_drop_payload(&batch->entries[i].payload);
    }
    free(commit->items);
    run->done += (int64_t)commit->done;
    if (commit->done == commit->count) {
        if (commit->outcome.kind != OUTCOME_OK)
            run_halt(run, &commit->outcome);
        retire(run, batch, batch->count, true);
        return false;
    }
    retire(run, batch, commit->done, true);
    return decide(run, batch, &(struct verdict){.outcome = commit->outcome});
}

static bool check_reader(struct run *run, struct batch *batch)
{
    struct outcome *outcome = &batch->trouble;
    enum output_state state = output_check(&run->output, &run->waitset, outcome);
    if (state == OUTPUT_SAFE) {
        committing_start(run, batch, NULL);
        return true;
    }
    if (state == OUTPUT_UNREAD && clock_now() >= run->give_up_at)
        outcome_fail(outcome, OUTCOME_STOPPED, "its output has not been read");
    return outcome->kind != OUTCOME_OK &&
           decide(run, batch, &(struct verdict){.outcome = *outcome});
}

/* A handler's files lie in DIR. Before it starts, only the archive can lack room. */
static bool could_use_trash_room(const struct run *run, const struct batch *batch,
                                 const struct outcome *outcome)
{
    if (!outcome_lacks_space(outcome) || batch->has_asked_for_room || judge_any_removed(batch))
        return false;
    return batch->was_sent || (run->archive.path && dest_shares_disk(&run->archive));
}

static bool judge_in_turn(struct run *run, struct batch *batch)
{
    if (run->is_ordered && batch != run->window.first)
        return false;
    struct verdict verdict = judge(run, batch);
    bool is_success = verdict.outcome.kind == OUTCOME_OK;
    if (could_use_trash_room(run, batch, &verdict.outcome) && rounds_ask_for_room(&run->trash)) {
        batch->has_asked_for_room = true;
        wait_for_attempt(run, batch, 0);
        return true;
    }
    /* A payload has gone, so no later attempt can make this output again. We pass it on first. */
    if (!is_success && batch->result.outcome.kind == OUTCOME_OK && batch->result.output >= 0 &&
        judge_any_removed(batch)) {
        run->stopping |= verdict.outcome.kind != OUTCOME_NOT_DELIVERED;
        batch->trouble = verdict.outcome;
        pass_output_on(run, batch);
        return true;
    }
    /* A batch that ran ahead of an entry that stays must stay too, unless it has lost a payload. */
    if (is_success && run->is_ordered && batch->follows_kept_entry && !judge_any_removed(batch)) {
        log_batch(run, batch, "stopped");
        retire(run, batch, batch->count, false);
        return false;
    }
    return decide(run, batch, &verdict);
}

/* Takes the batch one state further. Returns whether it has moved, and is still in the window. */
static bool step(struct run *run, struct batch *batch)
{
    if (batch->is_on_thread)
        return false;
    switch (batch->state) {
    case BATCH_RUNNING:
        if (!batch->result.is_final)
            return false;
        judge_ending(run, batch);
        run->awaits_exit = false;
        batch->ended_before_stop = !run->stopping;
        batch_set_state(batch, BATCH_CLEARING);
        copying_clear(run, batch);
        return true;
    case BATCH_CLEARING:
        batch_set_state(batch, BATCH_ANSWERED);
        return true;
    case BATCH_ANSWERED:
        return judge_in_turn(run, batch);
    case BATCH_WRITING:
        if (batch->trouble.kind != OUTCOME_OK)
            return decide(run, batch, &(struct verdict){.outcome = batch->trouble});
        await_reader(run, batch);
        return true;
    case BATCH_AWAITING_READER:
        return check_reader(run, batch);
    case BATCH_COMMITTING:
        return collect_commit(run, batch);
    case BATCH_WAITING:
    case BATCH_VERIFYING:
    case BATCH_COPYING:
    case BATCH_READY:
        if (run->stopping)
            retire(run, batch, batch->count, false);
        return false;
    }
    BUG("unknown state");
}

void settle(struct run *run)
{
    for (struct batch *next = run->window.first; next;) {
        struct batch *batch = next;
        next = batch->next;
        while (step(run, batch))
            continue;
    }
}

void settle_unstarted(struct run *run)
{
    for (struct batch *next = run->window.first; next;) {
        struct batch *batch = next;
        next = batch->next;
        if (!batch->is_on_thread && !batch_is_past_start(batch))
            retire(run, batch, batch->count, false);
    }
}
