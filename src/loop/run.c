#include "config.h"

#include "loop/run.h"

#include <stdlib.h>
#include <string.h>

#include "fs/tree.h"
#include "payload/name.h"
#include "util/bug.h"
#include "util/inherit.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/signals.h"
#include "util/text.h"

/*
 * How many descriptors we need: for ourselves and those that we inherit, for a handler's pipes, for
 * a batch's first payload and held output, and for any other payload.
 */
#define DESCRIPTORS_FIXED 48
#define DESCRIPTORS_PER_HANDLER 4
#define DESCRIPTORS_PER_BATCH 3
#define DESCRIPTORS_PER_PAYLOAD 2

#define ORDERED_BATCHES_PER_JOB 4

/* Besides the handlers', the wait has the signals and the filesystem events. */
#define FIXED_WATCHES 2

static size_t make_descriptor_room(const struct run *run)
{
    size_t fixed = DESCRIPTORS_FIXED + DESCRIPTORS_PER_HANDLER * (size_t)run->settings->jobs +
                   DESCRIPTORS_PER_BATCH * run->window_size;
    /* Beside the window, the next batch is being prepared. */
    size_t wanted = DESCRIPTORS_PER_PAYLOAD * run->batch_size * (run->window_size + 1);
    size_t granted = inherit_raise_limit(fixed + wanted + TREE_DESCRIPTORS);
    inherit_reserve_descriptors(granted < fixed + wanted ? granted : fixed + wanted);
    size_t spare = granted > fixed ? granted - fixed : 0;
    spare -= spare / 4 < TREE_DESCRIPTORS ? spare / 4 : TREE_DESCRIPTORS;
    return spare < wanted ? spare : wanted;
}

void run_init(struct run *run, const struct settings *settings, struct spool *spool,
              struct command *command)
{
    size_t jobs = (size_t)settings->jobs;
    bool is_ordered = settings->ordered && jobs > 1;
    *run = (struct run){.settings = settings,
                        .is_ordered = is_ordered,
                        .batch_size = settings->batch ? (size_t)settings->batch : 1,
                        .window_size = is_ordered ? ORDERED_BATCHES_PER_JOB * jobs : jobs,
                        .began = clock_wall(),
                        .spool = spool,
                        .handled = {.spool = spool},
                        .arrivals = {.events = -1},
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
    run->descriptor_room = make_descriptor_room(run);
    state_init(&run->state, spool);
    prefetch_init(&run->prefetch, &spool->dir, spool->volume, !settings->no_verify);
    open_watch_init(&run->handler_setup.open_watch, settings->batch && !settings->poll);
    deploy_init(&run->deploy, command, !settings->poll);
    trash_init(&run->trash, spool,
               (struct trash_setup){.archive = settings->archive_path,
                                    .is_flushed = settings->sync || settings->no_sync});
    thread_pool_init(&run->mover, 1);
    thread_pool_init(&run->writer, 1);
    waitset_init(&run->waitset, FIXED_WATCHES + HANDLER_WATCHES * jobs);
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
    trash_close(&run->trash);
    for (struct handler *handler = run->handlers; handler != run->handlers_end; handler++)
        handler_free(handler);
    free(run->handlers);
    free(run->halt.replay);
    open_watch_free(&run->handler_setup.open_watch);
    deploy_end(&run->deploy);
    waitset_free(&run->waitset);
    prefetch_free(&run->prefetch);
    arrivals_free(&run->arrivals);
    queue_clear(&run->window.names);
    queue_clear(&run->listed_again);
    queue_clear(&run->handled.names);
    state_close(&run->state);
}

/* Returns whether this is the run's first failure. */
static bool stop_for(struct run *run, const struct outcome *outcome)
{
    ASSERT(outcome_traits(outcome->kind)->status != STATUS_DONE);
    run->stopping = true;
    if (run->halt.kind != OUTCOME_OK)
        return false;
    run->halt.kind = outcome->kind;
    run->halt.error = outcome->error;
    return true;
}

void run_halt(struct run *run, const struct outcome *outcome)
{
    message_error("%s", outcome->reason);
    if (!stop_for(run, outcome))
        return;
    struct failure halt = {.time = clock_wall()};
    text_copy(halt.reason, sizeof halt.reason, outcome->reason);
    state_save_halt(&run->state, &halt, false);
}

void run_record_failure(struct run *run, struct batch *batch)
{
    batch_keep_failure(batch);
    /* An empty text tells --status to suggest that option. */
    if (batch->was_sent && !run->settings->capture_stderr &&
        outcome_traits(batch->result.outcome.kind)->status == STATUS_HANDLER)
        batch->stderr_text = (struct contents){.bytes = ""};
    state_save_failure(&run->state, &batch->failure, batch->stderr_text);
}

/* Returns a command that fetches this payload again, or NULL if we cannot tell. */
static char *replay_command(const struct run *run, const struct payload *payload)
{
    const char *before = run->state.history.highest_id;
    if (name_compare_ids(before, payload->name) >= 0)
        before = run->state.success_id;
    bool is_known = *before && name_compare_ids(before, payload->name) < 0;
    return is_known ? advice_replay(run->spool, payload, before) : NULL;
}

void run_halt_on(struct run *run, struct batch *batch, bool is_suspect)
{
    const struct outcome *outcome = &batch->result.outcome;
    const struct payload *payload = batch->entries->payload;
    struct halt *halt = &run->halt;
    message_error("%s: %s", batch_label(batch).text, outcome->reason);
    if (!stop_for(run, outcome))
        return;
    text_copy(halt->name, sizeof halt->name, batch->entries->name);
    halt->count = batch->count;
    halt->is_suspect = is_suspect;
    halt->may_be_fetched = outcome_traits(outcome->kind)->can_be_fetched;
    halt->replay = halt->may_be_fetched ? replay_command(run, payload) : NULL;
    run_record_failure(run, batch);

    /* If the entry has gone already, the halt shows until the next run. */
    struct failure stored = run->state.failure;
    if (!spool_has_name(run->spool, stored.name))
        stored.name[0] = '\0';
    state_save_halt(&run->state, &stored, is_suspect);
}

void run_forget_entry(struct run *run, const char *name)
{
    struct outcome outcome;
    bool was_last_failure = strcmp(run->state.failure.name, name) == 0;
    if (!handled_forget(&run->handled, name, &outcome))
        run_halt(run, &outcome);
    if (!state_forget_entry(&run->state, name, &outcome))
        run_halt(run, &outcome);
    /* Under --jobs, another entry that has failed may still be waiting for its retry. */
    for (struct batch *batch = run->window.first; was_last_failure && batch; batch = batch->next) {
        const char *failed = batch->failure.name;
        if (strcmp(failed, name) != 0 && queue_contains(&run->window.names, failed)) {
            state_save_failure(&run->state, &batch->failure, batch->stderr_text);
            return;
        }
    }
}

static void run_task(void *argument)
{
    struct batch *batch = argument;
    batch->task(batch);
    batch->is_on_thread = false;
    signals_wake();
}

void run_offload(struct run *run, struct batch *batch, enum batch_state state,
                 void (*task)(struct batch *batch))
{
    struct thread_pool *pool = state == BATCH_WRITING ? &run->writer : &run->mover;
    batch_set_state(batch, state);
    batch->run = run;
    batch->task = task;
    batch->is_on_thread = true;
    thread_pool_post(pool, run_task, batch);
}
