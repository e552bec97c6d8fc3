/*
 * Gives payloads to the user's command, and reports how that ended.
 *
 * A handler is given one or more payloads, and gives one answer: a worker's is a line, and any
 * other process's is its exit status. The code above this file does not know the difference. Call
 * handler_advance and handler_watch on every pass. When we have had to stop the process, the answer
 * comes only after all that it started has ended, so a retry never overlaps it.
 */
#ifndef HM_HANDLER_HANDLER_H
#define HM_HANDLER_HANDLER_H

#include "handler/capture.h"
#include "handler/child.h"
#include "handler/open_watch.h"
#include "handler/worker.h"

/* The loop wakes this often while a suspension would put a timeout off, to measure one. */
#define HANDLER_TICK (100 * MILLISECOND)

/* Shared by all handlers of a run. */
struct handler_setup {
    struct command *command;
    struct dir scratch; /* for held output and the lists of batches; not owned */
    bool holds_output, captures_stderr;
    nanos timeout; /* 0 for none */
    nanos kill_after;
    struct open_watch open_watch;
    bool warned_of_flushing;
};

/* Its owner closes `output`. */
struct handler_result {
    bool is_final; /* nothing else may be read before this is set */
    struct outcome outcome;
    struct child_exit exit;
    bool timed_out;
    bool is_blameless; /* it failed, but not because of the payload */
    bool opened_last;  /* it opened a batch's last payload or list, or we cannot tell */
    int output;        /* a file with its held stdout, or -1 */
    char stderr_bytes[STDERR_TAIL_SIZE]; /* the end of what a failed handler wrote there */
    size_t stderr_length;
};

enum handler_state {
    HANDLER_ABSENT,   /* there is no process */
    HANDLER_IDLE,     /* a worker waits for a request */
    HANDLER_BUSY,     /* it is at work on its payloads */
    HANDLER_DRAINING, /* a worker's input is closed, and it is expected to exit */
    HANDLER_STOPPING, /* we have sent TERM, and `failure` says why */
};

struct handler {
    struct handler_setup *setup;
    enum handler_state state;
    struct handler_result *result; /* the answer that it owes, or NULL */
    bool is_dismissed;             /* no payload will follow */
    nanos timeout_at, exit_by, warn_at;
    struct outcome failure; /* while absent: how a worker failed between payloads */
    struct child child;
    struct worker worker;
    struct held_output output;
    struct stderr_tail stderr_tail;
    char *batch_path;
};

void handler_init(struct handler *handler, struct handler_setup *setup, struct record_slot slot);
void handler_free(struct handler *handler);

bool handler_is_ready(const struct handler *handler);

/* *result must stay in place until it is final, which is at once if nothing could be started. */
void handler_start(struct handler *handler, const struct delivery *deliveries, size_t count,
                   struct handler_result *result);

/*
 * Reads what the handler has written, and acts on deadlines that are before `now`. If this fails,
 * the run has failed, and no payload is to blame.
 */
bool handler_advance(struct handler *handler, nanos now, struct outcome *outcome);

void handler_watch(struct handler *handler, struct waitset *waitset);

/*
 * Call this when we have been suspended that long. A handler that writes to a pipe of ours may
 * have been blocked meanwhile, so its timeout is put off by as much.
 */
void handler_extend_timeout(struct handler *handler, nanos pause);

/* Ends the process as a timeout does. Its answer is OUTCOME_STOPPED. */
void handler_abort(struct handler *handler);

/*
 * Call this when no payload will follow. It lets an idle worker exit, and fails if the last worker
 * has failed.
 */
bool handler_dismiss(struct handler *handler, struct outcome *outcome);

#endif
