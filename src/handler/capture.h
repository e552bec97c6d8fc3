/*
 * What a handler writes, where that goes through us: its stdout under --jobs, and its stderr under
 * --capture-stderr. Only the loop's thread may come here.
 */
#ifndef HM_HANDLER_CAPTURE_H
#define HM_HANDLER_CAPTURE_H

#include "fs/dir.h"
#include "util/waitset.h"

/*
 * Holds a handler's stdout until we know that it succeeded, so that parallel output never mixes.
 *
 * The handler writes to a pipe, which we drain into an unnamed file: memory stays flat, and
 * reopening /dev/stdout truncates nothing. No file is made for a handler that prints nothing.
 */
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

#define STDERR_TAIL_SIZE 2048

/*
 * Relays a handler's stderr to ours, and keeps the end of it.
 *
 * One pipe serves handler after handler, so a background process that outlives its handler can go
 * on writing. While our own stderr is backed up the pipe is not read, and its writers wait.
 */
struct stderr_tail {
    int ends[2]; /* both -1 until it is first started */
    bool readable;
    char bytes[STDERR_TAIL_SIZE];
    size_t length;
};

void stderr_tail_init(struct stderr_tail *tail);
void stderr_tail_free(struct stderr_tail *tail);

/* Forgets what was written so far. The handler gets ends[PIPE_WRITE]. */
bool stderr_tail_start(struct stderr_tail *tail, struct outcome *outcome);
void stderr_tail_watch(struct stderr_tail *tail, struct waitset *waitset);

/* Takes a slice of what has been written, or with `all` everything that the pipe holds. */
bool stderr_tail_pull(struct stderr_tail *tail, bool all, struct outcome *outcome);

/* Returns a kept tail as printable lines. The caller frees the result. */
char *stderr_tail_escape(const char *bytes, size_t length);

/* Returns the last line of such a text that is not empty. The caller frees it. */
char *stderr_tail_last_line(const char *text);

#endif
