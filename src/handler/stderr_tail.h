/*
 * --capture-stderr: relays a handler's stderr to ours, and keeps the end of it.
 *
 * One pipe serves handler after handler, so a background process that outlives its handler can go
 * on writing. While our own stderr is backed up the pipe is not read, and its writers wait.
 */
#ifndef HM_HANDLER_STDERR_TAIL_H
#define HM_HANDLER_STDERR_TAIL_H

#include "util/waitset.h"

#define STDERR_TAIL_SIZE 2048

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
