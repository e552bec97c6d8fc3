/* Says what the run is doing: to --status, and to a person who has asked it to stop. */
#ifndef HM_LOOP_PHASE_H
#define HM_LOOP_PHASE_H

#include "loop/run.h"

/* Call on every pass, just before the wait. */
void phase_publish(struct run *run, bool is_taking_over);

/* Names what keeps a stopping run from ending, if anything does. */
void phase_say_what_we_wait_for(const struct run *run);

#endif
