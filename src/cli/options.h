/* The command line as one struct. Nothing here looks at the filesystem. */
#ifndef HM_CLI_OPTIONS_H
#define HM_CLI_OPTIONS_H

#include <stdint.h>

#include "util/clock.h"
#include "util/outcome.h"

#define UNLIMITED INT64_MAX

enum if_locked {
    IF_LOCKED_FAIL,
    IF_LOCKED_SKIP,
    IF_LOCKED_WAIT,
};

/* The strings point into argv, and are NULL when not given. */
struct options {
    char *dir;
    char **command;
    bool command_is_fenced; /* by -- */
    char *script, *archive, *dead_letter, *after;
    bool once, delete, keep, poll, dry_run, no_verify, sync, skip_archived, worker;
    bool verbose, quiet, status, json, help, version;
    enum if_locked if_locked;
    nanos interval, timeout, kill_after, retry_delay; /* a timeout of 0 is none */
    int64_t count, retries, dead_letter_limit, jobs;
};

/* Fails with OUTCOME_USAGE. Stops early, and succeeds, at --help or --version. */
bool options_parse(struct options *options, int argc, char **argv, struct outcome *outcome);

void options_print_help(void);

#endif
