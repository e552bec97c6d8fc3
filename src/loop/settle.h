/* Collects how each attempt ended, asks the policy, and carries out what it decides. */
#ifndef HM_LOOP_SETTLE_H
#define HM_LOOP_SETTLE_H

#include "loop/run.h"

/* Acts on slot->outcome. Afterwards the slot is free, waiting, or with the mover thread. */
void settle(struct run *run, struct slot *slot);

/* Call on every pass: settles whatever the slot's handler or the mover has finished. */
void settle_advance(struct run *run, struct slot *slot);

#endif
