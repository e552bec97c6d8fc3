/*
 * Notices when the handler's own files change under us, as when someone deploys with cp.
 *
 * A shell reads its script as it goes, and an empty script exits 0. So a handler whose file is
 * being written can succeed without doing its work. We look at the files before each start and
 * after each end: nothing starts while one is changing, and an attempt that a change may have
 * spoiled is void.
 */
#ifndef HM_HANDLER_DEPLOY_H
#define HM_HANDLER_DEPLOY_H

#include "handler/command.h"
#include "util/waitset.h"

/* The program, and the script if the program is an interpreter. */
#define DEPLOY_FILES 2

struct deploy_snapshot {
    nanos time; /* by the clock that stamps files */
    struct stat files[DEPLOY_FILES];
};

struct deploy {
    const char *paths[DEPLOY_FILES]; /* NULL where there is nothing to watch */
    struct deploy_snapshot last;
    bool is_waiting;
    nanos quiet_at;       /* nothing starts before this */
    nanos unusable_since; /* a file has been empty, missing or the like since then, or NEVER */
    nanos busy_since; /* every exec has found the program open for writing since then, or NEVER */
};

void deploy_init(struct deploy *deploy, const struct command *command);

/* Turns all these checks off. */
void deploy_ignore(struct deploy *deploy);

/*
 * Call just before a start. It sets is_waiting if the handler may not start yet, and then the
 * caller is to call again on later passes. It fails once a file has been unusable for too long.
 */
bool deploy_check(struct deploy *deploy, struct waitset *waitset, struct outcome *outcome);

/*
 * Call after each end. Returns true if the exec found the program busy, and is worth another try.
 */
bool deploy_awaits_writer(struct deploy *deploy, const struct outcome *ending);

/*
 * Call after each end, with `last` as it was at the start. Returns the path of a file whose change
 * makes that attempt void, or NULL.
 */
const char *deploy_find_spoiler(const struct deploy *deploy, const struct deploy_snapshot *start,
                                bool has_failed);

#endif
