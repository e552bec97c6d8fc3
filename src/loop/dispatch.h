/* Chooses which batch goes next, and gives it to a handler. Any time left prepares later ones. */
#ifndef HM_LOOP_DISPATCH_H
#define HM_LOOP_DISPATCH_H

#include "loop/run.h"

/* Does one pass's worth, and stops the run when --once or --count is reached. */
void dispatch(struct run *run);

#endif
