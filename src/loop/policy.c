#include "config.h"

#include "loop/policy.h"

#define LONGEST_BACKOFF (5 * MINUTE)

static enum decision decide_success(const struct attempt *attempt)
{
    if (attempt->presence == PRESENCE_UNCLEAR)
        return DECIDE_HALT;
    if (attempt->presence != PRESENCE_REWRITTEN)
        return DECIDE_COMMIT;
    /* Twice running, it is the handler that rewrites it, and we would never be done. */
    return attempt->was_rewritten ? DECIDE_HALT : DECIDE_REDELIVER;
}

static bool may_retry(const struct attempt *attempt, const struct options *options)
{
    /* A retry would pass over an entry that its failed handler took away, hiding the failure. */
    bool has_payload = attempt->presence != PRESENCE_GONE && attempt->presence != PRESENCE_HOLLOW;
    return has_payload && !attempt->stopping && attempt->number <= options->retries;
}

static enum decision give_up(const struct attempt *attempt, const struct options *options)
{
    /* While stopping, what made us stop is the likelier cause, not the payload. */
    if (!options->dead_letter || attempt->stopping || attempt->presence != PRESENCE_INTACT)
        return DECIDE_HALT;
    return attempt->dead_letters_in_a_row < options->dead_letter_limit ? DECIDE_DEAD_LETTER
                                                                       : DECIDE_HALT_AT_LIMIT;
}

enum decision policy_decide(const struct attempt *attempt, const struct options *options)
{
    switch (attempt->kind) {
    case OUTCOME_OK:
        return decide_success(attempt);
    case OUTCOME_GONE:
        return DECIDE_PASS_OVER;
    case OUTCOME_STOPPED:
        return DECIDE_LEAVE;
    case OUTCOME_FAILED:
        return may_retry(attempt, options) ? DECIDE_RETRY : give_up(attempt, options);
    case OUTCOME_TEMPFAIL:
        return may_retry(attempt, options) ? DECIDE_RETRY : DECIDE_HALT;
    case OUTCOME_DAMAGED:
    case OUTCOME_AMBIGUOUS:
    case OUTCOME_MISMATCH:
        return give_up(attempt, options);
    default:
        return DECIDE_HALT;
    }
}

nanos policy_retry_delay(int64_t attempt_number, const struct options *options)
{
    nanos delay = options->retry_delay;
    nanos longest = delay > LONGEST_BACKOFF ? delay : LONGEST_BACKOFF;
    for (int64_t number = 1; number < attempt_number && delay < longest; number++)
        delay *= 2;
    return delay < longest ? delay : longest;
}

enum exit_status policy_exit_status(enum outcome_kind kind)
{
    static const enum exit_status statuses[] = {
        [OUTCOME_OK] = STATUS_DONE,
        [OUTCOME_GONE] = STATUS_DONE,
        [OUTCOME_FAILED] = STATUS_HANDLER,
        [OUTCOME_TEMPFAIL] = STATUS_HANDLER,
        [OUTCOME_BAD_HANDLER] = STATUS_HANDLER,
        [OUTCOME_STOPPED] = STATUS_HANDLER,
        [OUTCOME_DAMAGED] = STATUS_DAMAGED,
        [OUTCOME_AMBIGUOUS] = STATUS_DAMAGED,
        [OUTCOME_MISMATCH] = STATUS_DAMAGED,
        [OUTCOME_UNSUPPORTED] = STATUS_DAMAGED,
        [OUTCOME_BYPRODUCT] = STATUS_DAMAGED,
        [OUTCOME_SYSTEM] = STATUS_SYSTEM,
        [OUTCOME_LOCKED] = STATUS_LOCKED,
        [OUTCOME_USAGE] = STATUS_USAGE,
        [OUTCOME_CANNOT_RUN] = STATUS_CANNOT_RUN,
        [OUTCOME_NOT_FOUND] = STATUS_NOT_FOUND,
    };
    return statuses[kind];
}
