#include "config.h"

#include "loop/run.h"

#include <stdlib.h>
#include <string.h>

#include "payload/name.h"
#include "util/inherit.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/signals.h"
#include "util/text.h"

/* Generous counts: ours and inherited ones; a slot's payload, pipes and captured output. */
#define DESCRIPTORS_FIXED 64
#define DESCRIPTORS_PER_SLOT 5

/* Besides the handlers', the wait has the signals and the filesystem events. */
#define FIXED_WATCHES 2

static bool record_flight(struct slot *slot, const struct session *session, const char *id)
{
    struct flight flight = {.session = *session, .since = clock_wall()};
    text_copy(flight.id, sizeof flight.id, id);
    return state_write_flight(&slot->run->state, (size_t)(slot - slot->run->slots),
                              session->leader ? &flight : NULL);
}

static bool announce(void *context, const struct session *session)
{
    struct slot *slot = context;
    slot->flight_stale = false;
    return record_flight(slot, session, slot->payload->id);
}

void slot_record_rest(struct slot *slot)
{
    struct outcome outcome;
    slot->flight_stale = false;
    if (!record_flight(slot, &slot->handler.child.session, "")) {
        outcome_errno(&outcome, "cannot write %s", slot->run->state.path);
        run_halt(slot->run, NULL, &outcome);
    }
}

void run_init(struct run *run, const struct options *options, struct spool *spool,
              const struct destinations *destinations, struct command *command)
{
    size_t jobs = (size_t)options->jobs;
    *run = (struct run){
        .options = options,
        .spool = spool,
        .archive = {.spool = spool,
                    .trash = &run->trash,
                    .path = destinations->archive,
                    .is_archive = true},
        .dead_letters = {.spool = spool, .trash = &run->trash, .path = destinations->dead_letter},
        .arrivals = {.events = -1},
        .handler_setup = {.command = command,
                          .is_worker = options->worker,
                          .timeout = options->timeout,
                          .kill_after = options->kill_after},
        .slots = memory_zeroed(jobs, sizeof *run->slots)};
    run->slots_end = run->slots + jobs;

    (void)inherit_raise_limit(DESCRIPTORS_FIXED + DESCRIPTORS_PER_SLOT * jobs + 1024);
    trash_init(&run->trash, spool);
    state_init(&run->state, spool);
    prefetch_init(&run->prefetch, &spool->dir, !options->no_verify);
    thread_pool_init(&run->mover, 1);
    waitset_init(&run->waitset, FIXED_WATCHES + HANDLER_WATCHES * jobs);
    progress_init(&run->progress, !options->quiet);
    for (struct slot *slot = run->slots; slot < run->slots_end; slot++) {
        slot->run = run;
        handler_init(&slot->handler, &run->handler_setup,
                     (struct announcer){announce, slot, run->state.path});
    }
}

void run_free(struct run *run)
{
    thread_pool_finish(&run->mover);
    trash_close(&run->trash);
    for (struct slot *slot = run->slots; slot < run->slots_end; slot++)
        handler_free(&slot->handler);
    free(run->slots);
    waitset_free(&run->waitset);
    prefetch_free(&run->prefetch);
    arrivals_free(&run->arrivals);
    state_close(&run->state);
}

void run_record_failure(struct run *run, const char *name, const struct outcome *outcome)
{
    struct failure *failure = &run->state.failure;
    struct outcome saving;
    text_copy(failure->name, sizeof failure->name, name);
    text_copy(failure->reason, sizeof failure->reason, outcome->reason);
    failure->time = clock_wall();
    if (!state_save_failure(&run->state, &saving))
        message_warn("%s; --status will not show this failure", saving.reason);
}

void run_halt(struct run *run, const char *name, const struct outcome *outcome)
{
    message_error("%s%s%s", name ? name : "", name ? ": " : "", outcome->reason);
    run->stopping = true;
    if (run->halt.kind != OUTCOME_OK)
        return;
    run->halt.kind = outcome->kind;
    if (name) {
        text_copy(run->halt.name, sizeof run->halt.name, name);
        run_record_failure(run, name, outcome);
    }
}

size_t run_busy_slots(const struct run *run)
{
    size_t count = 0;
    for (const struct slot *slot = run->slots; slot < run->slots_end; slot++)
        count += slot->state != SLOT_FREE;
    return count;
}

static void do_work(void *argument)
{
    struct slot *slot = argument;
    slot->work(slot);
    atomic_store(&slot->work_done, true);
    signals_wake();
}

void slot_offload(struct slot *slot, enum slot_state state, void (*work)(struct slot *slot))
{
    slot->state = state;
    slot->work = work;
    atomic_store(&slot->work_done, false);
    thread_pool_post(&slot->run->mover, do_work, slot);
    thread_pool_wake(&slot->run->mover);
}

bool slot_work_is_done(struct slot *slot, enum slot_state state)
{
    return slot->state == state && atomic_load(&slot->work_done);
}

static void drop_payload(struct slot *slot)
{
    if (slot->payload)
        trash_release(&slot->run->trash, slot->payload, &slot->item.remains);
    slot->payload = NULL;
    slot->item = (struct commit_item){0};
    capture_discard(&slot->handler.capture);
}

void slot_wait(struct slot *slot, nanos delay)
{
    drop_payload(slot);
    slot->state = SLOT_WAITING;
    slot->retry_at = clock_now() + delay;
}

void slot_release(struct slot *slot, bool done)
{
    struct run *run = slot->run;
    drop_payload(slot);
    slot->state = SLOT_FREE;
    if (!done)
        advice_note_unfinished(&run->halt, slot->name);
    else if (slot->listed_again)
        arrivals_offer(&run->arrivals, slot->name);
}
