/* The standard input of a handler that runs on one payload. */
#ifndef HM_HANDLER_INPUT_H
#define HM_HANDLER_INPUT_H

#include <stdatomic.h>

#include "handler/delivery.h"

/*
 * SMB does not let a file be replaced while it is open, so `sed -i` would fail on a copy that is
 * also its standard input. A stand-in is a nameless file in TMPDIR with the same bytes as the file
 * at `path`. Returns -1 if none can be made. This can take long, and ends once *cancel is set.
 */
int input_make_stand_in(const char *path, const atomic_bool *cancel);

/* Returns a descriptor that reads the payload from its start, or -1. The caller closes it. */
int input_open(const struct delivery *delivery, struct outcome *outcome);

#endif
