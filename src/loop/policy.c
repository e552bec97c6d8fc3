#include "config.h"

#include "loop/policy.h"

#include "util/outcome.h"

#define LONGEST_BACKOFF (5 * MINUTE)

static bool has_retries_left(const struct attempt *attempt, const struct settings *settings)
{
    if (settings->tempfail_retries == NOT_GIVEN)
        return attempt->number <= settings->retries;
    if (attempt->kind == OUTCOME_TEMPFAIL)
        return attempt->earlier_tempfails < settings->tempfail_retries;
    return attempt->number - attempt->earlier_tempfails <= settings->retries;
}

static bool may_retry(const struct attempt *attempt, const struct settings *settings)
{
    /* A retry would pass over an entry that its failed handler took away, hiding the failure. */
    bool has_payload = attempt->presence != PRESENCE_GONE;
    /* The whole batch has had its retries, and its halves only serve to find the bad payload. */
    bool is_searching = attempt->kind == OUTCOME_FAILED && attempt->is_half && attempt->has_several;
    return has_payload && !is_searching && has_retries_left(attempt, settings);
}

static enum decision give_up(const struct attempt *attempt, const struct settings *settings)
{
    if (!settings->dead_letter || !outcome_traits(attempt->kind)->makes_dead_letter ||
        attempt->is_blameless || attempt->presence != PRESENCE_INTACT)
        return DECIDE_HALT;
    if (attempt->has_several)
        return DECIDE_HALVE;
    return attempt->dead_letters_in_a_row < settings->dead_letter_limit ? DECIDE_DEAD_LETTER
                                                                        : DECIDE_HALT_AT_LIMIT;
}

static enum decision decide_failure(const struct attempt *attempt, bool is_retried,
                                    const struct settings *settings)
{
    enum decision decision = is_retried ? DECIDE_RETRY : give_up(attempt, settings);
    if (!attempt->stopping || decision == DECIDE_HALT)
        return decision;
    /*
     * Nothing is retried or moved while the run is stopping, since what stops us may be the cause.
     * An earlier failure, which was waiting for its turn under --ordered, is no reason to halt.
     */
    return attempt->ended_before_stop ? DECIDE_LEAVE : DECIDE_HALT;
}

enum decision policy_decide(const struct attempt *attempt, const struct settings *settings)
{
    switch (outcome_traits(attempt->kind)->next) {
    case NEXT_COMMIT:
        return DECIDE_COMMIT;
    case NEXT_PASS_OVER:
        return DECIDE_PASS_OVER;
    case NEXT_LEAVE:
        return DECIDE_LEAVE;
    case NEXT_REDELIVER:
        /* A second change suggests that the handler rewrites its payload, which would never end. */
        return attempt->kind == OUTCOME_CHANGED && attempt->has_changed_before ? DECIDE_HALT
                                                                               : DECIDE_REDELIVER;
    case NEXT_RETRY:
        return decide_failure(attempt, may_retry(attempt, settings), settings);
    case NEXT_GIVE_UP:
        return decide_failure(attempt, false, settings);
    }
    BUG("unknown next step");
}

bool policy_is_suspect(const struct attempt *attempt)
{
    return !attempt->has_several && !attempt->is_blameless &&
           outcome_traits(attempt->kind)->is_suspect;
}

nanos policy_retry_delay(int64_t attempt_number, const struct settings *settings)
{
    nanos delay = settings->retry_delay;
    nanos longest = delay > LONGEST_BACKOFF ? delay : LONGEST_BACKOFF;
    for (int64_t number = 1; number < attempt_number && delay < longest; number++)
        delay *= 2;
    return delay < longest ? delay : longest;
}
