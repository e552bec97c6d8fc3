/* What to do about an entry, given how its attempt ended. Pure: no clock, file or message. */
#ifndef HM_LOOP_POLICY_H
#define HM_LOOP_POLICY_H

#include "cli/options.h"
#include "payload/payload.h"

struct attempt {
    enum outcome_kind kind;
    enum presence presence; /* of the entry afterwards */
    int64_t number;         /* from 1 */
    int64_t dead_letters_in_a_row;
    bool was_rewritten; /* during an earlier attempt too */
    bool stopping;
};

enum decision {
    DECIDE_COMMIT,
    DECIDE_PASS_OVER,
    DECIDE_LEAVE,     /* for the next run, through no fault of the entry's */
    DECIDE_REDELIVER, /* at once: the name holds bytes that no handler has seen */
    DECIDE_RETRY,
    DECIDE_DEAD_LETTER,
    DECIDE_HALT,
    DECIDE_HALT_AT_LIMIT, /* it would be one dead letter too many */
};

enum decision policy_decide(const struct attempt *attempt, const struct options *options);

/* The wait after that attempt has failed. */
nanos policy_retry_delay(int64_t attempt_number, const struct options *options);

enum exit_status policy_exit_status(enum outcome_kind kind);

#endif
