/*
 * One handler process, in a session of its own.
 *
 * child_spawn starts it; the loop reaps and offers each status through child_offer_exit; once
 * child_is_over, child_finish judges it and makes the struct ready for the next. "Could not run"
 * also arrives that way, and is told apart from "exited with 127".
 */
#ifndef HM_HANDLER_CHILD_H
#define HM_HANDLER_CHILD_H

#include "handler/command.h"
#include "handler/session.h"
#include "util/waitset.h"

/* The descriptors that become its 0 to 3. With -1 it inherits ours. The caller still owns them. */
struct child_streams {
    int input, output, errors, reply;
};

/* How a process ended. Each number is 0 unless it ended that way. */
struct child_exit {
    int status, signal;
};

struct child {
    const struct command *command;
    struct record_slot slot;
    struct handler_record record; /* its session has a leader of 0 when there is no process */
    bool reaped;
    int wait_status;
    enum {
        CHILD_RUNNING,
        CHILD_TERMINATED,
        CHILD_KILLED
    } stage;
    nanos kill_at;
    struct exec_error *exec_error;
};

void child_init(struct child *child, const struct command *command, struct record_slot slot);
void child_free(struct child *child);

/* Call command_fill first. The process stores its own record, with this id, before it execs. */
bool child_spawn(struct child *child, const char *id, struct child_streams streams,
                 struct outcome *outcome);

/* Stores the record anew: with another id, with "" for none, or as absent after child_finish. */
bool child_record(struct child *child, const char *id, struct outcome *outcome);

void child_offer_exit(struct child *child, pid_t pid, int wait_status);

/* Sends TERM to the whole session, and KILL after `grace` to whatever remains of it. */
void child_stop(struct child *child, nanos grace);

/* Call on every pass. After child_stop it waits for the whole session, until 5 s after KILL. */
bool child_is_over(struct child *child);
void child_watch(const struct child *child, struct waitset *waitset);

/* Always sets the outcome; OUTCOME_OK means exit status 0. */
struct child_exit child_finish(struct child *child, struct outcome *outcome);

#endif
