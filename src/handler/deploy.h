/*
 * Notices when the handler's own files are written under us, as when someone deploys with cp.
 *
 * A shell reads its script as it goes, and an empty script exits 0. So a handler whose file is
 * being written can succeed without doing its work. Nothing starts while one is open for writing,
 * and an attempt during which one was written does not count.
 */
#ifndef HM_HANDLER_DEPLOY_H
#define HM_HANDLER_DEPLOY_H

#include "fs/volume.h"
#include "handler/command.h"
#include "util/waitset.h"

struct handler_file {
    const char *path;
    struct stat status; /* at the last look */
    enum volume volume;
    int fd;    /* on a local disk; it shows a write even after the name has been replaced */
    int watch; /* on its directory, which shows a write to whatever has the name */
    char name[NAME_SIZE];
    bool is_being_written; /* as far as events tell */
};

struct deploy {
    struct handler_file files[2]; /* the program, and its script if it is an interpreter */
    size_t count;
    bool uses_events;
    int events;
    int64_t writes;           /* how many we have noticed */
    const char *last_written; /* a path */
    bool is_waiting, has_given_up;
    nanos unusable_since, busy_since; /* or NEVER */
    nanos retry_at;                   /* after an exec that found the program busy, or else 0 */
};

void deploy_init(struct deploy *deploy, const struct command *command, bool uses_events);

/* Ends all these checks, and frees what they hold. */
void deploy_end(struct deploy *deploy);

/*
 * Call just before a start. It sets is_waiting if the handler may not start yet, and then the
 * caller is to call again on later passes. It fails once a file has been unusable for too long.
 */
bool deploy_check(struct deploy *deploy, struct waitset *waitset, struct outcome *outcome);

/* Call after each end. Returns true if the exec found the program busy, and may be repeated. */
bool deploy_awaits_writer(struct deploy *deploy, const struct outcome *ending);

/*
 * Call after each end, with `writes` as it was at the start. Returns the path of a file whose
 * change may have spoiled that attempt, or NULL.
 */
const char *deploy_changed_file(struct deploy *deploy, int64_t writes, bool has_failed);

#endif
