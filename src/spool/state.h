/*
 * What one run leaves for the next, and for --status: DIR/.hm-consume/state.
 *
 * Record 0 is the history, record 1 the last failure, and each one after that is a slot's flight.
 * None of it decides whether an entry is delivered, so a record that is short or garbled counts as
 * absent. A state that was opened read-only keeps its changes in memory.
 */
#ifndef HM_SPOOL_STATE_H
#define HM_SPOOL_STATE_H

#include "handler/session.h"
#include "spool/history.h"
#include "spool/spool.h"

#define STATE_PATH HIDDEN_DIRECTORY "/state"
#define STATE_MOST_FLIGHTS 1024

struct failure {
    char name[NAME_SIZE]; /* "" for none */
    char reason[700];
    nanos time;
};

/* A handler process, which a successor must outwait if we are killed. */
struct flight {
    struct session session;
    char id[NAME_SIZE]; /* "" for an idle worker */
    nanos since;
};

struct state {
    int fd;
    char *path;
    bool writable;
    bool garbled; /* some record was unreadable */
    struct history history;
    struct failure failure;
    size_t flight_records;
};

/* An empty state, not yet tied to its file. Pair it with state_close. */
void state_init(struct state *state, const struct spool *spool);

/* Loads the file. It is writable if we hold the spool's lock. */
bool state_open(struct state *state, const struct spool *spool, struct outcome *outcome);
void state_close(struct state *state);

/* Each saves that member of the struct. */
bool state_save_history(const struct state *state, struct outcome *outcome);
bool state_save_failure(const struct state *state, struct outcome *outcome);

/* An absent flight has a leader of 0. */
bool state_read_flight(struct state *state, size_t slot, struct flight *flight,
                       struct outcome *outcome);

/* NULL erases. Safe after vfork, and so fails with errno only. */
bool state_write_flight(const struct state *state, size_t slot, const struct flight *flight);

/* Drops the flights of earlier runs, and mends any garbled record. */
bool state_reset(struct state *state, struct outcome *outcome);

#endif
