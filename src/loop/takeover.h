/*
 * Makes this run DIR's one consumer. It takes the lock, waits for any handlers of a killed run, and
 * clears up what that run left. The waits are deadlines in the loop, so a signal ends them at once.
 */
#ifndef HM_LOOP_TAKEOVER_H
#define HM_LOOP_TAKEOVER_H

#include "loop/run.h"

/* Starts as all zeroes. */
struct takeover {
    enum {
        TAKEOVER_LOCKING,
        TAKEOVER_AWAITING_HANDLERS,
        TAKEOVER_DONE
    } stage;
    size_t next_handler;
    pid_t announced; /* the handler that we have said we wait for */
    nanos give_up_at;
};

/* Call on each pass until the stage is TAKEOVER_DONE. If that cannot be, it stops the run. */
void takeover_advance(struct takeover *takeover, struct run *run);

/* Brings back the entries whose work may be lost. If that finds no room, it frees the trash. */
bool takeover_recover(struct run *run, struct outcome *outcome);

#endif
