#include "config.h"

#include "loop/dispatch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "loop/admit.h"
#include "loop/copying.h"
#include "payload/name.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

/* How long a handler's start waits for our messages, so that its own come after them. */
#define MESSAGE_PATIENCE (20 * MILLISECOND)

/* Few enough that a thousand jobs cannot delay a signal or a deadline. */
#define STARTS_PER_PASS 8

static void warn_of_doubts(const struct run *run, const struct payload *payload)
{
    const char *algorithm = payload->metadata.hash_algorithm;
    if (payload->hash_check == HASH_ALGORITHM_UNKNOWN)
        message_warn("%s: unknown hash algorithm \"%.100s\"; delivering the payload unchecked",
                     payload->name, algorithm ? algorithm : "");
    if (name_compare_ids(payload->name, run->last_started) == 0 &&
        strcmp(payload->name, run->last_started) != 0)
        message_warn("%s has the same id as %s, so that id is delivered twice", payload->name,
                     run->last_started);
}

/* Notes the start of each payload in the history, and returns what the handler is to be told. */
static struct delivery *announce(struct run *run, const struct batch *batch)
{
    struct history *history = &run->state.history;
    struct delivery *deliveries = memory_alloc(batch->count * sizeof *deliveries);
    for (size_t i = 0; i < batch->count; i++) {
        const struct payload *payload = batch->entries[i].payload;
        bool is_repeat = history_may_have_seen(history, payload);
        batch->entries[i].is_new |= !is_repeat;
        warn_of_doubts(run, payload);
        deliveries[i] = (struct delivery){.payload = payload,
                                          .path = batch_path(batch, i),
                                          .is_copy = !run->settings->no_copy,
                                          .input = batch_input(batch, i),
                                          .attempt = batch->attempt,
                                          .redelivered = is_repeat};
        history_note_start(history, payload);
        text_copy(run->last_started, sizeof run->last_started, payload->name);
        byproducts_watch(&run->byproducts, payload->name, &run->arrivals);
    }
    byproducts_store(&run->byproducts);
    return deliveries;
}

static bool handler_may_start(struct run *run)
{
    struct outcome outcome;
    if (!deploy_check(&run->deploy, &run->waitset, &outcome))
        run_halt(run, &outcome);
    return !run->deploy.is_waiting;
}

static void send_to(struct run *run, struct batch *batch, struct handler *handler)
{
    struct delivery *deliveries = announce(run, batch);
    batch->deploy_writes = run->deploy.writes;
    if (message_stalled_for() < MESSAGE_PATIENCE)
        (void)message_flush(MESSAGE_PATIENCE);
    batch->was_sent = state_save_history(&run->state, &batch->trouble);
    if (batch->was_sent)
        handler_start(handler, deliveries, batch->count, &batch->result);
    for (size_t i = 0; i < batch->count; i++)
        free(deliveries[i].path);
    free(deliveries);
    if (batch->result.outcome.error == EAGAIN && window_has_state(&run->window, BATCH_RUNNING)) {
        run->awaits_exit = true;
        batch_put_back(batch);
        return;
    }
    bool has_failed = !batch->was_sent || batch->result.is_final;
    batch_set_state(batch, has_failed ? BATCH_ANSWERED : BATCH_RUNNING);
    if (has_failed)
        waitset_hurry(&run->waitset);
}

static struct handler *ready_handler(const struct run *run)
{
    for (struct handler *handler = run->handlers; handler != run->handlers_end; handler++) {
        if (handler_is_ready(handler))
            return handler;
    }
    return NULL;
}

static bool has_lost_an_entry(const struct run *run, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (!spool_has_name(run->spool, batch->entries[i].name))
            return true;
    }
    return false;
}

/* A retry's wait ends early if someone removes an entry, or sets it aside. */
static bool is_due(struct run *run, struct batch *batch)
{
    nanos now = clock_now();
    if (now < batch->retry_at && now >= batch->look_at) {
        batch->look_at = now + run->settings->interval;
        if (has_lost_an_entry(run, batch))
            batch->retry_at = 0;
    }
    if (now < batch->retry_at)
        waitset_until(&run->waitset,
                      batch->look_at < batch->retry_at ? batch->look_at : batch->retry_at);
    return now >= batch->retry_at && !batch->waits_for_previous;
}

/* What the batches in the window allow just now. */
struct outlook {
    struct batch *next;    /* the one being prepared, or else the first that is due */
    bool blocks_starts;    /* no handler may start */
    bool blocks_admission; /* no entry may be admitted */
};

static struct outlook look_at_window(struct run *run)
{
    struct outlook outlook = {.blocks_starts = message_is_backed_up() || run->awaits_exit ||
                                               run->trash.is_full ||
                                               (run->deploy.is_waiting && !handler_may_start(run))};
    for (struct batch *batch = run->window.first; batch; batch = batch->next) {
        enum batch_state state = batch->state;
        if (state == BATCH_WAITING ? is_due(run, batch) && !outlook.next
                                   : !batch_is_past_start(batch))
            outlook.next = batch;
        bool has_failed =
            (state == BATCH_CLEARING || state == BATCH_ANSWERED) &&
            (batch->result.outcome.kind != OUTCOME_OK || batch->trouble.kind != OUTCOME_OK);
        outlook.blocks_starts |= has_failed && state == BATCH_CLEARING;
        outlook.blocks_starts |=
            state == BATCH_AWAITING_READER || (state == BATCH_WRITING && run->output.is_pipe);
        outlook.blocks_admission |= !batch->was_sent || batch->is_half || has_failed;
    }
    return outlook;
}

/* Returns whether a handler has been given the batch, so that there may be room for another. */
static bool advance(struct run *run, struct batch *batch, struct handler *handler)
{
    if (batch->state == BATCH_WAITING) {
        batch->retry_at = 0;
        batch_set_state(batch, BATCH_VERIFYING);
    }
    if (!admit_advance(run, batch) || run->stopping)
        return false;
    copying_advance(run, batch);
    if (batch->state != BATCH_READY || !handler)
        return false;
    if (!handler_may_start(run)) {
        batch_put_back(batch);
        return false;
    }
    send_to(run, batch, handler);
    return true;
}

/* Returns whether there may be more to start in this pass. */
static bool dispatch_one(struct run *run, bool *wants_entry)
{
    struct outlook outlook = look_at_window(run);
    struct handler *handler = outlook.blocks_starts ? NULL : ready_handler(run);
    *wants_entry = handler && !outlook.blocks_admission && run->window.length < run->window_size &&
                   run->admitted < run->settings->count;
    struct outcome outcome;
    if (!arrivals_update(&run->arrivals, *wants_entry, &outcome)) {
        run_halt(run, &outcome);
        return false;
    }
    byproducts_review(&run->byproducts, &run->arrivals);
    if (outlook.next)
        return (handler || outlook.next->state != BATCH_WAITING) &&
               advance(run, outlook.next, handler);
    copier_expect(&run->copier, admit_next_name(run));
    if (*wants_entry)
        return admit_next_name(run) && advance(run, window_open_batch(&run->window), handler);
    admit_look_ahead(run);
    return false;
}

static bool goal_reached(const struct run *run)
{
    return run->window.length == 0 && (run->admitted >= run->settings->count ||
                                       (run->settings->once && arrivals_exhausted(&run->arrivals)));
}

void dispatch(struct run *run)
{
    bool wants_entry = false;
    bool more = true;
    for (int turn = 0; more && turn < STARTS_PER_PASS && !run->stopping; turn++)
        more = dispatch_one(run, &wants_entry);
    run->stopping |= goal_reached(run);
    if (run->stopping)
        return;
    if (more)
        waitset_hurry(&run->waitset);
    arrivals_watch(&run->arrivals, wants_entry, &run->waitset);
}
