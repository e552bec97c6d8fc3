#include "config.h"

#include "handler/handler.h"

#include <fcntl.h>

#include "fs/io.h"
#include "util/message.h"
#include "util/units.h"

#define FIRST_ANSWER_PATIENCE (10 * SECOND)

static void clear_deadlines(struct handler *handler)
{
    handler->timeout_at = handler->exit_by = handler->warn_at = NEVER;
}

static bool has_verdict(const struct handler *handler)
{
    return handler->verdict.kind != OUTCOME_OK;
}

void handler_init(struct handler *handler, struct handler_setup *setup, struct announcer announcer)
{
    *handler = (struct handler){.setup = setup};
    clear_deadlines(handler);
    child_init(&handler->child, setup->command, announcer);
    capture_init(&handler->capture);
    worker_init(&handler->worker);
}

void handler_free(struct handler *handler)
{
    worker_disconnect(&handler->worker);
    capture_discard(&handler->capture);
    child_free(&handler->child);
}

bool handler_is_ready(const struct handler *handler)
{
    return !handler->busy && (!child_exists(&handler->child) || worker_is_ready(&handler->worker));
}

static bool start_process(struct handler *handler, const struct delivery *delivery,
                          struct outcome *outcome)
{
    struct child_streams streams = {.input = delivery->payload->fd, .output = -1, .reply = -1};
    if (fcntl(streams.input, F_SETFL, 0) != 0)
        return outcome_errno(outcome, "cannot open %s", delivery->payload->path);
    const char *directory = handler->setup->capture_directory;
    if (directory && (streams.output = capture_start(&handler->capture, directory, outcome)) < 0)
        return false;
    bool ok = child_spawn(&handler->child, delivery, streams, outcome);
    fd_close(&streams.output);
    if (!ok)
        capture_discard(&handler->capture);
    return ok;
}

static bool start_worker(struct handler *handler, struct outcome *outcome)
{
    if (has_verdict(handler))
        message_warn("%s; starting a fresh worker", handler->verdict.reason);
    outcome_clear(&handler->verdict);

    struct child_streams streams = {.output = -1};
    bool ok = worker_connect(&handler->worker, &streams, outcome) &&
              child_spawn(&handler->child, NULL, streams, outcome);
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
    const struct announcer *announcer = &handler->child.announcer;
    if (!worker_can_take(delivery->payload, outcome))
        return false;
    if (!child_exists(&handler->child)) {
        if (!start_worker(handler, outcome))
            return false;
    } else if (!announcer->announce(announcer->context, &handler->child.session)) {
        return outcome_errno(outcome, "cannot write %s", announcer->path);
    }
    worker_ask(&handler->worker, delivery);
    return true;
}

bool handler_start(struct handler *handler, const struct delivery *delivery,
                   struct outcome *outcome)
{
    const struct handler_setup *setup = handler->setup;
    handler->busy = (setup->is_worker ? ask_worker : start_process)(handler, delivery, outcome);
    if (handler->busy && setup->timeout)
        handler->timeout_at = clock_now() + setup->timeout;
    return handler->busy;
}

/* Acts on the verdict that was just set. */
static void stop(struct handler *handler)
{
    clear_deadlines(handler);
    worker_close_input(&handler->worker);
    child_stop(&handler->child, handler->setup->kill_after);
}

static void await_exit(struct handler *handler)
{
    worker_close_input(&handler->worker);
    if (handler->exit_by == NEVER)
        handler->exit_by = clock_now() + handler->setup->kill_after;
}

/* Returns whether the worker has answered. */
static bool converse(struct handler *handler, struct outcome *outcome)
{
    if (!handler->setup->is_worker) {
        if (!capture_pull(&handler->capture, handler->child.reaped, &handler->verdict))
            stop(handler);
        return false;
    }
    if (has_verdict(handler))
        return false;
    enum worker_news news = worker_exchange(&handler->worker, handler->child.reaped, outcome);
    if (news == WORKER_HUNG_UP)
        await_exit(handler);
    if (news == WORKER_BROKEN) {
        handler->verdict = *outcome;
        stop(handler);
    }
    return news == WORKER_ANSWERED;
}

static void check_deadlines(struct handler *handler)
{
    struct handler_setup *setup = handler->setup;
    const char *label = setup->command->name;
    nanos now = clock_now();
    if (now >= handler->timeout_at) {
        outcome_fail(&handler->verdict, OUTCOME_FAILED, "%s timed out after %s", label,
                     units_duration(setup->timeout).text);
        stop(handler);
    } else if (now >= handler->exit_by) {
        outcome_fail(&handler->verdict, OUTCOME_FAILED, "%s was still running %s after %s", label,
                     units_duration(setup->kill_after).text,
                     handler->retiring ? "its input ended" : "it closed its input or descriptor 3");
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

static void judge_worker_exit(const struct handler *handler, struct outcome *outcome)
{
    if (outcome->kind == OUTCOME_OK && handler->busy)
        outcome_fail(outcome, OUTCOME_FAILED, "%s exited with status 0",
                     handler->setup->command->name);
    if (outcome->kind == OUTCOME_FAILED || outcome->kind == OUTCOME_TEMPFAIL)
        outcome_append(outcome, handler->busy ? " without answering" : " after its last answer");
}

static enum handler_news finish(struct handler *handler, struct outcome *outcome)
{
    child_finish(&handler->child, outcome);
    worker_disconnect(&handler->worker);
    clear_deadlines(handler);
    if (has_verdict(handler)) {
        *outcome = handler->verdict;
        outcome_clear(&handler->verdict);
    } else if (handler->setup->is_worker) {
        judge_worker_exit(handler, outcome);
        if (!handler->busy && !handler->retiring) {
            /* No payload is harmed. It counts against the run only if no fresh worker follows. */
            handler->verdict = *outcome;
            outcome_clear(outcome);
        }
    }
    bool was_busy = handler->busy;
    handler->busy = false;
    return was_busy ? HANDLER_ANSWERED : HANDLER_ENDED;
}

enum handler_news handler_advance(struct handler *handler, struct outcome *outcome)
{
    if (!child_exists(&handler->child)) {
        if (!handler->retiring || !has_verdict(handler))
            return HANDLER_SILENT;
        *outcome = handler->verdict;
        outcome_clear(&handler->verdict);
        return HANDLER_ENDED;
    }
    if (converse(handler, outcome)) {
        handler->busy = false;
        handler->timeout_at = handler->warn_at = NEVER;
        if (handler->child.reaped)
            worker_close_input(&handler->worker);
        return HANDLER_ANSWERED;
    }
    /* An exit outranks a deadline: we may have been suspended while both came. */
    if (!handler->child.reaped)
        check_deadlines(handler);
    return child_is_over(&handler->child) ? finish(handler, outcome) : HANDLER_SILENT;
}

void handler_watch(struct handler *handler, struct waitset *waitset)
{
    const struct child *child = &handler->child;
    bool exit_unreported = child_exists(child) ? child->reaped && child->stage == CHILD_RUNNING
                                               : handler->retiring && has_verdict(handler);
    if (exit_unreported)
        waitset_hurry(waitset);
    child_watch(child, waitset);
    capture_watch(&handler->capture, waitset);
    if (!has_verdict(handler))
        worker_watch(&handler->worker, waitset);
    waitset_until(waitset, handler->timeout_at);
    waitset_until(waitset, handler->exit_by);
    waitset_until(waitset, handler->warn_at);
}

void handler_abort(struct handler *handler)
{
    if (!child_exists(&handler->child))
        return;
    outcome_fail(&handler->verdict, OUTCOME_STOPPED, "%s was stopped",
                 handler->setup->command->name);
    stop(handler);
}

void handler_retire(struct handler *handler)
{
    handler->retiring = true;
    if (child_exists(&handler->child) && !has_verdict(handler))
        await_exit(handler);
}

bool handler_has_ended(const struct handler *handler)
{
    return !child_exists(&handler->child) && !has_verdict(handler);
}
