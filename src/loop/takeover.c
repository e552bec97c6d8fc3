#include "config.h"

#include "loop/takeover.h"

#include <fcntl.h>

#include "commit/recover.h"
#include "util/message.h"
#include "util/text.h"

#define RETRY_INTERVAL (100 * MILLISECOND)

enum step {
    STEP_DONE,
    STEP_LATER,
    STEP_FAILED, /* the outcome says why */
};

static enum step lock(struct takeover *takeover, struct run *run, struct outcome *outcome)
{
    const struct settings *settings = run->settings;
    if (!spool_check(run->spool, outcome) || !spool_lock(run->spool, outcome))
        return outcome->kind == OUTCOME_LOCKED && settings->if_locked == IF_LOCKED_WAIT
                   ? STEP_LATER
                   : STEP_FAILED;
    takeover->stage = TAKEOVER_AWAITING_HANDLERS;
    takeover->give_up_at = settings->timeout ? clock_now() + settings->timeout : NEVER;
    return state_open(&run->state, outcome) ? STEP_DONE : STEP_FAILED;
}

static enum step wait_for(struct takeover *takeover, struct run *run,
                          const struct handler_record *record, struct outcome *outcome)
{
    pid_t leader = record->session.leader;
    outcome_fail(outcome, OUTCOME_LOCKED,
                 "%s: the handler of a killed run is still at work (process group %ld)",
                 *record->id ? record->id : run->spool->dir.path, (long)leader);
    if (run->settings->if_locked == IF_LOCKED_SKIP || clock_now() >= takeover->give_up_at)
        return STEP_FAILED;
    if (takeover->announced != leader)
        message_warn("%s; waiting for it to end%s", outcome->reason,
                     session_can_tell_reuse() ? "" : ", or to be an hour old");
    takeover->announced = leader;
    waitset_until(&run->waitset, takeover->give_up_at);
    return STEP_LATER;
}

static enum step await_old_handlers(struct takeover *takeover, struct run *run,
                                    struct outcome *outcome)
{
    for (; takeover->next_handler < run->state.handler_count; takeover->next_handler++) {
        struct handler_record record;
        if (!state_read_handler(&run->state, takeover->next_handler, &record, outcome))
            return STEP_FAILED;
        if (handler_record_is_live(&record))
            return wait_for(takeover, run, &record, outcome);
    }
    return STEP_DONE;
}

bool takeover_recover(struct run *run, struct outcome *outcome)
{
    const char *archive = run->archive.path;
    if (recover(&run->state, archive, &run->is_incomplete, outcome))
        return true;
    if (!outcome_lacks_space(outcome))
        return false;
    trash_free_filed(&run->trash);
    return recover(&run->state, archive, &run->is_incomplete, outcome);
}

static bool try_dest(struct run *run, struct dest *dest, struct outcome *outcome)
{
    return dest_prepare(dest, outcome) && staging_prepare(dest, &run->mover, outcome);
}

static bool prepare_dest(struct run *run, struct dest *dest, struct outcome *outcome)
{
    if (!dest->path || try_dest(run, dest, outcome))
        return true;
    if (!outcome_lacks_space(outcome) || !dest_shares_disk(dest))
        return false;
    trash_free_filed(&run->trash);
    return try_dest(run, dest, outcome);
}

static bool clear_up(struct run *run, struct outcome *outcome)
{
    spool_clear_debris(run->spool);
    copier_clear_debris(&run->copier);
    /* The recovery can add to the records of `handled`, so it comes before they are loaded. */
    if (!state_reset(&run->state, outcome) || !takeover_recover(run, outcome) ||
        !handled_load(&run->handled, outcome) || !prepare_dest(run, &run->archive, outcome) ||
        !prepare_dest(run, &run->dead_letters, outcome) || !trash_open(&run->trash, outcome))
        return false;
    if (run->dead_letters.path)
        state_save_dead_letters(&run->state, run->dead_letters.path);
    byproducts_load(&run->byproducts);
    run->handler_setup.scratch = run->spool->hidden;
    return true;
}

static enum step take_charge(struct takeover *takeover, struct run *run, struct outcome *outcome)
{
    enum step step = takeover->stage == TAKEOVER_LOCKING ? lock(takeover, run, outcome) : STEP_DONE;
    if (step == STEP_DONE)
        step = await_old_handlers(takeover, run, outcome);
    return step == STEP_DONE && !clear_up(run, outcome) ? STEP_FAILED : step;
}

/* --keep takes no lock, and reads the state only for its hints. */
static enum step prepare_to_keep(struct run *run)
{
    struct outcome reading;
    if (!state_open(&run->state, &reading))
        message_warn("%s; HM_REDELIVERED may be 0 for a payload that was delivered before",
                     reading.reason);
    run->handler_setup.scratch = (struct dir){.fd = AT_FDCWD, .path = create_tmpdir()};
    return STEP_DONE;
}

static void start_work(struct run *run)
{
    const struct settings *settings = run->settings;
    text_copy(run->last_started, sizeof run->last_started,
              settings->keep ? "" : run->state.history.last_file);
    run_create_handlers(run);
    bool is_archive;
    (void)dest_was_archive(&run->spool->dir, &is_archive, OUTCOME_IGNORED);
    arrivals_start(&run->arrivals, run->spool,
                   (struct arrivals_setup){.selection = settings->selection,
                                           .use_events = !settings->poll,
                                           .entries_stay = settings->keep,
                                           .is_archive = is_archive,
                                           .interval = settings->interval});
    waitset_hurry(&run->waitset);
}

static bool needs_no_word(const struct run *run, const struct outcome *outcome)
{
    if (outcome->kind == OUTCOME_LOCKED)
        return run->settings->if_locked == IF_LOCKED_SKIP;
    return outcome->kind == OUTCOME_STOPPED;
}

void takeover_advance(struct takeover *takeover, struct run *run)
{
    struct outcome outcome;
    enum step step =
        run->settings->keep ? prepare_to_keep(run) : take_charge(takeover, run, &outcome);
    if (step == STEP_DONE && output_init(&run->output, &outcome)) {
        start_work(run);
        takeover->stage = TAKEOVER_DONE;
    } else if (step == STEP_LATER) {
        waitset_until(&run->waitset, clock_now() + RETRY_INTERVAL);
    } else if (needs_no_word(run, &outcome)) {
        run->stopping = true;
    } else {
        run_halt(run, &outcome);
    }
}
