/* Gathers the facts about an attempt that the policy needs, and words them for a halt. */
#ifndef HM_LOOP_JUDGE_H
#define HM_LOOP_JUDGE_H

#include "loop/policy.h"
#include "loop/run.h"

/*
 * Puts a success through the guards, and adds to a failure what the entries and our own output
 * show. Returns what a failure has left of the entries; after a success, the commit looks at that.
 */
enum presence judge_result(struct run *run, struct batch *batch);

struct attempt judge_describe(const struct run *run, const struct batch *batch,
                              enum presence presence);

/* Completes the batch's outcome, and the attempt with it, for a decision to halt. */
void judge_explain_halt(const struct run *run, struct batch *batch, enum decision decision,
                        struct attempt *attempt);

/* Has its handler moved or removed any of its payloads? A doubt gives true. */
bool judge_any_removed(const struct batch *batch);

#endif
