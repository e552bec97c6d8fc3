/*
 * Our standard output. What a handler has written to it must be safe before the entry goes.
 *
 * A pipe is safe once it has been seen empty. A file is made safe by the flush.
 */
#ifndef HM_COMMIT_OUTPUT_H
#define HM_COMMIT_OUTPUT_H

#include "handler/handler.h"

struct output {
    bool is_pipe, is_socket, is_file;
    /* The present wait for a pipe's reader. */
    nanos since; /* or NEVER */
    size_t lowest_fill;
    nanos lowest_since;
    bool has_given_up; /* until the pipe is next seen empty */
};

enum output_state {
    OUTPUT_SAFE,
    OUTPUT_UNREAD, /* look again on a later pass */
    OUTPUT_LOST,   /* the outcome says why */
};

bool output_init(struct output *output, struct outcome *outcome);

/* Writes out a file of held output. This can block. */
bool output_pass_on(int held, const char *directory, struct outcome *outcome);

/* Finds whether the pipe's reader has taken everything. Never blocks. */
enum output_state output_check(struct output *output, struct waitset *waitset,
                               struct outcome *outcome);

struct excuse {
    const char *cause; /* or NULL */
    bool is_for_good;  /* no retry can help */
};

/* Finds whether a handler has probably failed because of its output, and not of its payload. */
struct excuse output_find_excuse(const struct output *output, const struct handler_setup *setup,
                                 const struct handler_result *result);

#endif
