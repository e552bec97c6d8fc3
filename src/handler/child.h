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

/*
 * Records a handler's session where a successor will find it. It is called in the child before the
 * exec, so it may only compute and write, and fails by returning false with errno set.
 */
struct announcer {
    bool (*announce)(void *context, const struct session *session);
    void *context;
    const char *path; /* of the record, for messages */
};

/* What becomes descriptors 0, 1 and 3; -1 leaves ours. The caller still owns them. */
struct child_streams {
    int input, output, reply;
};

struct child {
    struct command *command;
    struct announcer announcer;
    struct session session; /* leader is 0 when there is no process */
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

void child_init(struct child *child, struct command *command, struct announcer announcer);
void child_free(struct child *child);

bool child_spawn(struct child *child, const struct delivery *delivery, struct child_streams streams,
                 struct outcome *outcome);
bool child_exists(const struct child *child);
void child_offer_exit(struct child *child, pid_t pid, int wait_status);

/* Sends TERM to the whole session, and KILL after `grace` to whatever remains of it. */
void child_stop(struct child *child, nanos grace);

/* Call on every pass. After child_stop it is true only when the whole session has ended. */
bool child_is_over(struct child *child);
void child_watch(const struct child *child, struct waitset *waitset);

/* Always sets the outcome; OUTCOME_OK means exit status 0. */
void child_finish(struct child *child, struct outcome *outcome);

#endif
