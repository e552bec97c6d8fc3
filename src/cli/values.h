/* The values that options take. */
#ifndef HM_CLI_VALUES_H
#define HM_CLI_VALUES_H

enum value_type {
    FLAG,
    TEXT,
    DURATION,
    OPTIONAL_DURATION,
    BOUND,
    SINCE,
    COUNT,
    JOBS,
    BATCH,
    STATUSES,
    RETRIES,
    LOCK_CHOICE
};

/*
 * Parses the value into that member of struct settings. Returns NULL, or the form that the value
 * should have had.
 */
const char *values_store(enum value_type type, void *member, char *value);

#endif
