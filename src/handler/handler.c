#include "config.h"

#include "handler/handler.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "handler/input.h"
#include "util/fd.h"
#include "util/message.h"
#include "util/units.h"

#define FIRST_ANSWER_PATIENCE (10 * SECOND)

static bool is_worker(const struct handler *handler)
{
    return handler->setup->command->mode == COMMAND_WORKER;
}

static void clear_deadlines(struct handler *handler)
{
    handler->timeout_at = handler->exit_by = handler->warn_at = NEVER;
}

void handler_init(struct handler *handler, struct handler_setup *setup, struct record_slot slot)
{
    *handler = (struct handler){.setup = setup};
    clear_deadlines(handler);
    child_init(&handler->child, setup->command, slot);
    worker_init(&handler->worker);
    held_output_init(&handler->output);
    stderr_tail_init(&handler->stderr_tail);
}

void handler_free(struct handler *handler)
{
    (void)stderr_tail_pull(&handler->stderr_tail, true, OUTCOME_IGNORED);
    stderr_tail_free(&handler->stderr_tail);
    child_free(&handler->child);
}

bool handler_is_ready(const struct handler *handler)
{
    return handler->state == HANDLER_ABSENT ||
           (handler->state == HANDLER_IDLE && worker_is_ready(&handler->worker));
}

static bool spawn(struct handler *handler, const struct delivery *deliveries, size_t count,
                  struct child_streams streams, struct outcome *outcome)
{
    struct command *command = handler->setup->command;
    streams.errors = handler->stderr_tail.ends[PIPE_WRITE];
    command_fill(command, deliveries, is_worker(handler) ? 0 : count, handler->batch_path);
    bool ok = child_spawn(&handler->child, deliveries->payload->id, streams, outcome);
    command_unfill(command);
    return ok;
}

static bool start_process(struct handler *handler, const struct delivery *deliveries, size_t count,
                          int input, struct outcome *outcome)
{
    const struct handler_setup *setup = handler->setup;
    struct child_streams streams = {.input = input, .output = -1, .reply = -1};
    if (setup->holds_output &&
        (streams.output = held_output_start(&handler->output, &setup->scratch, outcome)) < 0)
        return false;
    bool ok = spawn(handler, deliveries, count, streams, outcome);
    fd_close(&streams.output);
    return ok;
}

static bool start_on_payload(struct handler *handler, const struct delivery *delivery,
                             struct outcome *outcome)
{
    int input = input_open(delivery, outcome);
    if (input < 0)
        return false;
    bool ok = start_process(handler, delivery, 1, input, outcome);
    fd_close(&input);
    return ok;
}

/* A folder's copy has its payload under two names, and the handler may open either. */
static void watch_payload(struct open_watch *watch, const struct delivery *delivery, bool *opened)
{
    open_watch_add(watch, delivery->path, opened);
    if (!delivery->is_copy || !delivery->payload->is_folder)
        return;
    char *other = delivery_beside(delivery->path, delivery->payload->file);
    open_watch_add(watch, other, opened);
    free(other);
}

static bool start_on_batch(struct handler *handler, const struct delivery *deliveries, size_t count,
                           struct outcome *outcome)
{
    struct handler_setup *setup = handler->setup;
    bool *opened = &handler->result->opened_last;
    handler->batch_path = delivery_write_list(&setup->scratch, deliveries, count, outcome);
    if (!handler->batch_path)
        return false;
    *opened = false;
    open_watch_add(&setup->open_watch, handler->batch_path, opened);
    watch_payload(&setup->open_watch, &deliveries[count - 1], opened);

    /* Reading it fails, so a handler that expects a payload there cannot succeed on nothing. */
    int input = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool ok = input >= 0 ? start_process(handler, deliveries, count, input, outcome)
                         : outcome_errno(outcome, "cannot open /dev/null");
    fd_close(&input);
    return ok;
}

static bool start_worker(struct handler *handler, const struct delivery *delivery,
                         struct outcome *outcome)
{
    if (handler->failure.kind != OUTCOME_OK)
        message_warn("%s; starting a fresh worker", handler->failure.reason);
    outcome_clear(&handler->failure);

    struct child_streams streams = {.output = -1};
    bool ok = worker_connect(&handler->worker, &streams, outcome) &&
              spawn(handler, delivery, 1, streams, outcome);
    fd_close(&streams.input);
    fd_close(&streams.reply);
    if (ok)
        handler->warn_at = clock_now() + FIRST_ANSWER_PATIENCE;
    else
        worker_disconnect(&handler->worker);
    return ok;
}

static bool ask_worker(struct handler *handler, const struct delivery *delivery,
                       struct outcome *outcome)
{
    if (!worker_can_take(delivery->path, outcome) ||
        !(handler->state == HANDLER_ABSENT
              ? start_worker(handler, delivery, outcome)
              : child_record(&handler->child, delivery->payload->id, outcome)))
        return false;
    worker_ask(&handler->worker, delivery);
    return true;
}

/* Completes the result. The caller has set its outcome. */
static void answer(struct handler *handler)
{
    struct handler_result *result = handler->result;
    struct stderr_tail *tail = &handler->stderr_tail;
    struct outcome reading;
    if (!stderr_tail_pull(tail, true, &reading))
        message_warn("%s", reading.reason);
    if (result->outcome.kind != OUTCOME_OK) {
        memcpy(result->stderr_bytes, tail->bytes, tail->length);
        result->stderr_length = tail->length;
    }
    open_watch_finish(&handler->setup->open_watch, &result->opened_last);
    delivery_remove_list(&handler->batch_path);
    result->output = held_output_finish(&handler->output);
    result->is_final = true;
    handler->result = NULL;
    handler->timeout_at = handler->warn_at = NEVER;
}

static bool hand_over(struct handler *handler, const struct delivery *deliveries, size_t count,
                      struct outcome *outcome)
{
    if (handler->setup->captures_stderr && !stderr_tail_start(&handler->stderr_tail, outcome))
        return false;
    if (handler->setup->command->mode == COMMAND_PER_BATCH)
        return start_on_batch(handler, deliveries, count, outcome);
    return (is_worker(handler) ? ask_worker : start_on_payload)(handler, deliveries, outcome);
}

void handler_start(struct handler *handler, const struct delivery *deliveries, size_t count,
                   struct handler_result *result)
{
    handler->result = result;
    result->opened_last = true;
    if (!hand_over(handler, deliveries, count, &result->outcome)) {
        answer(handler);
        return;
    }
    handler->state = HANDLER_BUSY;
    if (handler->setup->timeout)
        handler->timeout_at = clock_now() + handler->setup->timeout;
}

/* The caller has set `failure` to the reason. */
static void stop(struct handler *handler)
{
    handler->state = HANDLER_STOPPING;
    clear_deadlines(handler);
    worker_close_input(&handler->worker);
    child_stop(&handler->child, handler->setup->kill_after);
}

static void drain(struct handler *handler)
{
    if (handler->state != HANDLER_IDLE && handler->state != HANDLER_BUSY)
        return;
    handler->state = HANDLER_DRAINING;
    handler->exit_by = clock_now() + handler->setup->kill_after;
    worker_close_input(&handler->worker);
}

/* Returns whether the worker has answered. */
static bool exchange_with_worker(struct handler *handler)
{
    struct outcome said;
    enum worker_news news = worker_exchange(&handler->worker, handler->child.reaped, &said);
    if (news == WORKER_BROKEN) {
        handler->failure = said;
        stop(handler);
    } else if (news == WORKER_ANSWERED) {
        if (said.kind != OUTCOME_OK)
            handler->result->outcome = said;
        /* The protocol defines the answer "fail" as exit status 1. */
        handler->result->exit.status = said.kind == OUTCOME_FAILED;
        answer(handler);
        if (handler->state == HANDLER_BUSY)
            handler->state = HANDLER_IDLE;
    }
    if (news == WORKER_HUNG_UP || handler->child.reaped)
        drain(handler);
    return news == WORKER_ANSWERED;
}

static void check_deadlines(struct handler *handler, nanos now)
{
    struct handler_setup *setup = handler->setup;
    const char *name = setup->command->name;
    if (now >= handler->timeout_at) {
        outcome_fail(&handler->failure, OUTCOME_FAILED, "%s timed out after %s", name,
                     units_duration(setup->timeout).text);
        handler->result->timed_out = true;
        stop(handler);
    } else if (now >= handler->exit_by) {
        outcome_fail(&handler->failure, OUTCOME_FAILED, "%s was still running %s after %s", name,
                     units_duration(setup->kill_after).text,
                     handler->is_dismissed ? "its input ended"
                                           : "it closed its input or descriptor 3");
        stop(handler);
    } else if (now >= handler->warn_at) {
        handler->warn_at = NEVER;
        if (!setup->warned_of_flushing)
            message_warn("%s: no answer from the worker after 10s; is it flushing descriptor 3 "
                         "after each line?",
                         handler->worker.id);
        setup->warned_of_flushing = true;
    }
}

static bool is_own_failure(const struct outcome *ending)
{
    return outcome_traits(ending->kind)->next == NEXT_RETRY;
}

static void describe_worker_exit(const struct handler *handler, struct outcome *ending)
{
    if (ending->kind == OUTCOME_OK && handler->result)
        outcome_fail(ending, OUTCOME_FAILED, "%s exited with status 0",
                     handler->setup->command->name);
    if (is_own_failure(ending))
        outcome_append(ending, handler->result ? " without answering" : " after its last answer");
}

/*
 * A worker that has answered before, and never read this request, has ended between payloads. Then
 * the attempt does not count, and this returns true.
 */
static bool take_request_back(struct handler *handler, const struct outcome *ending)
{
    if (!handler->result || !handler->worker.left_unread ||
        (ending->kind != OUTCOME_OK && !is_own_failure(ending)))
        return false;
    handler->result->is_blameless = true;
    if (!handler->worker.has_answered)
        return false;
    outcome_fail(&handler->result->outcome, OUTCOME_NOT_DELIVERED,
                 "the worker did not read its request");
    answer(handler);
    return true;
}

/* If the last worker has failed, this fails with the same outcome. */
static bool check_last_worker(struct handler *handler, struct outcome *outcome)
{
    if (handler->failure.kind == OUTCOME_OK || handler->failure.kind == OUTCOME_STOPPED)
        return true;
    *outcome = handler->failure;
    outcome_clear(&handler->failure);
    return false;
}

/*
 * Collects a process that has ended. If a worker has failed between payloads, that stays in
 * `failure`, and halts the run only if no fresh worker follows.
 */
static bool finish(struct handler *handler, struct outcome *outcome)
{
    struct outcome *ending = &handler->failure;
    bool was_stopped = handler->state == HANDLER_STOPPING;
    struct child_exit exit = child_finish(&handler->child, was_stopped ? outcome : ending);
    bool is_replaceable = take_request_back(handler, ending) || !was_stopped;
    if (is_worker(handler) && !was_stopped)
        describe_worker_exit(handler, ending);
    if (handler->result) {
        if (ending->kind != OUTCOME_OK)
            handler->result->outcome = *ending;
        if (!was_stopped)
            handler->result->exit = exit;
        outcome_clear(ending);
        answer(handler);
    }
    handler->state = HANDLER_ABSENT;
    clear_deadlines(handler);
    worker_disconnect(&handler->worker);
    return child_record(&handler->child, "", outcome) &&
           ((is_replaceable && !handler->is_dismissed) || check_last_worker(handler, outcome));
}

bool handler_advance(struct handler *handler, nanos now, struct outcome *outcome)
{
    struct child *child = &handler->child;
    if (!stderr_tail_pull(&handler->stderr_tail, false, outcome))
        return false;
    if (handler->state == HANDLER_ABSENT)
        return true;
    if (!held_output_pull(&handler->output, child->reaped, &handler->failure))
        stop(handler);
    if (is_worker(handler) && handler->state != HANDLER_STOPPING && exchange_with_worker(handler))
        return child_record(child, "", outcome);
    /* An exit counts before a deadline, because we may have been suspended while both came. */
    if (!child->reaped)
        check_deadlines(handler, now);
    return !child_is_over(child) || finish(handler, outcome);
}

/* Returns true if the handler can be blocked, and its timeout run on, while we are suspended. */
static bool may_wait_for_us(const struct handler *handler)
{
    const struct handler_setup *setup = handler->setup;
    return handler->timeout_at != NEVER &&
           (setup->holds_output || setup->captures_stderr || handler->worker.request);
}

void handler_watch(struct handler *handler, struct waitset *waitset)
{
    stderr_tail_watch(&handler->stderr_tail, waitset);
    if (handler->state == HANDLER_ABSENT)
        return;
    child_watch(&handler->child, waitset);
    held_output_watch(&handler->output, waitset);
    if (handler->state != HANDLER_STOPPING)
        worker_watch(&handler->worker, waitset);
    if (may_wait_for_us(handler))
        waitset_until(waitset, clock_now() + HANDLER_TICK);
    waitset_until(waitset, handler->timeout_at);
    waitset_until(waitset, handler->exit_by);
    waitset_until(waitset, handler->warn_at);
}

void handler_extend_timeout(struct handler *handler, nanos pause)
{
    if (may_wait_for_us(handler))
        handler->timeout_at += pause;
}

void handler_abort(struct handler *handler)
{
    if (handler->state == HANDLER_ABSENT)
        return;
    outcome_fail(&handler->failure, OUTCOME_STOPPED, "%s was stopped",
                 handler->setup->command->name);
    stop(handler);
}

bool handler_dismiss(struct handler *handler, struct outcome *outcome)
{
    handler->is_dismissed = true;
    if (handler->state == HANDLER_IDLE)
        drain(handler);
    return handler->state != HANDLER_ABSENT || check_last_worker(handler, outcome);
}
