/*
 * How a step ended, and why.
 *
 * A function that can fail takes a struct outcome as its last argument. When it fails, it returns
 * false (or NULL, or -1) and the outcome says why.
 *
 * When it succeeds, the outcome means nothing: it may be untouched, or hold an error that the
 * function has tolerated, such as a missing file. So test the return value first. A caller that
 * wants to test only the outcome must clear it after each success, as commit/commit.c does.
 *
 * A function does not print its failure. Only the caller knows whether the failure halts the run,
 * earns a retry, or belongs to work done ahead that will be done again.
 */
#ifndef HM_UTIL_OUTCOME_H
#define HM_UTIL_OUTCOME_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * Checks for states that the code is meant to make impossible. They are always on. Aborting is the
 * safe answer to such a state, because a kill at any instant loses nothing.
 */
#define BUG(text)                                                                                  \
    (fprintf(stderr, PACKAGE ": BUG at %s:%d: %s\n", __FILE__, __LINE__, text), abort())
#define ASSERT(condition) ((condition) ? (void)0 : BUG(#condition))

#define PRINTF_LIKE(text, values) __attribute__((format(printf, text, values)))

enum exit_status {
    STATUS_DONE = 0,
    STATUS_HANDLER = 1,
    STATUS_NEEDS_PERSON = 1,
    STATUS_USAGE = 2,
    STATUS_DAMAGED = 3,
    STATUS_SYSTEM = 4,
    STATUS_LOCKED = 5,
    STATUS_INCOMPLETE = 6,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* What becomes of an entry whose attempt has ended in that way, if the options allow it. */
enum next_step {
    NEXT_COMMIT,
    NEXT_PASS_OVER,
    NEXT_LEAVE,
    NEXT_REDELIVER,
    NEXT_RETRY,
    NEXT_GIVE_UP,
};

/* Every kind of outcome. The columns are the members of struct outcome_traits. */
/* clang-format off */
#define OUTCOME_KINDS(KIND) \
    /*   name           status      next       dead   suspect fetch */ \
    KIND(OK,            DONE,       COMMIT,    false, false, false) \
    /* Someone removed the entry before its turn. */ \
    KIND(GONE,          DONE,       PASS_OVER, false, false, false) \
    /* The handler failed, was killed or timed out. */ \
    KIND(FAILED,        HANDLER,    RETRY,     true,  true,  false) \
    /* The handler reports an outage, which is no fault of the payload. */ \
    KIND(TEMPFAIL,      HANDLER,    RETRY,     false, false, false) \
    /* The handler is set up wrongly, so any payload would fail. */ \
    KIND(BAD_HANDLER,   HANDLER,    GIVE_UP,   false, false, false) \
    /* A signal made us stop the handler, or end a wait. */ \
    KIND(STOPPED,       HANDLER,    LEAVE,     false, false, false) \
    /* The attempt does not count, as when a worker ends before it reads the request. */ \
    KIND(NOT_DELIVERED, HANDLER,    REDELIVER, false, false, false) \
    /* The name holds bytes that the handler may not have seen. */ \
    KIND(CHANGED,       DAMAGED,    REDELIVER, false, false, false) \
    /* The entry is malformed. */ \
    KIND(DAMAGED,       DAMAGED,    GIVE_UP,   true,  true,  true) \
    /* Several files in a folder could be the payload. */ \
    KIND(AMBIGUOUS,     DAMAGED,    GIVE_UP,   true,  true,  false) \
    /* The size or hash differs from metadata.json. */ \
    KIND(MISMATCH,      DAMAGED,    GIVE_UP,   true,  true,  true) \
    /* The entry may be sound, but we cannot deliver it. */ \
    KIND(UNSUPPORTED,   DAMAGED,    GIVE_UP,   false, true,  false) \
    /* A handler seems to have written this file into DIR. */ \
    KIND(BYPRODUCT,     DAMAGED,    GIVE_UP,   false, true,  false) \
    /* An entry cannot go back, because its name in DIR holds other bytes. */ \
    KIND(OCCUPIED,      INCOMPLETE, GIVE_UP, false, false, false) \
    KIND(SYSTEM,        SYSTEM,     GIVE_UP,   false, false, false) \
    KIND(LOCKED,        LOCKED,     GIVE_UP,   false, false, false) \
    KIND(USAGE,         USAGE,      GIVE_UP,   false, false, false) \
    KIND(CANNOT_RUN,    CANNOT_RUN, GIVE_UP,   false, false, false) \
    KIND(NOT_FOUND,     NOT_FOUND,  GIVE_UP,   false, false, false)

#define OUTCOME_NAME(name, ...) OUTCOME_##name,
enum outcome_kind { OUTCOME_KINDS(OUTCOME_NAME) };
/* clang-format on */

struct outcome_traits {
    const char *name;
    enum exit_status status; /* of a run that halts on it */
    enum next_step next;
    bool makes_dead_letter;
    bool is_suspect;     /* the entry itself may be at fault, so setting it aside could help */
    bool can_be_fetched; /* a power cut can cause it, and a replay would cure it */
};

const struct outcome_traits *outcome_traits(enum outcome_kind kind);

/* Finds a kind by its stored name. One that this release lacks is OUTCOME_FAILED. */
enum outcome_kind outcome_kind_named(const char *name);

/* Room for the longest path and a cause after it. */
#define REASON_SIZE 5120

struct outcome {
    enum outcome_kind kind;
    int error; /* errno, if a system call has failed */
    char reason[REASON_SIZE];
};

/* For a caller that needs no reason. It lasts until the end of the enclosing block. */
#define OUTCOME_IGNORED (&(struct outcome){0})

void outcome_clear(struct outcome *outcome);

/* Both return false, so that a failing function can end in one statement. */
bool outcome_fail(struct outcome *outcome, enum outcome_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* OUTCOME_SYSTEM, with the text of errno after the reason. */
bool outcome_errno(struct outcome *outcome, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns true if it failed for a full disk or a quota. */
bool outcome_lacks_space(const struct outcome *outcome);

/* Returns true if it failed because a name is missing, or is no directory but should be one. */
bool outcome_is_absence(const struct outcome *outcome);

void outcome_append(struct outcome *outcome, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
