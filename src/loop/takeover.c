#include "config.h"

#include "loop/takeover.h"

#include <stdlib.h>

#include "util/message.h"
#include "util/units.h"

#define RETRY_INTERVAL (100 * MILLISECOND)

/* In this file a step that must wait fails with OUTCOME_OK. */
static bool try_later(struct run *run, struct outcome *outcome)
{
    waitset_until(&run->waitset, clock_now() + RETRY_INTERVAL);
    outcome_clear(outcome);
    return false;
}

static bool lock(struct takeover *takeover, struct run *run, struct outcome *outcome)
{
    const struct options *options = run->options;
    if (!spool_check(run->spool, outcome))
        return false;
    if (!spool_lock(run->spool, outcome))
        return outcome->kind == OUTCOME_LOCKED && options->if_locked == IF_LOCKED_WAIT &&
               try_later(run, outcome);
    takeover->stage = TAKEOVER_OUTWAITING;
    takeover->give_up_at = options->timeout ? clock_now() + options->timeout : NEVER;
    return state_open(&run->state, run->spool, outcome);
}

static bool wait_for(struct takeover *takeover, struct run *run, const struct flight *flight,
                     struct outcome *outcome)
{
    pid_t leader = flight->session.leader;
    outcome_fail(outcome, OUTCOME_LOCKED,
                 "%s: the handler of a killed run is still at work (process group %ld)",
                 *flight->id ? flight->id : run->spool->dir.path, (long)leader);
    if (run->options->if_locked == IF_LOCKED_SKIP || clock_now() >= takeover->give_up_at)
        return false;
    if (takeover->announced != leader)
        message_warn("%s; waiting for it to end", outcome->reason);
    takeover->announced = leader;
    waitset_until(&run->waitset, takeover->give_up_at);
    return try_later(run, outcome);
}

static bool outwait(struct takeover *takeover, struct run *run, struct outcome *outcome)
{
    for (; takeover->next_flight < run->state.flight_records; takeover->next_flight++) {
        struct flight flight;
        if (!state_read_flight(&run->state, takeover->next_flight, &flight, outcome))
            return false;
        if (session_is_alive(&flight.session))
            return wait_for(takeover, run, &flight, outcome);
    }
    return true;
}

static bool prepare_dest(struct run *run, struct dest *dest, struct outcome *outcome)
{
    return !dest->path ||
           (dest_prepare(dest, outcome) && staging_prepare(dest, &run->mover, outcome));
}

static bool take_charge(struct takeover *takeover, struct run *run, struct outcome *outcome)
{
    if ((takeover->stage == TAKEOVER_LOCKING && !lock(takeover, run, outcome)) ||
        !outwait(takeover, run, outcome))
        return false;
    if (run->state.garbled)
        message_warn("%s was unreadable in part; HM_REDELIVERED may be 0 for a repeat",
                     run->state.path);
    return state_reset(&run->state, outcome) && trash_open(&run->trash, outcome) &&
           prepare_dest(run, &run->archive, outcome) &&
           prepare_dest(run, &run->dead_letters, outcome);
}

/* --keep takes no lock, and reads the state only for its hints. */
static bool look_on(struct run *run)
{
    struct outcome reading;
    if (!state_open(&run->state, run->spool, &reading))
        message_warn("%s; HM_REDELIVERED may be 0 for a repeat", reading.reason);
    return true;
}

static const char *scratch_directory(const struct run *run)
{
    if (run->trash.dir.path)
        return run->trash.dir.path;
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

static bool open_for_business(struct run *run, struct outcome *outcome)
{
    const struct options *options = run->options;
    if (options->jobs > 1 && !options->worker)
        run->handler_setup.capture_directory = scratch_directory(run);
    (void)outcome;
    arrivals_start(&run->arrivals, run->spool,
                   (struct arrivals_setup){.after = options->after,
                                           .use_events = !options->poll,
                                           .entries_stay = options->keep,
                                           .interval = options->interval});
    return true;
}

void takeover_advance(struct takeover *takeover, struct run *run)
{
    struct outcome outcome;
    if ((run->options->keep ? look_on(run) : take_charge(takeover, run, &outcome)) &&
        open_for_business(run, &outcome))
        takeover->stage = TAKEOVER_DONE;
    else if (outcome.kind == OUTCOME_LOCKED && run->options->if_locked == IF_LOCKED_SKIP)
        run->stopping = true;
    else if (outcome.kind != OUTCOME_OK)
        run_halt(run, NULL, &outcome);
}
