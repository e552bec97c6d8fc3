/*
 * How a step ended, and why.
 *
 * A function that can fail takes a struct outcome last, fills it in when it fails and leaves it
 * alone when it succeeds. It prints nothing: only the caller knows whether the failure halts the
 * run, earns a retry, or belongs to work done ahead that will be done again.
 */
#ifndef HM_UTIL_OUTCOME_H
#define HM_UTIL_OUTCOME_H

#include <stdbool.h>

#define PRINTF_LIKE(text, values) __attribute__((format(printf, text, values)))

enum outcome_kind {
    OUTCOME_OK,
    OUTCOME_GONE,          /* someone removed the entry before its turn */
    OUTCOME_FAILED,        /* the handler failed, was killed or timed out */
    OUTCOME_TEMPFAIL,      /* the handler blames an outage, not the payload */
    OUTCOME_BAD_HANDLER,   /* its set-up is wrong, and any payload would fail */
    OUTCOME_STOPPED,       /* a signal made us stop the handler, or a wait */
    OUTCOME_NOT_DELIVERED, /* a worker ended between payloads, and never read this one */
    OUTCOME_DAMAGED,       /* the entry is malformed */
    OUTCOME_AMBIGUOUS,     /* several files in a folder could be the payload */
    OUTCOME_MISMATCH,      /* the size or hash differs from metadata.json */
    OUTCOME_UNSUPPORTED,   /* the entry may be sound, but we cannot deliver it */
    OUTCOME_BYPRODUCT,     /* something was written beside a payload, or over it */
    OUTCOME_SYSTEM,
    OUTCOME_LOCKED,
    OUTCOME_USAGE,
    OUTCOME_CANNOT_RUN,
    OUTCOME_NOT_FOUND,
};

/* Room for the longest path and a cause after it. */
#define REASON_SIZE 5120

struct outcome {
    enum outcome_kind kind;
    int error; /* errno, for OUTCOME_SYSTEM */
    char reason[REASON_SIZE];
};

void outcome_clear(struct outcome *outcome);

/* Both return false, so that a failing function can end in one statement. */
bool outcome_fail(struct outcome *outcome, enum outcome_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* OUTCOME_SYSTEM, with the text of errno after the reason. */
bool outcome_errno(struct outcome *outcome, const char *format, ...) PRINTF_LIKE(2, 3);

void outcome_append(struct outcome *outcome, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
