#include "config.h"

#include "handler/held_output.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/create.h"
#include "util/fd.h"

#define READ_SIZE (64 * 1024)

/*
 * These reads take more than a pipe can hold. The limit is for a background process that goes on
 * writing.
 */
#define LAST_READS 256

void held_output_init(struct held_output *output)
{
    *output = (struct held_output){.pipe = -1, .file = -1};
}

int held_output_start(struct held_output *output, const struct dir *directory,
                      struct outcome *outcome)
{
    int ends[2];
    output->directory = directory;
    if (!fd_pipe(ends, PIPE_READ))
        outcome_errno(outcome, "cannot make a pipe for the handler's output");
    output->pipe = ends[PIPE_READ];
    return ends[PIPE_WRITE];
}

void held_output_watch(struct held_output *output, struct waitset *waitset)
{
    waitset_add(waitset, output->pipe, POLLIN, &output->readable);
}

static bool open_file(struct held_output *output)
{
    char *path;
    output->file = create_temporary(output->directory, NULL, &path);
    bool ok = output->file >= 0 && unlink(path) == 0;
    free(path);
    return ok;
}

/* Returns the bytes kept, 0 if there are none for now, or -1. */
static ssize_t keep_some(struct held_output *output)
{
    /* Not on the stack, whose size we inherit. Only the loop's thread comes here. */
    static char buffer[READ_SIZE];
    ssize_t got = read(output->pipe, buffer, sizeof buffer);
    if (got < 0)
        return errno == EAGAIN ? 0 : -1;
    if (got == 0)
        fd_close(&output->pipe);
    else if ((output->file < 0 && !open_file(output)) ||
             !fd_write(output->file, buffer, (size_t)got))
        return -1;
    return got;
}

bool held_output_pull(struct held_output *output, bool last, struct outcome *outcome)
{
    int reads = last ? LAST_READS : output->readable;
    ssize_t got = 1;
    output->readable = false;
    while (reads-- > 0 && got > 0 && output->pipe >= 0)
        got = keep_some(output);
    if (last || got < 0)
        fd_close(&output->pipe);
    return got >= 0 ||
           outcome_errno(
               outcome,
               "cannot keep the handler's output in %s, where --jobs needs room for all of it",
               output->directory->path);
}

int held_output_finish(struct held_output *output)
{
    int file = output->file;
    output->file = -1;
    fd_close(&output->pipe);
    return file;
}
