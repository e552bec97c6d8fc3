#include "config.h"

#include "loop/judge.h"

#include <inttypes.h>

#include "util/message.h"

/* After this many in a row, the handler is taken to rewrite its own file. */
#define MOST_DISCARDED 3

static size_t count_removed(const struct batch *batch, bool if_unclear)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        enum presence presence = payload_presence(batch->entries[i].payload, OUTCOME_IGNORED);
        count += presence_is_removed(presence) || (presence == PRESENCE_UNCLEAR && if_unclear);
    }
    return count;
}

bool judge_any_removed(const struct batch *batch)
{
    return count_removed(batch, true) > 0;
}

void judge_handler_files(struct run *run, struct batch *batch)
{
    struct outcome *outcome = &batch->result.outcome;
    if (deploy_awaits_writer(&run->deploy, outcome)) {
        outcome->kind = OUTCOME_NOT_DELIVERED;
        return;
    }
    const char *path =
        deploy_changed_file(&run->deploy, batch->deploy_writes, outcome->kind != OUTCOME_OK);
    /* Payloads that the handler has removed cannot be delivered again. */
    bool is_discarded =
        path && outcome->kind != OUTCOME_STOPPED && count_removed(batch, false) < batch->count;
    batch->discarded_attempts = is_discarded ? batch->discarded_attempts + 1 : 0;
    if (batch->discarded_attempts == MOST_DISCARDED) {
        message_warn("%s changes during every attempt, so the handler seems to rewrite it; from "
                     "now on its results count all the same",
                     path);
        deploy_end(&run->deploy);
    } else if (is_discarded) {
        message_warn("%s: %s changed while it ran, so that attempt does not count",
                     batch_label(batch).text, path);
        outcome_fail(outcome, OUTCOME_NOT_DELIVERED, "%s changed while it ran", path);
    }
}

/* A handler that was written for one payload would succeed, and lose the rest of its batch. */
static bool check_batch_was_read(const struct batch *batch, struct outcome *outcome)
{
    const struct payload *last = batch->entries[batch->count - 1].payload;
    struct stat now;
    return batch->result.opened_last ||
           presence_is_removed(payload_presence(last, OUTCOME_IGNORED)) ||
           (fstat(last->fd, &now) == 0 && now.st_nlink != last->file_status.st_nlink) ||
           outcome_fail(outcome, OUTCOME_BAD_HANDLER,
                        "the handler succeeded without opening the batch's last payload or "
                        "HM_BATCH_PATH, so nothing is committed. It must take every path that it "
                        "is given. If it does, in a way that filesystem events do not show, add "
                        "--poll to turn this check off");
}

static enum presence worst_presence(const struct run *run, struct batch *batch)
{
    struct outcome *outcome = &batch->result.outcome;
    struct outcome finding;
    enum presence worst = PRESENCE_INTACT;
    for (size_t i = 0; i < batch->count; i++) {
        enum presence presence = payload_presence(batch->entries[i].payload, &finding);
        if (presence_is_removed(presence)) {
            outcome_append(outcome, ", and %s is no longer in its place",
                           batch->count > 1 ? batch->entries[i].name : "the payload");
            return presence;
        }
        if (presence == PRESENCE_UNCLEAR && worst != PRESENCE_UNCLEAR)
            outcome_append(outcome, "; and %s", finding.reason);
        /* Nothing is removed under --keep, so a rewrite can lose nothing. */
        if (presence == PRESENCE_UNCLEAR ||
            (presence == PRESENCE_REWRITTEN && worst == PRESENCE_INTACT && !run->settings->keep))
            worst = presence;
    }
    return worst;
}

static void classify_failure(const struct run *run, struct handler_result *result)
{
    struct outcome *outcome = &result->outcome;
    if (outcome->kind != OUTCOME_TEMPFAIL &&
        policy_is_tempfail(result->exit.status, run->settings)) {
        outcome->kind = OUTCOME_TEMPFAIL;
        outcome_append(outcome, " (temporary failure)");
    }
    if (outcome_traits(outcome->kind)->next == NEXT_RETRY)
        output_explain_failure(&run->output, &run->handler_setup, result);
}

enum presence judge_result(struct run *run, struct batch *batch)
{
    struct outcome *outcome = &batch->result.outcome;
    if (outcome->kind == OUTCOME_OK) {
        if (batch->was_sent)
            (void)check_batch_was_read(batch, outcome);
        return PRESENCE_INTACT;
    }
    /* All that we write for a handler lies in DIR, where the trash may be what is in the way. */
    if (outcome_lacks_space(outcome) && !batch->has_asked_for_room && !judge_any_removed(batch) &&
        trash_ask_for_room(&run->trash)) {
        batch->has_asked_for_room = true;
        outcome->kind = OUTCOME_NOT_DELIVERED;
    }
    enum next_step next = outcome_traits(outcome->kind)->next;
    if (next != NEXT_RETRY && next != NEXT_GIVE_UP)
        return PRESENCE_UNCLEAR;
    classify_failure(run, &batch->result);
    /* Once DIR has gone, that is the failure, whatever the handler made of it. */
    return spool_check(run->spool, outcome) ? worst_presence(run, batch) : PRESENCE_UNCLEAR;
}

struct attempt judge_describe(const struct run *run, const struct batch *batch,
                              enum presence presence)
{
    return (struct attempt){.kind = batch->result.outcome.kind,
                            .presence = presence,
                            .number = batch->attempt,
                            .earlier_tempfails = batch->tempfails,
                            .dead_letters_in_a_row = run->state.history.dead_letters_in_a_row,
                            .has_several = batch->count > 1,
                            .is_half = batch->is_half,
                            .is_blameless = batch->result.is_blameless,
                            .was_rewritten = batch->entries->was_rewritten,
                            .stopping = run->stopping,
                            .ended_before_stop = batch->ended_before_stop};
}

static const char *find_next_step(const struct batch *batch)
{
    if (batch->result.outcome.kind != OUTCOME_FAILED)
        return NULL;
    return batch->count > 1 && batch->result.timed_out
               ? "Lower --batch or raise --timeout, and run again"
               : NULL;
}

void judge_explain_halt(struct run *run, struct batch *batch, enum decision decision,
                        struct attempt *attempt)
{
    struct outcome *outcome = &batch->result.outcome;
    const char *next_step = find_next_step(batch);
    attempt->is_blameless |= next_step || decision == DECIDE_HALT_AT_LIMIT;
    if (run->halt.kind == OUTCOME_OK) {
        run->halt.next_step = next_step;
        run->halt.is_at_limit = decision == DECIDE_HALT_AT_LIMIT;
    }
    if (decision == DECIDE_HALT_AT_LIMIT) {
        outcome_append(
            outcome, "; not dead-lettered, as %" PRId64 " in a row have been (--dead-letter-limit)",
            run->state.history.dead_letters_in_a_row);
    } else if (outcome->kind == OUTCOME_OK) {
        outcome_fail(
            outcome, OUTCOME_BYPRODUCT,
            "the size or modification time of %s changed again while its handler ran. Either the "
            "handler writes to it, or the filesystem moves its times, as some do during an upload",
            batch->entries->payload->path);
        attempt->kind = outcome->kind;
        attempt->is_blameless = true;
    }
}
