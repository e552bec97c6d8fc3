/*
 * The state of one run, which the stages of the loop share.
 *
 * An entry occupies one slot from its first attempt until it is done with. Sequential delivery is
 * simply one slot. Every reason to end (a halt, a signal, nothing left) sets `stopping`, after
 * which nothing starts and the loop waits for what runs.
 */
#ifndef HM_LOOP_RUN_H
#define HM_LOOP_RUN_H

#include <stdatomic.h>

#include "cli/guards.h"
#include "cli/options.h"
#include "commit/commit.h"
#include "handler/handler.h"
#include "payload/prefetch.h"
#include "report/advice.h"
#include "report/progress.h"
#include "spool/arrivals.h"
#include "spool/state.h"

enum slot_state {
    SLOT_FREE,
    SLOT_RUNNING, /* its handler has the payload */
    SLOT_WAITING, /* for its next attempt */
    /* In these the mover thread owns the slot's payload, outcome and commit. */
    SLOT_COMPARING, /* with the archive, before the handler */
    SLOT_PASSING,   /* the handler's output on */
    SLOT_MOVING,    /* the entry out of DIR */
};

struct slot {
    struct run *run;
    enum slot_state state;
    char name[NAME_SIZE];
    struct payload *payload; /* NULL while free or waiting */
    int64_t attempt;
    nanos started, retry_at;
    bool was_rewritten;
    bool is_repeat;    /* the archive holds it already */
    bool listed_again; /* its name was reported while it was here, and may be a new arrival */
    bool flight_stale; /* its stored flight names a payload that the worker has answered */
    struct outcome outcome;
    struct handler handler;
    struct commit commit;
    struct commit_item item;
    struct dead_letter letter;
    const char *fate; /* what the commit does to it, for --verbose */
    void (*work)(struct slot *slot);
    atomic_bool work_done;
};

struct run {
    const struct options *options;
    struct spool *spool;
    struct dest archive, dead_letters;
    struct state state;
    struct arrivals arrivals;
    struct prefetch prefetch;
    struct trash trash;
    struct handler_setup handler_setup;
    struct thread_pool mover;
    struct waitset waitset;
    struct progress progress;
    struct slot *slots, *slots_end;

    int64_t taken, done; /* entries */
    bool made_dead_letters;
    bool stopping;
    struct halt halt;
};

void run_init(struct run *run, const struct options *options, struct spool *spool,
              const struct destinations *destinations, struct command *command);
/* Waits for the other threads. */
void run_free(struct run *run);

/* Prints the failure and stops. The first one gives the exit status. `name` may be NULL. */
void run_halt(struct run *run, const char *name, const struct outcome *outcome);

/* Keeps a failure for --status. */
void run_record_failure(struct run *run, const char *name, const struct outcome *outcome);

size_t run_busy_slots(const struct run *run);

/* Has the mover thread call `work`. slot_work_is_done turns true when it has returned. */
void slot_offload(struct slot *slot, enum slot_state state, void (*work)(struct slot *slot));
bool slot_work_is_done(struct slot *slot, enum slot_state state);

/* Stores that the slot's handler has no payload, or no longer exists. */
void slot_record_rest(struct slot *slot);

/* Lets go of the payload, and keeps the slot for another attempt at its name. */
void slot_wait(struct slot *slot, nanos delay);

/* Frees the slot. `done` is false if the entry still awaits a successful handler. */
void slot_release(struct slot *slot, bool done);

#endif
