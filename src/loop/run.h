/*
 * The state of one run, which the stages of the loop share.
 *
 * Every reason to end (a halt, a signal, nothing left) sets `stopping`, after which nothing starts
 * and the loop waits for what is under way.
 */
#ifndef HM_LOOP_RUN_H
#define HM_LOOP_RUN_H

#include "commit/output.h"
#include "handler/deploy.h"
#include "loop/settings.h"
#include "loop/window.h"
#include "payload/prefetch.h"
#include "report/advice.h"
#include "spool/arrivals.h"
#include "spool/byproducts.h"
#include "spool/copier.h"
#include "spool/handled.h"
#include "spool/state.h"

struct run {
    const struct settings *settings;
    size_t batch_size;  /* the most entries in one */
    size_t ahead_size;  /* the most entries that are opened ahead of their turn */
    size_t window_size; /* the most batches that are admitted at once */
    nanos began;        /* by the wall clock */

    struct spool *spool;
    struct state state;
    struct handled handled;
    struct arrivals arrivals;
    struct byproducts byproducts;
    struct prefetch prefetch;
    struct copier copier;
    struct window window;
    struct queue listed_again; /* names in the window that may have arrived anew */
    char last_started[NAME_SIZE];

    struct handler_setup handler_setup;
    struct handler *handlers, *handlers_end; /* none until DIR is ours */
    struct deploy deploy;
    struct output output;
    struct dest archive, dead_letters;
    struct lock_wait lock_wait;
    struct trash trash;
    struct thread_pool mover;  /* compares, clears copies away and commits */
    struct thread_pool writer; /* passes output on, which can block for good */
    struct waitset waitset;

    int64_t admitted, done; /* entries */
    bool is_incomplete;     /* it has made a dead letter, or could not recover an entry */
    bool is_ordered;        /* entries are judged only at the head of the window */
    bool awaits_exit;       /* the system has no room for another process until one of ours ends */
    bool has_told_of_edit;
    atomic_bool has_reported_flush; /* a commit under --sync has failed with the flush's failure */
    bool stopping;
    nanos give_up_at;        /* after a signal, the end of any wait for stdout's reader */
    enum exit_status status; /* of the first halt, which is the state's failure */
    struct halt halt;
};

void run_init(struct run *run, const struct settings *settings, struct spool *spool,
              struct command *command);

/* Call this once the state is open. */
void run_create_handlers(struct run *run);

/* The window must be empty. This waits for the threads. */
void run_free(struct run *run);

/* Prints a failure that concerns no entry, and stops. The first failure gives the exit status. */
void run_halt(struct run *run, const struct outcome *outcome);

/* Does the same for a batch's failure. */
void run_halt_on(struct run *run, const struct batch *batch, const struct outcome *outcome,
                 bool is_suspect);

/* Keeps a batch's failure for --status, until run_forget_entry. */
void run_record_retry(struct run *run, const struct batch *batch, const struct outcome *outcome);

/* Drops whatever is stored about an entry that has left DIR. */
void run_forget_entry(struct run *run, const char *name);

/* Has a thread call `task`. Until that has returned, is_on_thread is set. */
void run_offload(struct run *run, struct batch *batch, void (*task)(struct batch *batch));

/* Prints the line of --verbose for one entry of a batch. */
void run_log_entry(const struct run *run, const struct batch *batch, size_t index,
                   const char *fate);

#endif
