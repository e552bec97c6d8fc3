#include "config.h"

#include "loop/dispatch.h"

#include <string.h>

#include "commit/transfer.h"
#include "loop/settle.h"
#include "payload/name.h"
#include "util/text.h"

static void launch(struct run *run, struct slot *slot)
{
    struct history *history = &run->state.history;
    struct delivery delivery = {.payload = slot->payload,
                                .attempt = slot->attempt,
                                .redelivered = history_may_have_seen(history, slot->payload)};
    history_note_start(history, slot->payload);
    slot->state = SLOT_RUNNING;
    if (!state_save_history(&run->state, &slot->outcome) ||
        !handler_start(&slot->handler, &delivery, &slot->outcome))
        settle(run, slot);
}

static void compare_with_archive(struct slot *slot)
{
    (void)transfer_find_repeat(&slot->run->archive, slot->payload, &slot->is_repeat,
                               &slot->outcome);
}

static void after_comparing(struct run *run, struct slot *slot)
{
    bool compared = slot->outcome.kind == OUTCOME_OK;
    if (compared && (run->stopping || !payload_is_untouched(slot->payload)))
        slot_wait(slot, 0);
    else if (compared && !slot->is_repeat)
        launch(run, slot);
    else
        settle(run, slot);
}

/* A commit that is bound to fail would have cron repeat the handler's effects every minute. */
static bool check_committable(struct run *run, struct slot *slot, bool *name_taken)
{
    *name_taken = run->options->skip_archived && dest_has_name(&run->archive, slot->name);
    return run->options->keep ||
           (spool_check_removable(run->spool, slot->payload, &slot->outcome) &&
            (!run->archive.path || dest_check(&run->archive, slot->payload, &slot->outcome)));
}

static void begin_attempt(struct run *run, struct slot *slot)
{
    bool name_taken = false;
    slot->started = clock_now();
    slot->is_repeat = false;
    history_screen(&run->state.history, slot->payload, &slot->outcome);
    if (slot->outcome.kind != OUTCOME_OK || !spool_check(run->spool, &slot->outcome) ||
        !check_committable(run, slot, &name_taken))
        settle(run, slot);
    else if (name_taken && run->options->skip_archived)
        slot_offload(slot, SLOT_COMPARING, compare_with_archive);
    else
        launch(run, slot);
}

/* Returns false while the payload is still being verified. */
static bool fill(struct run *run, struct slot *slot, const char *name)
{
    if (run->trash.descriptors > 4) {
        thread_pool_wait(&run->trash.pool, MILLISECOND);
    }
    slot->payload = prefetch_take(&run->prefetch, name, &slot->outcome);
    if (!slot->payload) {
        waitset_hurry(&run->waitset);
        return false;
    }
    if (slot->state == SLOT_FREE) {
        text_copy(slot->name, sizeof slot->name, name);
        slot->attempt = 1;
        slot->was_rewritten = slot->listed_again = false;
        arrivals_take(&run->arrivals);
        run->taken++;
    }
    begin_attempt(run, slot);
    return true;
}

struct openings {
    struct slot *due;  /* for another attempt */
    struct slot *free; /* and ready for a payload */
    bool held;         /* an earlier entry has yet to start, so no later one may */
};

static struct openings find_openings(struct run *run)
{
    struct openings openings = {.held = run->taken >= run->options->count};
    for (struct slot *slot = run->slots; slot < run->slots_end; slot++) {
        openings.held |= slot->state == SLOT_WAITING || slot->state == SLOT_COMPARING;
        if (!handler_is_ready(&slot->handler))
            continue;
        if (slot->state == SLOT_FREE && !openings.free)
            openings.free = slot;
        else if (slot->state == SLOT_WAITING && clock_now() < slot->retry_at)
            waitset_until(&run->waitset, slot->retry_at);
        else if (slot->state == SLOT_WAITING && !openings.due)
            openings.due = slot;
    }
    return openings;
}

static struct slot *slot_with_id(struct run *run, const char *name)
{
    for (struct slot *slot = run->slots; slot < run->slots_end; slot++) {
        if (slot->state != SLOT_FREE && name_compare_ids(slot->name, name) == 0)
            return slot;
    }
    return NULL;
}

/* The next entry, passing over the ones in flight, which a listing shows again. */
static const char *next_name(struct run *run, bool *id_in_flight)
{
    for (;;) {
        const char *name = arrivals_next(&run->arrivals);
        struct slot *slot = name ? slot_with_id(run, name) : NULL;
        *id_in_flight = slot != NULL;
        if (!slot || strcmp(slot->name, name) != 0)
            return name;
        slot->listed_again = true;
        arrivals_take(&run->arrivals);
    }
}

/* Returns whether an entry was taken, so that there may be room for another. */
static bool dispatch_one(struct run *run)
{
    struct openings openings = find_openings(run);
    if (openings.due)
        return fill(run, openings.due, openings.due->name);

    bool hungry = openings.free && !openings.held;
    nanos last_listing = run->arrivals.listed_at;
    struct outcome outcome;
    if (!arrivals_update(&run->arrivals, hungry, &outcome)) {
        run_halt(run, NULL, &outcome);
        return false;
    }
    /* A name with the id of one in flight may be that handler's temporary file: let it finish. */
    bool id_in_flight;
    const char *name = next_name(run, &id_in_flight);
    if (name && hungry && !id_in_flight && run->arrivals.listed_at != last_listing)
        waitset_hurry(&run->waitset); /* a signal may have come while we listed */
    else if (name && hungry && !id_in_flight)
        return fill(run, openings.free, name);
    else if (name && !openings.held)
        prefetch_ahead(&run->prefetch, name, &run->waitset);
    arrivals_watch(&run->arrivals, hungry, &run->waitset);
    return false;
}

static bool goal_reached(const struct run *run)
{
    return run_busy_slots(run) == 0 && (run->taken >= run->options->count ||
                                        (run->options->once && arrivals_exhausted(&run->arrivals)));
}

void dispatch(struct run *run)
{
    for (struct slot *slot = run->slots; slot < run->slots_end; slot++) {
        if (slot_work_is_done(slot, SLOT_COMPARING))
            after_comparing(run, slot);
    }
    /* Bounded, so that a long row of entries that need no handler cannot delay a signal. */
    bool more = true;
    for (int64_t turn = 0; more && !run->stopping && turn <= run->options->jobs; turn++)
        more = dispatch_one(run);
    if (more && !run->stopping)
        waitset_hurry(&run->waitset);
    run->stopping |= goal_reached(run);
}
