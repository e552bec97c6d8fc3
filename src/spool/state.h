/*
 * What one run leaves for the next, and for --status. It lies in DIR/.hm-consume:
 *
 *     state          record 0: the history
 *                    record 1: the last failure, as in struct failure
 *                    each further record: one handler
 *     activity       record 0: as in struct activity
 *     stderr         the end of what the last failure's handler wrote, if that was captured
 *     dead-letters   the path of the dead-letter directory that was given last
 *
 * Up to 1.1.0 a failure had only its first three fields. A halt was record 1 of activity, with a
 * fourth for is_suspect, and before that file existed every failure was a halt.
 *
 * A record that is short or garbled counts as absent. That loses no payload, but it can make a
 * replay look new, so state_reset warns of it.
 *
 * The functions that take no outcome only warn when they cannot write, and do so once. Without the
 * spool's lock, all changes stay in memory.
 */
#ifndef HM_SPOOL_STATE_H
#define HM_SPOOL_STATE_H

#include "handler/session.h"
#include "payload/payload.h"
#include "spool/queue.h"
#include "spool/spool.h"

/* What we know of the payloads that were started so far. */
struct history {
    char highest_id[NAME_SIZE]; /* of all payloads that were ever started */
    char last_file[NAME_SIZE];  /* the file entry that was started last */
    int64_t dead_letters_in_a_row;
};

/* From now on, every id up to that of this name may have been seen. */
void history_note_id(struct history *history, const char *name);
void history_note_start(struct history *history, const struct payload *payload);

bool history_may_have_seen(const struct history *history, const struct payload *payload);

#define STATE_MOST_HANDLERS 1024
#define DEAD_LETTERS_FILE "dead-letters"
#define STDERR_FILE "stderr"

enum phase {
    PHASE_STOPPED,
    PHASE_IDLE,
    PHASE_WORKING,
    PHASE_RETRYING,
    PHASE_WAITING,
    PHASE_STOPPING,
    PHASE_HALTED, /* never stored: it follows from the failure */
};

struct activity {
    enum phase phase;
    int64_t retry_attempt; /* the one to come, or 0 for none */
    nanos retry_time;
    char success_id[NAME_SIZE]; /* "" for none */
    nanos success_time;
};

struct failure {
    char name[NAME_SIZE]; /* of its entry, or "" */
    char reason[700];     /* "" if there is no failure */
    nanos time;
    nanos since; /* that entry's first failure */
    enum outcome_kind kind;
    int error;
    bool is_halt;
    bool is_suspect;   /* the entry itself may be what is wrong */
    bool lacks_stderr; /* --capture-stderr would have kept some */
};

struct state_file {
    int fd;
    char *path;
    bool is_garbled; /* some record in it was unreadable */
};

struct state {
    const struct spool *spool;
    struct state_file main, extra; /* the latter is the file "activity" */
    size_t handler_count;          /* as the file was found */
    bool has_old_failure;          /* as 1.1.0 stored it */
    bool has_warned, has_news;

    struct history history;
    struct failure failure;
    struct activity activity;
};

const char *state_phase_name(enum phase phase);

/* Makes an empty state, not yet tied to its files. Pair it with state_close. */
void state_init(struct state *state, const struct spool *spool);
bool state_open(struct state *state, struct outcome *outcome);
void state_close(struct state *state);

/* For a new run: drops earlier handlers, and a failure that has passed. Mends the rest. */
bool state_reset(struct state *state, struct outcome *outcome);

bool state_read_handler(struct state *state, size_t number, struct handler_record *record,
                        struct outcome *outcome);

/* Returns the place where that handler writes its record. */
struct record_slot state_handler_slot(const struct state *state, size_t number);

bool state_save_history(const struct state *state, struct outcome *outcome);
bool state_sync(const struct state *state, struct outcome *outcome);

/* Sets the failure's times. `stderr_text` may be empty. */
void state_save_failure(struct state *state, struct failure failure, struct contents stderr_text);

/* Returns true until its entry has gone. One with no entry lasts until the next run. */
bool state_has_failure(const struct state *state);

/* Erases the failure, if it concerns this entry. */
bool state_forget_entry(struct state *state, const char *name, struct outcome *outcome);

/* The second writes what either has changed. */
void state_note_success(struct state *state, const char *id);
void state_save_activity(struct state *state, enum phase phase, int64_t retry_attempt,
                         nanos retry_time);

void state_save_dead_letters(struct state *state, const char *path);

#endif
