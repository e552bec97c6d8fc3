/* Gathers the facts about an attempt that the policy needs, and words them for a halt. */
#ifndef HM_LOOP_JUDGE_H
#define HM_LOOP_JUDGE_H

#include "loop/policy.h"
#include "loop/run.h"

/* Call as soon as the handler has ended. Cancels the attempt if a deploy may have spoiled it. */
void judge_handler_files(struct run *run, struct batch *batch);

/*
 * Runs the guards on a success, which can turn it into a failure. For a failure, it adds to the
 * reason what the entries and our own output show, and returns what is left of the entries. After a
 * success it is the commit that looks at them.
 */
enum presence judge_result(struct run *run, struct batch *batch);

struct attempt judge_describe(const struct run *run, const struct batch *batch,
                              enum presence presence);

/* For a decision to halt: completes the batch's outcome and the attempt, and chooses the advice. */
void judge_explain_halt(struct run *run, struct batch *batch, enum decision decision,
                        struct attempt *attempt);

/* Returns true if its handler has moved or removed any payload, or if we cannot tell. */
bool judge_any_removed(const struct batch *batch);

#endif
