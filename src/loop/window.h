/*
 * The entries that are under way, in the order of their admission.
 *
 * Entries that go to one handler together form a batch, and share its state, attempt and result.
 * Without --batch, every batch is one entry. Dispatch admits entries, and settle alone retires
 * them. src/README has a diagram of the states.
 */
#ifndef HM_LOOP_WINDOW_H
#define HM_LOOP_WINDOW_H

#include "commit/commit.h"
#include "handler/handler.h"
#include "spool/queue.h"
#include "spool/workdir.h"

enum batch_state {
    BATCH_WAITING,         /* for its next attempt, with no payload open */
    BATCH_VERIFYING,       /* its payloads are being opened, hashed and compared */
    BATCH_COPYING,         /* they are being copied (on a thread), or wait for room */
    BATCH_READY,           /* for a handler */
    BATCH_RUNNING,         /* a handler has it */
    BATCH_CLEARING,        /* its handler has ended, and its copies are being removed */
    BATCH_ANSWERED,        /* its result is final, and waits to be judged */
    BATCH_WRITING,         /* its output is being written (on a thread) */
    BATCH_AWAITING_READER, /* its output is still in our stdout's pipe */
    BATCH_COMMITTING,      /* it is leaving DIR (on a thread) */
};

/* Why an entry may need no handler. */
enum skip_reason {
    SKIP_NEVER,
    SKIP_IF_ARCHIVED,
    SKIP_IF_REMEMBERED,
};

struct entry {
    const char *name;
    struct payload *payload; /* NULL until it is verified */
    bool has_changed_before;
    bool is_new; /* no handler can have seen its name before this run */
};

/* What loop/copying.c keeps about a batch. */
struct batch_copies {
    struct workdir *workdir; /* of the latest attempt, or NULL */
    struct usage size;       /* of its copies; an estimate until they are made */
    struct usage room;       /* that they may take */
    struct usage of_others;  /* the size of the other attempts' copies, when these were begun */
    bool was_tried;          /* the copying has begun, and its result is yet to be taken */
    bool must_be_alone;      /* it waits until no other attempt has copies */
    int dir_error;           /* why DIR had no room, so that TMPDIR is tried; or 0 */
};

struct batch {
    struct batch *previous, *next;
    enum batch_state state;
    nanos since; /* when it came into that state */
    struct entry *entries;
    size_t count;
    size_t verified;         /* how many entries, from the first on, have their payload */
    size_t argument_size;    /* of their paths */
    bool may_grow;           /* it has had no attempt yet, and is the last in the window */
    bool waits_for_previous; /* it may not start while the batch before is in the window */
    bool follows_kept_entry; /* an earlier entry has been left in DIR */
    bool is_half;            /* it is half of a batch that failed */
    enum skip_reason skip_reason;

    int64_t attempt, tempfails;
    int discarded_attempts; /* in a row, because the handler's file was written */
    bool has_asked_for_room;
    nanos retry_at;   /* 0 unless it waits out a delay */
    nanos retry_time; /* the same by the wall clock */
    nanos look_at;    /* when to check, during that delay, whether an entry has gone */

    /* This attempt. Each of the two results is set at most once. */
    nanos started;
    int64_t deploy_writes; /* at its start */
    bool was_sent;
    bool ended_before_stop; /* its handler ended while the run was not yet stopping */
    struct handler_result result;
    struct outcome trouble; /* what has gone wrong outside the handler */

    struct batch_copies copies;

    /*
     * While is_on_thread is set, that thread owns the payloads, the trouble, the workdir and the
     * members below. It may only read the rest.
     */
    struct run *run;
    void (*task)(struct batch *batch);
    atomic_bool is_on_thread;
    struct payload *candidate; /* is verified, and joins once it has been compared */
    enum skip_reason candidate_skip;
    struct commit commit;
    struct dead_letter letter;
};

/* All zeroes is an empty window. */
struct window {
    struct batch *first, *last;
    size_t length; /* in batches */
    struct queue names;
};

/* Adds a batch at the end, with no entries yet, in BATCH_VERIFYING. */
struct batch *window_open_batch(struct window *window);
void window_admit(struct window *window, struct batch *batch, const char *name);

/* Moves the entries from `index` on, which have no payload, to a waiting batch that follows. */
void window_split(struct window *window, struct batch *batch, size_t index);

/* Forgets the first `count` entries, which have no payload, and the batch too if none remains. */
void window_remove(struct window *window, struct batch *batch, size_t count);

bool window_has_state(const struct window *window, enum batch_state state);

/* Aborts on a move that the diagram lacks, or on flags that contradict the new state. */
void batch_set_state(struct batch *batch, enum batch_state state);

/* Returns true once a handler has been given the batch, or it has turned out to need none. */
bool batch_is_past_start(const struct batch *batch);

/* Closes *payload unless it is NULL, and sets it to NULL. */
void batch_drop_payload(struct payload **payload);

/* Lets go of all that the last attempt held. */
void batch_end_attempt(struct batch *batch);

/* Makes it wait for another attempt, which verifies its entries again, since they may change. */
void batch_put_back(struct batch *batch);

/* Returns the path that its handler gets for that entry. The caller frees it. */
char *batch_path(const struct batch *batch, size_t index);

/* Returns an open file for its handler's standard input, or -1 if that is the file at its path. */
int batch_input(const struct batch *batch, size_t index);

/* Returns the directory in which its handler has left something, or NULL. */
const char *batch_leftovers(const struct batch *batch);

/* Returns the end of what its handler wrote, as a file no more readable than the payloads. */
struct contents batch_stderr(const struct batch *batch);

/* "NAME", or "FIRST to LAST (N payloads)". */
struct batch_label {
    char text[2 * NAME_SIZE + 32];
};
struct batch_label batch_label(const struct batch *batch);

#endif
