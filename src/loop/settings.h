/* What the command line asks for. */
#ifndef HM_LOOP_SETTINGS_H
#define HM_LOOP_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "payload/selection.h"

#define UNLIMITED INT64_MAX
#define NOT_GIVEN (-1)
#define EXIT_STATUSES 256

enum if_locked {
    IF_LOCKED_FAIL,
    IF_LOCKED_SKIP,
    IF_LOCKED_WAIT,
};

/* The strings point into argv, and are NULL when not given. */
struct settings {
    char **dirs; /* several for --status and --check; for --requeue and --redo, DIR and IDs */
    size_t dir_count;
    char **command;
    bool follows_double_dash; /* the command does */
    char *script, *archive, *dead_letter;
    struct selection selection;
    bool once, delete, keep, poll, dry_run, no_verify, sync, skip_archived, worker, ordered;
    bool no_trash, no_sync, no_copy;
    bool capture_stderr, verbose, quiet, status, check, requeue, json, help, version;
    enum if_locked if_locked;
    nanos interval, timeout, kill_after, retry_delay; /* a timeout of 0 is none */
    nanos stuck_after;
    struct bound redo; /* has a time under --redo */
    int64_t count, retries, dead_letter_limit, jobs;
    int64_t batch;            /* 0 without --batch */
    int64_t tempfail_retries; /* may be NOT_GIVEN */
    bool tempfail_statuses[EXIT_STATUSES];

    /* The guards work these out. */
    char *archive_path, *dead_letter_path; /* absolute, and without links */
    bool copies_by_name;                   /* the command looks like cp {} out/ */
};

#endif
