#include "config.h"

#include "loop/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "fs/tree.h"
#include "payload/name.h"
#include "util/inherit.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/outcome.h"
#include "util/signals.h"
#include "util/text.h"

/* The descriptors that we need: our own and inherited ones, a handler's pipes, and an entry's. */
#define DESCRIPTORS_FIXED 48
#define DESCRIPTORS_PER_HANDLER 4
#define DESCRIPTORS_PER_PAYLOAD 2

#define ORDERED_BATCHES_PER_JOB 4

/* Raises the limit on descriptors, and keeps the batches within what is granted. */
static void fit_batches(struct run *run)
{
    size_t size = run->settings->batch ? (size_t)run->settings->batch : 1;
    size_t fixed = DESCRIPTORS_FIXED + DESCRIPTORS_PER_HANDLER * (size_t)run->settings->jobs +
                   run->window_size;
    size_t wanted = fixed + DESCRIPTORS_PER_PAYLOAD * size * (run->window_size + 1);
    size_t granted = inherit_raise_limit(wanted + TREE_DESCRIPTORS);
    inherit_reserve_descriptors(granted < wanted ? granted : wanted);
    size_t spare = granted > fixed ? granted - fixed : 0;
    spare -= spare / 4 < TREE_DESCRIPTORS ? spare / 4 : TREE_DESCRIPTORS;
    size_t entries = spare / DESCRIPTORS_PER_PAYLOAD;
    size = entries / run->window_size < size ? entries / run->window_size : size;
    entries -= size * run->window_size;
    run->batch_size = size > 0 ? size : 1;
    run->ahead_size = entries < size ? entries : size;
}

void run_init(struct run *run, const struct settings *settings, struct spool *spool,
              struct command *command)
{
    size_t jobs = (size_t)settings->jobs;
    bool is_ordered = settings->ordered && jobs > 1;
    *run = (struct run){.settings = settings,
                        .is_ordered = is_ordered,
                        .window_size = is_ordered ? ORDERED_BATCHES_PER_JOB * jobs : jobs,
                        .began = clock_wall(),
                        .spool = spool,
                        .handled = {.spool = spool},
                        .arrivals = {.events = -1},
                        .prefetch = {.home = &spool->dir,
                                     .volume = spool->volume,
                                     .should_verify = !settings->no_verify,
                                     .removes_entries = !settings->keep},
                        .handler_setup = {.command = command,
                                          .holds_output = jobs > 1 && !settings->worker,
                                          .captures_stderr = settings->capture_stderr,
                                          .timeout = settings->timeout,
                                          .kill_after = settings->kill_after},
                        .archive = {.spool = spool,
                                    .scratch = &spool->hidden,
                                    .path = settings->archive_path,
                                    .is_archive = true},
                        .dead_letters = {.spool = spool,
                                         .scratch = &spool->hidden,
                                         .path = settings->dead_letter_path},
                        .give_up_at = NEVER};
    fit_batches(run);
    state_init(&run->state, spool);
    copier_init(&run->copier, spool, settings->keep);
    byproducts_init(&run->byproducts, spool);
    open_watch_init(&run->handler_setup.open_watch, settings->batch && !settings->poll);
    deploy_init(&run->deploy, command, !settings->poll);
    trash_init(&run->trash, spool,
               (struct trash_setup){.archive = settings->archive_path,
                                    .is_flushed = settings->sync || settings->no_sync});
    thread_pool_init(&run->mover, 1);
    thread_pool_init(&run->writer, 1);
}

void run_create_handlers(struct run *run)
{
    size_t jobs = (size_t)run->settings->jobs;
    run->handlers = memory_zeroed(jobs, sizeof *run->handlers);
    run->handlers_end = run->handlers + jobs;
    for (size_t i = 0; i < jobs; i++)
        handler_init(&run->handlers[i], &run->handler_setup, state_handler_slot(&run->state, i));
}

void run_free(struct run *run)
{
    thread_pool_finish(&run->mover);
    thread_pool_finish(&run->writer);
    copier_free(&run->copier);
    trash_close(&run->trash);
    for (struct handler *handler = run->handlers; handler != run->handlers_end; handler++)
        handler_free(handler);
    free(run->handlers);
    free(run->halt.replay);
    queue_clear(&run->halt.unfinished);
    open_watch_free(&run->handler_setup.open_watch);
    deploy_end(&run->deploy);
    waitset_free(&run->waitset);
    prefetch_free(&run->prefetch);
    byproducts_close(&run->byproducts, &run->arrivals);
    arrivals_free(&run->arrivals);
    queue_clear(&run->window.names);
    queue_clear(&run->listed_again);
    queue_clear(&run->handled.names);
    state_close(&run->state);
}

static struct failure failure_of(const struct outcome *outcome)
{
    struct failure failure = {.kind = outcome->kind, .error = outcome->error};
    text_copy(failure.reason, sizeof failure.reason, outcome->reason);
    return failure;
}

/* Returns whether this is the run's first halt. */
static bool stop_for(struct run *run, const struct outcome *outcome)
{
    ASSERT(outcome_traits(outcome->kind)->status != STATUS_DONE);
    run->stopping = true;
    if (run->status != STATUS_DONE)
        return false;
    run->status = outcome_traits(outcome->kind)->status;
    return true;
}

void run_halt(struct run *run, const struct outcome *outcome)
{
    struct failure failure = failure_of(outcome);
    failure.is_halt = true;
    message_error("%s", outcome->reason);
    if (stop_for(run, outcome))
        state_save_failure(&run->state, failure, (struct contents){0});
}

static void record(struct run *run, const struct batch *batch, struct failure failure)
{
    /* If the entry has gone already, a halt shows until the next run. */
    if (spool_has_name(run->spool, batch->entries->name))
        text_copy(failure.name, sizeof failure.name, batch->entries->name);
    if (batch->count > 1) {
        char *labelled = memory_format("%s: %s", batch_label(batch).text, failure.reason);
        text_copy(failure.reason, sizeof failure.reason, labelled);
        free(labelled);
    }
    failure.lacks_stderr = batch->was_sent && !run->settings->capture_stderr &&
                           outcome_traits(failure.kind)->status == STATUS_HANDLER;
    state_save_failure(&run->state, failure, batch_stderr(batch));
}

void run_record_retry(struct run *run, const struct batch *batch, const struct outcome *outcome)
{
    record(run, batch, failure_of(outcome));
}

/* Returns a command that fetches this payload again, or NULL if we cannot tell. */
static char *replay_command(const struct run *run, const struct payload *payload)
{
    const char *before = run->state.history.highest_id;
    if (name_compare_ids(before, payload->name) >= 0)
        before = run->state.activity.success_id;
    bool is_known = *before && name_compare_ids(before, payload->name) < 0;
    return is_known ? advice_replay(run->spool, payload, before) : NULL;
}

void run_halt_on(struct run *run, const struct batch *batch, const struct outcome *outcome,
                 bool is_suspect)
{
    struct failure failure = failure_of(outcome);
    failure.is_halt = true;
    failure.is_suspect = is_suspect;
    message_error("%s: %s", batch_label(batch).text, outcome->reason);
    if (!stop_for(run, outcome))
        return;
    run->halt.count = batch->count;
    run->halt.timed_out = batch->result.timed_out;
    run->halt.replay = replay_command(run, batch->entries->payload);
    record(run, batch, failure);
}

void run_forget_entry(struct run *run, const char *name)
{
    struct outcome outcome;
    if (!handled_forget(&run->handled, name, &outcome) ||
        !state_forget_entry(&run->state, name, &outcome))
        run_halt(run, &outcome);
}

static void run_task(void *argument)
{
    struct batch *batch = argument;
    batch->task(batch);
    batch->is_on_thread = false;
    signals_wake();
}

void run_offload(struct run *run, struct batch *batch, void (*task)(struct batch *batch))
{
    struct thread_pool *pool = &run->mover;
    if (batch->state == BATCH_WRITING)
        pool = &run->writer;
    else if (batch->state == BATCH_COPYING)
        pool = &run->copier.thread;
    batch->run = run;
    batch->task = task;
    batch->is_on_thread = true;
    thread_pool_post(pool, run_task, batch);
}

void run_log_entry(const struct run *run, const struct batch *batch, size_t index, const char *fate)
{
    const struct payload *payload = batch->entries[index].payload;
    if (run->settings->verbose)
        message_note("%s %s %" PRId64 " bytes %s %.3fs", clock_format(clock_wall()).text,
                     payload->id, (int64_t)payload->file_status.st_size, fate,
                     (double)(clock_now() - batch->started) / (double)SECOND);
}
