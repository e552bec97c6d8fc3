/*
 * What one run leaves for the next, and for --status. It lies in DIR/.hm-consume:
 *
 *     state          record 0: the history
 *                    record 1: the last failure's entry, reason and time
 *                    each further record: one handler
 *     activity       record 0: the phase, a retry's attempt and time, a success's id and time
 *                    record 1: a halt's entry, reason and time, and 1 if the entry is suspect
 *     stderr         the end of what the last failure's handler wrote; empty if it was not captured
 *     dead-letters   the path of the dead-letter directory that was given last
 *
 * A record that is short or garbled counts as absent. That loses no payload, but it can make a
 * replay look new, or like a by-product, so state_reset warns of it.
 *
 * The functions that take no outcome only warn when they cannot write, and do so once. Without the
 * spool's lock, all changes stay in memory.
 */
#ifndef HM_SPOOL_STATE_H
#define HM_SPOOL_STATE_H

#include "handler/handler_record.h"
#include "spool/history.h"
#include "spool/spool.h"

#define STATE_MOST_HANDLERS 1024
#define DEAD_LETTERS_FILE "dead-letters"

enum phase {
    PHASE_STOPPED,
    PHASE_IDLE,
    PHASE_WORKING,
    PHASE_RETRYING,
    PHASE_WAITING,
    PHASE_STOPPING,
    PHASE_HALTED, /* never stored: it follows from `halt` */
};

struct retry {
    int64_t attempt; /* the one to come, or 0 for none */
    nanos time;
};

struct failure {
    char name[NAME_SIZE]; /* of the entry, or "" */
    char reason[700];
    nanos time;
};

struct state_file {
    int fd;
    char *path;
    bool is_garbled; /* some record in it was unreadable */
};

struct state {
    const struct spool *spool;
    struct state_file main, activity;
    size_t handler_count; /* as the file was found */
    bool has_warned;
    nanos save_at; /* when the phase and the success must next be written */

    struct history history;
    struct failure failure; /* there is none if it has no name */
    struct failure halt;    /* there is none if it has no reason */
    bool halt_is_suspect;
    enum phase phase;
    struct retry retry;
    char success_id[NAME_SIZE]; /* "" for none */
    nanos success_time;
};

const char *state_phase_name(enum phase phase);

/* Makes an empty state, not yet tied to its files. Pair it with state_close. */
void state_init(struct state *state, const struct spool *spool);
bool state_open(struct state *state, struct outcome *outcome);
void state_close(struct state *state);

/*
 * For a new run: drops earlier handlers, and any failure or halt that has passed. Mends the rest.
 */
bool state_reset(struct state *state, struct outcome *outcome);

bool state_read_handler(struct state *state, size_t number, struct handler_record *record,
                        struct outcome *outcome);

/* Returns the place where that handler writes its record. */
struct record_slot state_handler_slot(const struct state *state, size_t number);

bool state_save_history(const struct state *state, struct outcome *outcome);
bool state_sync(const struct state *state, struct outcome *outcome);

void state_save_failure(struct state *state, const struct failure *failure,
                        struct contents stderr_text);
void state_save_halt(struct state *state, const struct failure *halt, bool is_suspect);

/* Erases the failure and the halt, if they concern this entry. */
bool state_forget_entry(struct state *state, const char *name, struct outcome *outcome);

/* Returns true if the run halted on the last failure, so that both tell of one event. */
bool state_halted_on_failure(const struct state *state);

/* These two are written by state_save_phase. */
void state_set_phase(struct state *state, enum phase phase, struct retry retry);
void state_set_success(struct state *state, const char *id);

/* Writes what has changed. A success alone is put off briefly: returns until when, or NEVER. */
nanos state_save_phase(struct state *state);

void state_save_dead_letters(struct state *state, const char *path);

/* This works as dir_read_file does. */
size_t state_read_stderr(const struct spool *spool, char *bytes, size_t size);

/* Returns true if the last failure was a handler's, and ran without --capture-stderr. */
bool state_lacks_stderr(const struct spool *spool);

#endif
