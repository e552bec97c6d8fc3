/*
 * Holds a handler's stdout until we know that it succeeded, so that parallel output never mixes.
 *
 * The handler writes to a pipe, which we drain into an unnamed file: memory stays flat, and
 * reopening /dev/stdout truncates nothing. No file is made for a handler that prints nothing.
 */
#ifndef HM_HANDLER_HELD_OUTPUT_H
#define HM_HANDLER_HELD_OUTPUT_H

#include "fs/dir.h"
#include "util/waitset.h"

struct held_output {
    const struct dir *directory; /* for the unnamed file; not owned */
    int pipe, file;
    bool readable;
};

void held_output_init(struct held_output *output);

/* Returns the pipe's end for the handler, which the caller closes, or -1. */
int held_output_start(struct held_output *output, const struct dir *directory,
                      struct outcome *outcome);
void held_output_watch(struct held_output *output, struct waitset *waitset);

/* Takes a slice of what has been written. With `last`, takes all of it and closes the pipe. */
bool held_output_pull(struct held_output *output, bool last, struct outcome *outcome);

/* Ends the holding. Returns the file, which the caller closes, or -1 if there was no output. */
int held_output_finish(struct held_output *output);

#endif
