/* Fills free slots from the queue, in order, and uses any time left to prepare the next payload. */
#ifndef HM_LOOP_DISPATCH_H
#define HM_LOOP_DISPATCH_H

#include "loop/run.h"

/* Does one pass's worth, and stops the run when --once or --count is reached. */
void dispatch(struct run *run);

#endif
