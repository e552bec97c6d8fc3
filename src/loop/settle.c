#include "config.h"

#include "loop/settle.h"

#include <inttypes.h>
#include <string.h>

#include "loop/policy.h"
#include "util/message.h"
#include "util/units.h"

static void log_fate(const struct run *run, const struct slot *slot, const char *fate)
{
    if (run->options->verbose)
        message_note("%s %s %" PRId64 " bytes %s %.3fs", clock_format(clock_wall()).text,
                     slot->payload->id, (int64_t)slot->payload->file_status.st_size, fate,
                     (double)(clock_now() - slot->started) / (double)SECOND);
}

static void halt(struct run *run, struct slot *slot)
{
    log_fate(run, slot, "failed");
    run_halt(run, slot->name, &slot->outcome);
    slot_release(slot, false);
}

static void forget_failure(struct run *run, const char *name)
{
    struct outcome outcome;
    if (strcmp(run->state.failure.name, name) != 0)
        return;
    run->state.failure.name[0] = '\0';
    if (!state_save_failure(&run->state, &outcome))
        run_halt(run, NULL, &outcome);
}

static void conclude(struct run *run, struct slot *slot)
{
    log_fate(run, slot, slot->fate);
    if (run->halt.kind == OUTCOME_OK)
        forget_failure(run, slot->name);
    run->done++;
    slot_release(slot, true);
    /* --once ends on a listing that shows nothing, taken after the last handler. */
    if (run->options->once && run_busy_slots(run) == 0)
        arrivals_look_again(&run->arrivals);
}

static void redeliver(struct run *run, struct slot *slot);

static void after_moving(struct run *run, struct slot *slot)
{
    if (slot->commit.outcome.kind != OUTCOME_OK) {
        slot->outcome = slot->commit.outcome;
        halt(run, slot);
        return;
    }
    if (slot->commit.done == 0) {
        redeliver(run, slot);
        return;
    }
    if (slot->commit.letter) {
        message_error("%s: moved to the dead letters in %s", slot->name, run->dead_letters.path);
        run->made_dead_letters = true;
    }
    conclude(run, slot);
}

static void move_slowly(struct slot *slot)
{
    commit_run(&slot->commit);
}

static void start_commit(struct run *run, struct slot *slot, const struct dest *dest,
                         const char *fate)
{
    slot->item = (struct commit_item){.payload = slot->payload};
    slot->letter = (struct dead_letter){.reason = slot->outcome.reason};
    slot->commit = (struct commit){.trash = &run->trash,
                                   .dest = dest,
                                   .letter = dest == &run->dead_letters ? &slot->letter : NULL,
                                   .sync = run->options->sync,
                                   .items = &slot->item,
                                   .count = 1};
    slot->fate = fate;
    if (commit_try_quickly(&slot->commit))
        after_moving(run, slot);
    else
        slot_offload(slot, SLOT_MOVING, move_slowly);
}

static void commit(struct run *run, struct slot *slot, enum presence presence)
{
    if (run->options->keep) {
        slot->fate = "kept";
        conclude(run, slot);
    } else if (presence != PRESENCE_INTACT) {
        if (run->archive.path)
            message_warn(
                "%s: the handler moved or removed the payload, so the archive gets nothing",
                slot->name);
        start_commit(run, slot, NULL, "taken");
    } else if (run->archive.path) {
        start_commit(run, slot, &run->archive, slot->is_repeat ? "skipped" : "archived");
    } else {
        start_commit(run, slot, NULL, "deleted");
    }
}

static void dead_letter(struct run *run, struct slot *slot)
{
    message_error("%s: %s", slot->name, slot->outcome.reason);
    /* Counted first: a kill in between then errs towards halting. */
    run->state.history.dead_letters_in_a_row++;
    if (state_save_history(&run->state, &slot->outcome) &&
        spool_check_removable(run->spool, slot->payload, &slot->outcome))
        start_commit(run, slot, &run->dead_letters, "dead-lettered");
    else
        halt(run, slot);
}

static void retry(struct run *run, struct slot *slot)
{
    nanos delay = policy_retry_delay(slot->attempt, run->options);
    log_fate(run, slot, "failed");
    message_warn("%s: %s; attempt %" PRId64 " failed, trying again in %s", slot->name,
                 slot->outcome.reason, slot->attempt, units_duration(delay).text);
    run_record_failure(run, slot->name, &slot->outcome);
    slot->attempt++;
    slot_wait(slot, delay);
}

static void redeliver(struct run *run, struct slot *slot)
{
    log_fate(run, slot, "changed");
    message_warn("%s: the payload changed while its handler ran; it stays, to be delivered again",
                 slot->name);
    slot->was_rewritten = true;
    slot_wait(slot, 0);
}

/* Looks at what the attempt left of the entry, and adds to the outcome what that shows. */
static enum presence inspect(struct run *run, struct slot *slot)
{
    struct outcome *outcome = &slot->outcome;
    struct outcome finding;
    if (outcome->kind == OUTCOME_GONE || outcome->kind == OUTCOME_STOPPED)
        return PRESENCE_UNCLEAR;
    /* Once DIR has gone, that is the failure, whatever the handler made of it. */
    if (outcome->kind != OUTCOME_OK && !spool_check(run->spool, outcome))
        return PRESENCE_UNCLEAR;

    enum presence presence = payload_presence(slot->payload, &finding);
    if (presence == PRESENCE_UNCLEAR && outcome->kind == OUTCOME_OK)
        *outcome = finding;
    else if (presence == PRESENCE_UNCLEAR)
        outcome_append(outcome, "; and %s", finding.reason);
    else if (outcome->kind != OUTCOME_OK &&
             (presence == PRESENCE_GONE || presence == PRESENCE_HOLLOW))
        outcome_append(outcome, ", and the payload is no longer in its place");
    /* Nothing is removed under --keep, so a rewrite can lose nothing. */
    return presence == PRESENCE_REWRITTEN && run->options->keep ? PRESENCE_INTACT : presence;
}

static void explain_halt(const struct run *run, struct slot *slot, enum decision decision)
{
    if (decision == DECIDE_HALT_AT_LIMIT)
        outcome_append(&slot->outcome,
                       "; not dead-lettered, as %" PRId64
                       " in a row have been (--dead-letter-limit)",
                       run->state.history.dead_letters_in_a_row);
    else if (slot->outcome.kind == OUTCOME_OK)
        outcome_fail(
            &slot->outcome, OUTCOME_BYPRODUCT,
            "the payload changed again while its handler ran, which makes it a by-product");
}

void settle(struct run *run, struct slot *slot)
{
    enum presence presence = inspect(run, slot);
    struct attempt attempt = {.kind = slot->outcome.kind,
                              .presence = presence,
                              .number = slot->attempt,
                              .dead_letters_in_a_row = run->state.history.dead_letters_in_a_row,
                              .was_rewritten = slot->was_rewritten,
                              .stopping = run->stopping};
    enum decision decision = policy_decide(&attempt, run->options);
    switch (decision) {
    case DECIDE_COMMIT:
        commit(run, slot, presence);
        break;
    case DECIDE_PASS_OVER:
        run->taken--;
        slot_release(slot, true);
        break;
    case DECIDE_LEAVE:
        log_fate(run, slot, "stopped");
        message_warn("%s: %s; the entry is kept", slot->name, slot->outcome.reason);
        slot_release(slot, false);
        break;
    case DECIDE_REDELIVER:
        redeliver(run, slot);
        break;
    case DECIDE_RETRY:
        retry(run, slot);
        break;
    case DECIDE_DEAD_LETTER:
        dead_letter(run, slot);
        break;
    case DECIDE_HALT:
    case DECIDE_HALT_AT_LIMIT:
        explain_halt(run, slot, decision);
        halt(run, slot);
        break;
    }
}

static void pass_output_on(struct slot *slot)
{
    (void)capture_pass_on(&slot->handler.capture, &slot->outcome);
}

static void end_dead_letter_row(struct run *run)
{
    struct outcome outcome;
    if (run->state.history.dead_letters_in_a_row == 0)
        return;
    run->state.history.dead_letters_in_a_row = 0;
    if (!state_save_history(&run->state, &outcome))
        run_halt(run, NULL, &outcome);
}

static void after_answer(struct run *run, struct slot *slot, const struct outcome *answer)
{
    if (answer->kind != OUTCOME_OK) {
        slot->outcome = *answer;
        settle(run, slot);
        return;
    }
    end_dead_letter_row(run);
    if (capture_has_output(&slot->handler.capture))
        slot_offload(slot, SLOT_PASSING, pass_output_on);
    else
        settle(run, slot);
}

void settle_advance(struct run *run, struct slot *slot)
{
    if (slot_work_is_done(slot, SLOT_PASSING))
        settle(run, slot);
    else if (slot_work_is_done(slot, SLOT_MOVING))
        after_moving(run, slot);

    struct outcome outcome;
    enum handler_news news = handler_advance(&slot->handler, &outcome);
    if (news == HANDLER_SILENT)
        return;
    /* A living worker's record is usually overwritten within the pass, so it can wait. */
    if (child_exists(&slot->handler.child))
        slot->flight_stale = true;
    else
        slot_record_rest(slot);

    if (news == HANDLER_ANSWERED)
        after_answer(run, slot, &outcome);
    else if (outcome.kind != OUTCOME_OK && outcome.kind != OUTCOME_STOPPED)
        run_halt(run, NULL, &outcome);
}
