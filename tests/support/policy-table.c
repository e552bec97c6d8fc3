/* The policy, row by row. Prints each row that does not hold. */
#include "config.h"

#include <stdio.h>

#include "loop/policy.h"
#include "util/memory.h"

#define DEFAULTS .dead_letter_limit = 3, .tempfail_retries = NOT_GIVEN

static const struct settings plain = {DEFAULTS};
static const struct settings retrying = {.retries = 2, DEFAULTS};
static const struct settings forever = {.retries = UNLIMITED, DEFAULTS};
static const struct settings dead = {.retries = 2, .dead_letter = "dead", DEFAULTS};
static const struct settings patient = {
    .retries = 1, .tempfail_retries = 3, .dead_letter = "dead", .dead_letter_limit = 3};

#define ROW(settings, decision, ...)                                                               \
    {                                                                                              \
        __LINE__, DECIDE_##decision, &(settings),                                                  \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define AFTER(outcome, entry, nth)                                                                 \
    .kind = OUTCOME_##outcome, .presence = PRESENCE_##entry, .number = (nth)

static const struct {
    int line;
    enum decision decision;
    const struct settings *settings;
    struct attempt attempt;
} decisions[] = {
    ROW(plain, COMMIT, AFTER(OK, INTACT, 1)),
    ROW(plain, COMMIT, AFTER(OK, GONE, 1)),
    ROW(plain, COMMIT, AFTER(OK, INTACT, 1), .stopping = true),
    ROW(plain, REDELIVER, AFTER(CHANGED, INTACT, 1)),
    ROW(dead, HALT, AFTER(CHANGED, INTACT, 1), .has_changed_before = true),
    ROW(dead, REDELIVER, AFTER(NOT_DELIVERED, INTACT, 1), .has_changed_before = true),
    ROW(dead, PASS_OVER, AFTER(GONE, UNCLEAR, 1)),
    ROW(dead, LEAVE, AFTER(STOPPED, UNCLEAR, 3)),

    ROW(plain, HALT, AFTER(FAILED, INTACT, 1)),
    ROW(retrying, RETRY, AFTER(FAILED, INTACT, 1)),
    ROW(retrying, RETRY, AFTER(FAILED, INTACT, 2)),
    ROW(retrying, HALT, AFTER(FAILED, INTACT, 3)),
    ROW(retrying, HALT, AFTER(FAILED, INTACT, 1), .stopping = true),
    ROW(retrying, LEAVE, AFTER(FAILED, INTACT, 1), .stopping = true, .ended_before_stop = true),
    ROW(plain, HALT, AFTER(FAILED, INTACT, 1), .stopping = true, .ended_before_stop = true),
    ROW(retrying, HALT, AFTER(FAILED, GONE, 1)),
    ROW(forever, RETRY, AFTER(FAILED, INTACT, 1000000000000)),
    ROW(dead, RETRY, AFTER(FAILED, INTACT, 2)),
    ROW(dead, DEAD_LETTER, AFTER(FAILED, INTACT, 3)),
    ROW(dead, DEAD_LETTER, AFTER(FAILED, INTACT, 3), .dead_letters_in_a_row = 2),
    ROW(dead, HALT_AT_LIMIT, AFTER(FAILED, INTACT, 3), .dead_letters_in_a_row = 3),
    ROW(dead, HALT, AFTER(FAILED, INTACT, 3), .stopping = true),
    ROW(dead, HALT, AFTER(FAILED, REWRITTEN, 3)),

    ROW(dead, RETRY, AFTER(TEMPFAIL, INTACT, 2)),
    ROW(dead, HALT, AFTER(TEMPFAIL, INTACT, 3)),

    ROW(forever, HALT, AFTER(DAMAGED, INTACT, 1)),
    ROW(dead, DEAD_LETTER, AFTER(DAMAGED, INTACT, 1)),
    ROW(dead, DEAD_LETTER, AFTER(AMBIGUOUS, INTACT, 1)),
    ROW(dead, DEAD_LETTER, AFTER(MISMATCH, INTACT, 1)),
    ROW(dead, HALT_AT_LIMIT, AFTER(MISMATCH, INTACT, 1), .dead_letters_in_a_row = 3),

    ROW(dead, REDELIVER, AFTER(NOT_DELIVERED, UNCLEAR, 3)),
    ROW(dead, RETRY, AFTER(FAILED, INTACT, 1), .is_blameless = true),
    ROW(dead, HALT, AFTER(FAILED, INTACT, 3), .is_blameless = true),

    ROW(patient, RETRY, AFTER(TEMPFAIL, INTACT, 4), .earlier_tempfails = 2),
    ROW(patient, HALT, AFTER(TEMPFAIL, INTACT, 4), .earlier_tempfails = 3),
    ROW(patient, RETRY, AFTER(FAILED, INTACT, 4), .earlier_tempfails = 3),
    ROW(patient, DEAD_LETTER, AFTER(FAILED, INTACT, 5), .earlier_tempfails = 3),

    ROW(retrying, HALT, AFTER(FAILED, INTACT, 3), .has_several = true),
    ROW(dead, RETRY, AFTER(FAILED, INTACT, 2), .has_several = true),
    ROW(dead, HALVE, AFTER(FAILED, INTACT, 3), .has_several = true),
    ROW(dead, HALVE, AFTER(FAILED, INTACT, 1), .has_several = true, .is_half = true),
    ROW(dead, RETRY, AFTER(FAILED, INTACT, 1), .is_half = true),
    ROW(dead, RETRY, AFTER(TEMPFAIL, INTACT, 1), .has_several = true, .is_half = true),
    ROW(dead, HALT, AFTER(TEMPFAIL, INTACT, 3), .has_several = true),
    ROW(dead, HALT, AFTER(FAILED, GONE, 1), .has_several = true),

    ROW(dead, HALT, AFTER(BAD_HANDLER, INTACT, 1)),
    ROW(dead, HALT, AFTER(UNSUPPORTED, INTACT, 1)),
    ROW(dead, HALT, AFTER(BYPRODUCT, INTACT, 1)),
    ROW(dead, HALT, AFTER(SYSTEM, INTACT, 1)),
    ROW(dead, HALT, AFTER(CANNOT_RUN, INTACT, 1)),
    ROW(dead, HALT, AFTER(NOT_FOUND, INTACT, 1)),
};

static const struct {
    nanos first;
    int64_t attempt;
    nanos delay;
} delays[] = {
    {SECOND, 1, SECOND},      {SECOND, 2, 2 * SECOND},         {SECOND, 9, 256 * SECOND},
    {SECOND, 10, 5 * MINUTE}, {SECOND, INT64_MAX, 5 * MINUTE}, {HOUR, 1, HOUR},
    {HOUR, 5, HOUR},
};

int main(void)
{
    int wrong = 0;
    for (size_t i = 0; i < COUNT_OF(decisions); i++) {
        enum decision found = policy_decide(&decisions[i].attempt, decisions[i].settings);
        if (found != decisions[i].decision)
            wrong += printf("line %d: the decision is %d\n", decisions[i].line, (int)found);
    }
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        struct settings settings = {.retry_delay = delays[i].first};
        if (policy_retry_delay(delays[i].attempt, &settings) != delays[i].delay)
            wrong += printf("delay %zu is wrong\n", i);
    }
    return wrong != 0;
}
