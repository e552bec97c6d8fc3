/* The standard input of a handler that runs on one payload. */
#ifndef HM_HANDLER_INPUT_H
#define HM_HANDLER_INPUT_H

#include "handler/delivery.h"

/* Returns a descriptor that reads the payload from its start, or -1. The caller closes it. */
int input_open(const struct delivery *delivery, struct outcome *outcome);

#endif
