#include "config.h"

#include "handler/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/io.h"
#include "util/memory.h"

#define READ_SIZE (64 * 1024)

/* More than a pipe can hold, yet a bound on what a background process can keep us reading. */
#define LAST_READS 256

void capture_init(struct capture *capture)
{
    *capture = (struct capture){.pipe = -1, .file = -1};
}

int capture_start(struct capture *capture, const char *directory, struct outcome *outcome)
{
    int ends[2];
    capture_discard(capture);
    capture->directory = directory;
    if (!fd_pipe(ends, PIPE_READ))
        outcome_errno(outcome, "cannot make a pipe for the handler's output");
    capture->pipe = ends[PIPE_READ];
    return ends[PIPE_WRITE];
}

void capture_watch(struct capture *capture, struct waitset *waitset)
{
    waitset_add(waitset, capture->pipe, POLLIN, &capture->readable);
}

static bool open_file(struct capture *capture)
{
    char *path = memory_format("%s/hm-consume-output.XXXXXX", capture->directory);
    capture->file = mkstemp(path);
    bool ok =
        capture->file >= 0 && unlink(path) == 0 && fcntl(capture->file, F_SETFD, FD_CLOEXEC) == 0;
    free(path);
    return ok;
}

/* Returns the bytes kept, 0 if there are none for now, or -1. */
static ssize_t keep_some(struct capture *capture)
{
    /* Not on the stack, whose size we inherit. Only the loop's thread comes here. */
    static char buffer[READ_SIZE];
    ssize_t got = read(capture->pipe, buffer, sizeof buffer);
    if (got < 0)
        return errno == EAGAIN ? 0 : -1;
    if (got == 0)
        fd_close(&capture->pipe);
    else if ((capture->file < 0 && !open_file(capture)) ||
             !fd_write(capture->file, buffer, (size_t)got))
        return -1;
    return got;
}

bool capture_pull(struct capture *capture, bool last, struct outcome *outcome)
{
    int reads = last ? LAST_READS : capture->readable;
    ssize_t got = 1;
    capture->readable = false;
    while (reads-- > 0 && got > 0 && capture->pipe >= 0)
        got = keep_some(capture);
    if (last || got < 0)
        fd_close(&capture->pipe);
    return got >= 0 ||
           outcome_errno(outcome, "cannot keep the handler's output in %s", capture->directory);
}

bool capture_has_output(const struct capture *capture)
{
    return capture->file >= 0;
}

bool capture_pass_on(const struct capture *capture, struct outcome *outcome)
{
    return io_copy(capture->file, STDOUT_FILENO) ||
           outcome_errno(outcome, "cannot pass the handler's output from %s to standard output",
                         capture->directory);
}

void capture_discard(struct capture *capture)
{
    fd_close(&capture->pipe);
    fd_close(&capture->file);
}
