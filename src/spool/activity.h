/*
 * What a consumer is doing and has last done, for --status. It lies in DIR/.hm-consume:
 *
 *     activity       record 0: the phase, a retry's attempt and time, a success's id and time
 *                    record 1: a halt's entry, reason and time, and 1 if the entry is suspect
 *                    record 2: the history's double_extensions
 *     stderr         the end of what the last failure's handler wrote
 *     dead-letters   the path of the dead-letter directory that was given last
 *
 * Delivery does not depend on any of it, so the first failure to write gives a warning, and no
 * more. Without the lock, changes stay in memory.
 */
#ifndef HM_SPOOL_ACTIVITY_H
#define HM_SPOOL_ACTIVITY_H

#include "spool/state.h"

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

struct activity {
    const struct spool *spool;
    int fd;
    bool has_warned;
    nanos save_at;
    enum phase phase;
    struct retry retry;
    char success_id[NAME_SIZE]; /* "" for none */
    nanos success_time;
    struct failure halt; /* none if it has no reason; it may have no name */
    bool halt_is_suspect;
};

const char *activity_phase_name(enum phase phase);

void activity_init(struct activity *activity, const struct spool *spool);
void activity_close(struct activity *activity);

/* Also loads the double_extensions into the state, which must be open. */
void activity_open(struct activity *activity, struct state *state);

/* These two take effect with activity_save. */
void activity_set_phase(struct activity *activity, enum phase phase, struct retry retry);
void activity_set_success(struct activity *activity, const char *id);

/* Writes if something has changed. A success alone may wait; this returns until when, or NEVER. */
nanos activity_save(struct activity *activity);

/* NULL erases. */
void activity_save_halt(struct activity *activity, const struct failure *halt, bool is_suspect);
void activity_save_extensions(struct activity *activity, const struct history *history);
/* No bytes erase. */
void activity_save_stderr(struct activity *activity, struct contents text);
void activity_save_dead_letters(struct activity *activity, const char *path);

/* As dir_read_file. */
size_t activity_read_stderr(const struct spool *spool, char *bytes, size_t size);
size_t activity_read_dead_letters(const struct spool *spool, char *path, size_t size);

#endif
