#include "config.h"

#include "loop/consume.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loop/dispatch.h"
#include "loop/policy.h"
#include "loop/settle.h"
#include "loop/takeover.h"
#include "util/message.h"
#include "util/signals.h"

/* One keypress or one `kill` can reach us twice: directly, and passed on by sudo or timeout. */
#define SIGNAL_ECHO (200 * MILLISECOND)

struct loop {
    struct run run;
    struct takeover takeover;
    int signal; /* that we will end by, or 0 */
    nanos signal_time;
    bool aborting;
};

static void say_what_we_wait_for(const struct run *run)
{
    if (!isatty(STDERR_FILENO))
        return;
    for (const struct slot *slot = run->slots; slot < run->slots_end; slot++) {
        if (slot->state == SLOT_RUNNING || slot->state == SLOT_PASSING ||
            slot->state == SLOT_MOVING)
            message_note("waiting for %s to finish; interrupt again to stop it and keep the entry",
                         slot->name);
    }
}

static void on_signal(void *context, struct signal_event event)
{
    struct loop *loop = context;
    struct run *run = &loop->run;
    if (event.number == 0 || event.number == SIGCHLD || event.number == SIGCONT || loop->aborting)
        return;
    if (event.number == SIGQUIT || (loop->signal && event.time - loop->signal_time > SIGNAL_ECHO)) {
        loop->signal = event.number;
        loop->aborting = true;
        for (struct slot *slot = run->slots; slot < run->slots_end; slot++)
            handler_abort(&slot->handler);
    } else if (!loop->signal) {
        loop->signal = event.number;
        loop->signal_time = event.time;
        say_what_we_wait_for(run);
    }
    run->stopping = true;
}

/* Any child, not only handlers: as process 1 of a container we inherit every orphan. */
static bool reap(struct run *run, struct outcome *outcome)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        for (struct slot *slot = run->slots; slot < run->slots_end; slot++)
            child_offer_exit(&slot->handler.child, pid, status);
    }
    return pid == 0 || errno == ECHILD || outcome_errno(outcome, "cannot wait for the handler");
}

static void collect(struct loop *loop)
{
    struct run *run = &loop->run;
    struct outcome outcome;
    if (!signals_read(on_signal, loop, &outcome))
        run_halt(run, NULL, &outcome);
    if (!reap(run, &outcome))
        run_halt(run, NULL, &outcome);
    for (struct slot *slot = run->slots; slot < run->slots_end; slot++)
        settle_advance(run, slot);
}

/* What the mover does is safe against a kill, so a signal need not always wait for it. */
static bool holds_up_exit(const struct loop *loop, const struct slot *slot)
{
    if (slot->state == SLOT_COMPARING)
        return !loop->signal;
    if (slot->state == SLOT_PASSING || slot->state == SLOT_MOVING)
        return !loop->aborting;
    return slot->state != SLOT_FREE;
}

/* Returns whether all has ended. */
static bool wind_down(struct loop *loop)
{
    bool ended = true;
    for (struct slot *slot = loop->run.slots; slot < loop->run.slots_end; slot++) {
        if (slot->state == SLOT_WAITING)
            slot_release(slot, false);
        if (!slot->handler.busy)
            handler_retire(&slot->handler);
        ended &= !holds_up_exit(loop, slot) && handler_has_ended(&slot->handler);
    }
    return ended;
}

static void do_spare_work(struct run *run)
{
    trash_tend(&run->trash, &run->waitset);
    for (struct slot *slot = run->slots; slot < run->slots_end; slot++) {
        if (slot->flight_stale)
            slot_record_rest(slot);
    }
    int64_t remaining = (int64_t)(run->arrivals.waiting.length + run_busy_slots(run));
    int64_t allowed = run->options->count - run->done;
    if (run->stopping)
        remaining = 0;
    progress_update(&run->progress, run->done, remaining < allowed ? remaining : allowed,
                    &run->waitset);
}

static void await_news(struct run *run)
{
    struct outcome outcome;
    waitset_add(&run->waitset, signals_fd(), POLLIN, NULL);
    for (struct slot *slot = run->slots; slot < run->slots_end; slot++)
        handler_watch(&slot->handler, &run->waitset);
    if (!waitset_wait(&run->waitset, &outcome))
        run_halt(run, NULL, &outcome);
}

static void run_loop(struct loop *loop)
{
    struct run *run = &loop->run;
    for (;;) {
        collect(loop);
        if (loop->takeover.stage != TAKEOVER_DONE && !run->stopping) {
            /* The first listing can be slow, so look for signals again before anything starts. */
            takeover_advance(&loop->takeover, run);
            if (loop->takeover.stage == TAKEOVER_DONE)
                waitset_hurry(&run->waitset);
        } else {
            dispatch(run);
        }
        do_spare_work(run);
        if (run->stopping && wind_down(loop))
            return;
        await_news(run);
    }
}

static void flush_messages(struct loop *loop)
{
    struct outcome unused;
    while (!message_flush(50 * MILLISECOND) &&
           !(loop->signal && message_stalled_for() > 2 * SECOND))
        (void)signals_read(on_signal, loop, &unused);
}

enum exit_status consume(const struct options *options, struct spool *spool,
                         const struct destinations *destinations, struct command *command)
{
    struct loop loop = {0};
    struct run *run = &loop.run;
    message_start_queue();
    run_init(run, options, spool, destinations, command);
    run_loop(&loop);

    message_transient("");
    if (run->halt.kind != OUTCOME_OK)
        advice_print(&run->halt, &spool->dir, &run->arrivals);
    enum exit_status status = policy_exit_status(run->halt.kind);
    if (status == STATUS_DONE && run->made_dead_letters)
        status = STATUS_DEAD_LETTERS;
    flush_messages(&loop);
    if (run_busy_slots(run) == 0)
        run_free(run);
    if (loop.signal)
        signals_die(loop.signal);
    return status;
}
