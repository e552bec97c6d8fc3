/*
 * Gives payloads to the user's command, one at a time, and reports how each ended.
 *
 * A per-payload process is a worker whose exit is its answer; nothing above this file knows the
 * difference. After handler_start, call handler_advance and handler_watch on every pass. Each
 * payload gets exactly one HANDLER_ANSWERED. When we had to stop the process, that comes only after
 * all of it has ended, so a retry never overlaps it.
 */
#ifndef HM_HANDLER_HANDLER_H
#define HM_HANDLER_HANDLER_H

#include "handler/capture.h"
#include "handler/child.h"
#include "handler/worker.h"

/* The most that one handler adds to the wait. */
#define HANDLER_WATCHES 2

/* Shared by all handlers of a run. */
struct handler_setup {
    struct command *command;
    bool is_worker;
    const char *capture_directory; /* NULL to let stdout through */
    nanos timeout;                 /* 0 for none */
    nanos kill_after;
    bool warned_of_flushing;
};

struct handler {
    struct handler_setup *setup;
    struct child child;
    struct capture capture;
    struct worker worker;
    bool busy;     /* a payload is outstanding */
    bool retiring; /* no payload will follow */
    nanos timeout_at, exit_by, warn_at;
    struct outcome verdict; /* once set, it overrules whatever the process returns */
};

enum handler_news {
    HANDLER_SILENT,
    HANDLER_ANSWERED, /* the outcome is the payload's */
    HANDLER_ENDED,    /* a worker has ended between payloads; a failure here is the run's */
};

void handler_init(struct handler *handler, struct handler_setup *setup, struct announcer announcer);
void handler_free(struct handler *handler);

bool handler_is_ready(const struct handler *handler);

/* On failure nothing was started, and no answer follows. */
bool handler_start(struct handler *handler, const struct delivery *delivery,
                   struct outcome *outcome);

enum handler_news handler_advance(struct handler *handler, struct outcome *outcome);
void handler_watch(struct handler *handler, struct waitset *waitset);

/* Ends the process as a timeout does. Its payload gets OUTCOME_STOPPED. */
void handler_abort(struct handler *handler);

/* Lets an idle worker finish. Keep advancing until handler_has_ended. */
void handler_retire(struct handler *handler);
bool handler_has_ended(const struct handler *handler);

#endif
