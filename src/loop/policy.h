/* What to do about an entry, given how its attempt ended. Pure: no clock, file or message. */
#ifndef HM_LOOP_POLICY_H
#define HM_LOOP_POLICY_H

#include "loop/settings.h"
#include "payload/payload.h"

struct attempt {
    enum outcome_kind kind;
    enum presence presence; /* of the entry afterwards; for several, the worst */
    int64_t number;         /* from 1 */
    int64_t earlier_tempfails;
    int64_t dead_letters_in_a_row;
    bool has_several; /* the batch has more than one entry */
    bool is_half;     /* it is half of a batch that failed */
    bool is_blameless;
    bool has_changed_before;
    bool stopping;
    bool ended_before_stop;
};

enum decision {
    DECIDE_COMMIT,
    DECIDE_PASS_OVER,
    DECIDE_LEAVE,     /* for the next run; the entry is not at fault */
    DECIDE_REDELIVER, /* at once, and at no cost in retries */
    DECIDE_RETRY,
    DECIDE_HALVE,
    DECIDE_DEAD_LETTER,
    DECIDE_HALT,
    DECIDE_HALT_AT_LIMIT, /* it would be one dead letter too many */
};

enum decision policy_decide(const struct attempt *attempt, const struct settings *settings);

/* Returns true if the entry itself may be at fault, so that setting it aside could help. */
bool policy_is_suspect(const struct attempt *attempt);

/* Returns how long to wait after that attempt has failed. */
nanos policy_retry_delay(int64_t attempt_number, const struct settings *settings);

#endif
