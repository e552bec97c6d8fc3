/* Gathers the facts about an attempt, and says what they come to. It changes no result. */
#ifndef HM_LOOP_JUDGE_H
#define HM_LOOP_JUDGE_H

#include "loop/run.h"

struct verdict {
    struct outcome outcome;
    enum presence presence; /* after a failure, the worst of its entries */
    bool is_blameless;      /* it failed, but not because of the payload */
};

/*
 * Call this as soon as the handler has ended. It sets the batch's trouble if a deploy may have
 * spoiled the attempt, or if the handler has not read its batch to the end.
 */
void judge_ending(struct run *run, struct batch *batch);

/*
 * The reason for a failure also tells what the entries and our own output show. After a success it
 * is the commit that looks at the entries.
 */
struct verdict judge(const struct run *run, const struct batch *batch);

/* Returns true if any of its entries has gone from DIR, or if we cannot tell. */
bool judge_any_removed(const struct batch *batch);

#endif
