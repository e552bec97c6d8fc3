/*
 * Holds a handler's stdout until we know that it succeeded, so that parallel output never mixes.
 *
 * The handler writes to a pipe, which we drain into an unnamed file: memory stays flat, and
 * reopening /dev/stdout truncates nothing. No file is made for a handler that prints nothing.
 */
#ifndef HM_HANDLER_CAPTURE_H
#define HM_HANDLER_CAPTURE_H

#include "util/waitset.h"

struct capture {
    const char *directory; /* for the unnamed file; not owned */
    int pipe, file;
    bool readable;
};

void capture_init(struct capture *capture);

/* Returns the pipe's end for the handler, which the caller closes, or -1. */
int capture_start(struct capture *capture, const char *directory, struct outcome *outcome);
void capture_watch(struct capture *capture, struct waitset *waitset);

/* Takes a slice of what has been written. With `last`, takes all of it and closes the pipe. */
bool capture_pull(struct capture *capture, bool last, struct outcome *outcome);

bool capture_has_output(const struct capture *capture);

/* Writes it all to our stdout. This can block, so it belongs on another thread. */
bool capture_pass_on(const struct capture *capture, struct outcome *outcome);

void capture_discard(struct capture *capture);

#endif
