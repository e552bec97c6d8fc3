#include "config.h"

#include "loop/consume.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commit/rounds.h"
#include "loop/copying.h"
#include "loop/dispatch.h"
#include "loop/settle.h"
#include "loop/takeover.h"
#include "report/progress.h"
#include "util/message.h"
#include "util/signals.h"

/* One keypress or one `kill` can reach us twice: directly, and passed on by sudo or timeout. */
#define SIGNAL_ECHO (200 * MILLISECOND)

/*
 * How long unwritten messages and unfreed trash may delay our end: after one signal, and after two.
 */
#define PATIENCE_WHEN_STOPPING (2 * SECOND)
#define PATIENCE_WHEN_ABORTING (200 * MILLISECOND)

#define CLOSING_PAUSE (20 * MILLISECOND)

/* A shorter wait for stdout's reader is part of the work. */
#define NOTICEABLE_WAIT (100 * MILLISECOND)

struct loop {
    struct run run;
    struct takeover takeover;
    struct progress progress;
    nanos last_pass;
    nanos resumed_at; /* the last SIGCONT */
    int signal;       /* that we will end by, or 0 */
    nanos signal_time;
    nanos explain_at; /* when to say what we wait for */
    bool aborting;
};

static void note_signal(void *context, struct signal_event event)
{
    struct loop *loop = context;
    if (event.number == SIGCONT)
        loop->resumed_at = event.time;
    if (event.number == 0 || event.number == SIGCHLD || event.number == SIGCONT || loop->aborting)
        return;
    if (event.number == SIGQUIT || (loop->signal && event.time - loop->signal_time > SIGNAL_ECHO)) {
        loop->signal = event.number;
        loop->aborting = true;
        loop->explain_at = NEVER;
    } else if (!loop->signal) {
        loop->signal = event.number;
        loop->signal_time = event.time;
        /*
         * On a terminal we say at once what we wait for. A log hears of it only after a long wait.
         */
        loop->explain_at = event.time + (isatty(STDERR_FILENO) ? 0 : PATIENCE_WHEN_STOPPING);
    }
}

static void act_on_signals(struct loop *loop)
{
    struct run *run = &loop->run;
    struct outcome outcome;
    bool was_aborting = loop->aborting;
    if (!signals_read(note_signal, loop, &outcome))
        run_halt(run, &outcome);
    for (struct handler *handler = run->handlers; handler != run->handlers_end; handler++) {
        /* Passes come that often while it matters, so any longer gap was a suspension. */
        if (loop->resumed_at > loop->last_pass + HANDLER_TICK)
            handler_extend_timeout(handler, loop->resumed_at - loop->last_pass - HANDLER_TICK);
        if (loop->aborting && !was_aborting)
            handler_abort(handler);
    }
    if (!loop->signal)
        return;
    run->stopping = true;
    run->give_up_at = loop->aborting ? 0 : loop->signal_time + run->settings->kill_after;
}

/*
 * Reaps any child, not only handlers, because as process 1 of a container we inherit every orphan.
 */
static bool reap(struct run *run, struct outcome *outcome)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        for (struct handler *handler = run->handlers; handler != run->handlers_end; handler++)
            child_offer_exit(&handler->child, pid, status);
    }
    return pid == 0 || errno == ECHILD || outcome_errno(outcome, "cannot wait for the handler");
}

static void collect(struct loop *loop)
{
    struct run *run = &loop->run;
    struct outcome outcome;
    /*
     * We read the clock before the signals. If we were suspended, the SIGCONT is then seen before
     * any deadline is.
     */
    nanos now = clock_now();
    session_forget_processes();
    /* A child that we inherited may have ended before we caught SIGCHLD. */
    if (signals_are_pending() || loop->last_pass == 0) {
        act_on_signals(loop);
        if (!reap(run, &outcome))
            run_halt(run, &outcome);
    }
    loop->last_pass = now > loop->resumed_at ? now : loop->resumed_at;
    for (struct handler *handler = run->handlers; handler != run->handlers_end; handler++) {
        if (!handler_advance(handler, now, &outcome))
            run_halt(run, &outcome);
    }
}

static bool needs_reader(const struct run *run, const struct batch *batch)
{
    return batch->state == BATCH_AWAITING_READER ||
           (batch->state == BATCH_WRITING && !run->output.is_file);
}

static bool waits_for_reader(struct run *run, const struct batch *batch)
{
    if (!needs_reader(run, batch))
        return false;
    if (clock_now() >= batch->since + NOTICEABLE_WAIT)
        return true;
    waitset_until(&run->waitset, batch->since + NOTICEABLE_WAIT);
    return false;
}

/* Tells --status what the run is doing. */
static void publish_phase(struct run *run, bool is_taking_over)
{
    bool waits = is_taking_over || run->deploy.is_waiting || run->lock_wait.is_long ||
                 run->trash.is_full || run->prefetch.awaits_writer || message_is_backed_up();
    const struct batch *retry = NULL;
    for (const struct batch *batch = run->window.first; batch; batch = batch->next) {
        waits |= waits_for_reader(run, batch);
        if (batch->retry_at && (!retry || batch->retry_time < retry->retry_time))
            retry = batch;
    }
    enum phase phase =
        run->window.length + run->arrivals.waiting.length > 0 ? PHASE_WORKING : PHASE_IDLE;
    if (run->stopping)
        phase = PHASE_STOPPING;
    else if (waits)
        phase = PHASE_WAITING;
    else if (retry)
        phase = PHASE_RETRYING;
    state_save_activity(&run->state, phase, retry ? retry->attempt : 0,
                        retry ? retry->retry_time : 0);
}

static void say_what_we_wait_for(const struct run *run)
{
    const struct batch *batch = run->window.first;
    while (batch && !batch_is_past_start(batch))
        batch = batch->next;
    if (batch) {
        message_note("waiting for %s%s%s; a second signal ends the wait and keeps the entry",
                     batch_label(batch).text, batch->next ? " and others" : "",
                     needs_reader(run, batch) ? " to be read from standard output" : " to finish");
        return;
    }
    for (const struct handler *handler = run->handlers; handler != run->handlers_end; handler++) {
        if (handler->state == HANDLER_DRAINING) {
            message_note("waiting for a worker to exit; a second signal stops it");
            return;
        }
    }
}

/*
 * Returns true if we must wait for this batch before we exit. A thread's work is safe against a
 * kill, so after a signal we need not always wait for it.
 */
static bool holds_up_exit(struct loop *loop, const struct batch *batch)
{
    struct run *run = &loop->run;
    if (batch->state == BATCH_VERIFYING || batch->state == BATCH_COPYING)
        return !loop->signal;
    if (batch->state == BATCH_WRITING && !run->output.is_file) {
        bool still_waits = clock_now() < run->give_up_at;
        waitset_until(&run->waitset, still_waits ? run->give_up_at : NEVER);
        return still_waits;
    }
    if (batch->state == BATCH_WRITING || batch->state == BATCH_COMMITTING)
        return !loop->aborting;
    /* Under --ordered, an answer waits only for the batches before it. */
    return batch->state != BATCH_ANSWERED;
}

/* Returns whether all has ended. */
static bool wind_down(struct loop *loop)
{
    struct run *run = &loop->run;
    struct outcome outcome;
    bool ended = true;
    /* The run may have begun to stop after settle had passed some of the batches. */
    settle(run);
    copying_cancel(run);
    for (struct handler *handler = run->handlers; handler != run->handlers_end; handler++) {
        if (!handler_dismiss(handler, &outcome))
            run_halt(run, &outcome);
        ended &= handler->state == HANDLER_ABSENT;
    }
    for (const struct batch *batch = run->window.first; batch; batch = batch->next)
        ended &= !holds_up_exit(loop, batch);
    if (!ended && clock_now() >= loop->explain_at) {
        say_what_we_wait_for(run);
        loop->explain_at = NEVER;
    }
    waitset_until(&run->waitset, loop->explain_at);
    return ended;
}

static void show_progress(struct loop *loop)
{
    struct run *run = &loop->run;
    int64_t remaining = (int64_t)(run->arrivals.waiting.length + run->window.names.length);
    int64_t allowed = run->stopping ? 0 : run->settings->count - run->done;
    progress_update(&loop->progress, run->done, remaining < allowed ? remaining : allowed,
                    &run->waitset);
}

static void await_news(struct run *run)
{
    struct outcome outcome;
    waitset_add(&run->waitset, signals_fd(), POLLIN, NULL);
    for (struct handler *handler = run->handlers; handler != run->handlers_end; handler++) {
        handler_watch(handler, &run->waitset);
    }
    if (!waitset_wait(&run->waitset, &outcome))
        run_halt(run, &outcome);
}

static void tend_trash(struct run *run)
{
    if (run->trash.is_open)
        rounds_advance(&run->trash, &run->waitset);
    /* The end of the run reports it. */
    run->stopping |= run->trash.flush.has_failed;
}

static void run_loop(struct loop *loop)
{
    struct run *run = &loop->run;
    for (;;) {
        collect(loop);
        settle(run);
        tend_trash(run);
        if (!run->stopping && loop->takeover.stage != TAKEOVER_DONE)
            takeover_advance(&loop->takeover, run);
        else if (!run->stopping)
            dispatch(run);
        if (run->stopping && wind_down(loop))
            return;
        publish_phase(run, loop->takeover.stage != TAKEOVER_DONE);
        show_progress(loop);
        await_news(run);
    }
}

/* Returns true if a wait after the loop may go on. Only a signal puts a limit on it. */
static bool may_wait_on(struct loop *loop, nanos waited)
{
    (void)signals_read(note_signal, loop, OUTCOME_IGNORED);
    return !loop->signal ||
           waited < (loop->aborting ? PATIENCE_WHEN_ABORTING : PATIENCE_WHEN_STOPPING);
}

/* Reports a flush that has failed, and brings its entries back. */
static void undo_failed_flush(struct run *run)
{
    struct outcome outcome;
    /* If a commit is still under way, the entries are left to the next run. */
    bool is_mover_idle = thread_pool_wait(&run->mover, CLOSING_PAUSE);
    if (!run->has_reported_flush)
        run_halt(run, &run->trash.flush.failure);
    if (is_mover_idle && !takeover_recover(run, &outcome))
        run_halt(run, &outcome);
}

/* No signal cuts the last flush short, but the freeing can be left to the next run. */
static void flush_and_free(struct loop *loop)
{
    struct trash *trash = &loop->run.trash;
    nanos began = clock_now();
    rounds_start_last(trash);
    while (!thread_pool_wait(&trash->keeper, CLOSING_PAUSE))
        trash->tidy.hurry = !may_wait_on(loop, clock_now() - began);
    if (trash->flush.has_failed)
        undo_failed_flush(&loop->run);
}

/* Returns false if a signal has made us give up on the pool's tasks. */
static bool await_pool(struct loop *loop, struct thread_pool *pool)
{
    nanos began = clock_now();
    while (!thread_pool_wait(pool, CLOSING_PAUSE)) {
        if (!may_wait_on(loop, clock_now() - began))
            return false;
    }
    return true;
}

/* A copy that a signal has cancelled ends at once, unless its filesystem has stalled. */
static bool remove_copies(struct loop *loop)
{
    struct run *run = &loop->run;
    if (!await_pool(loop, &run->copier.thread))
        return false;
    settle_unstarted(run);
    copier_start_closing(&run->copier);
    return await_pool(loop, &run->copier.thread);
}

/* The next run clears up whatever a signal makes us leave. */
static void close_run(struct loop *loop)
{
    struct run *run = &loop->run;
    state_save_activity(&run->state, PHASE_STOPPED, 0, 0);
    for (const struct batch *batch = run->window.first; batch; batch = batch->next) {
        if (batch_is_past_start(batch))
            message_warn("%s: stopped before its commit had ended; the entry is kept",
                         batch_label(batch).text);
    }
    bool has_removed_copies = remove_copies(loop);
    if (!has_removed_copies || run->window.first || !await_pool(loop, &run->mover))
        return;
    run_free(run);
    /* A slow reader of our last messages must not keep the next run out. */
    spool_unlock(run->spool);
}

enum exit_status consume(const struct settings *settings, struct spool *spool,
                         struct command *command)
{
    struct loop loop = {.explain_at = NEVER};
    struct run *run = &loop.run;
    message_start_queue();
    run_init(run, settings, spool, command);
    progress_init(&loop.progress, !settings->quiet);
    run_loop(&loop);

    message_transient("");
    flush_and_free(&loop);
    enum exit_status status = run->status;
    if (status != STATUS_DONE)
        advice_print(&run->state.failure, &run->halt, &run->arrivals, spool,
                     (size_t)settings->jobs);
    if (status == STATUS_DONE && run->is_incomplete)
        status = STATUS_INCOMPLETE;
    close_run(&loop);
    session_forget_processes();
    while (!message_flush(CLOSING_PAUSE) && may_wait_on(&loop, message_stalled_for()))
        continue;
    /* A signal that has ended a wait within the loop may still be unread. */
    (void)signals_read(note_signal, &loop, OUTCOME_IGNORED);
    if (loop.signal)
        signals_die(loop.signal);
    return status;
}
