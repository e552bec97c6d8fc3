/*
 * What one run leaves for the next, and for --status: DIR/.hm-consume/state.
 *
 * Record 0 is the history and record 1 the last failure. Each one after that is a handler's. None
 * of it decides whether an entry is delivered, so a record that is short or garbled counts as
 * absent. A state that was opened without the lock keeps its changes in memory.
 */
#ifndef HM_SPOOL_STATE_H
#define HM_SPOOL_STATE_H

#include "handler/handler_record.h"
#include "spool/history.h"
#include "spool/spool.h"

#define STATE_MOST_HANDLERS 1024

struct failure {
    char name[NAME_SIZE]; /* "" for none */
    char reason[700];
    nanos time;
};

struct state {
    int fd;
    char *path;
    bool writable;
    bool garbled; /* some record was unreadable */
    struct history history;
    struct failure failure;
    size_t handler_count; /* as the file was found */
};

/* An empty state, not yet tied to its file. Pair it with state_close. */
void state_init(struct state *state, const struct spool *spool);

/* Loads the file. It is writable if we hold the spool's lock. */
bool state_open(struct state *state, const struct spool *spool, struct outcome *outcome);
void state_close(struct state *state);

/* Each saves that member of the struct. The history's double_extensions are stored with the
 * activity. */
bool state_save_history(const struct state *state, struct outcome *outcome);
bool state_save_failure(const struct state *state, struct outcome *outcome);

bool state_read_handler(struct state *state, size_t number, struct handler_record *record,
                        struct outcome *outcome);

/* Where that handler writes its record. */
struct record_slot state_handler_slot(const struct state *state, size_t number);

/* Drops the handlers of earlier runs, and mends any garbled record. */
bool state_reset(struct state *state, struct outcome *outcome);

#endif
