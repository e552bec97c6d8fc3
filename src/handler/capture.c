#include "config.h"

#include "handler/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/create.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

/* These reads empty the largest pipe. The limit is for a background process that never pauses. */
#define MOST_READS 16

/* Not on the stack, whose size we inherit. */
static char buffer[64 * 1024];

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
    int reads = last ? MOST_READS : output->readable;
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

void stderr_tail_init(struct stderr_tail *tail)
{
    *tail = (struct stderr_tail){.ends = {-1, -1}};
}

void stderr_tail_free(struct stderr_tail *tail)
{
    fd_close(&tail->ends[PIPE_READ]);
    fd_close(&tail->ends[PIPE_WRITE]);
}

bool stderr_tail_start(struct stderr_tail *tail, struct outcome *outcome)
{
    if (tail->ends[PIPE_READ] < 0 && !fd_pipe(tail->ends, PIPE_READ))
        return outcome_errno(outcome, "cannot make a pipe for the handler's stderr");
    bool ok = stderr_tail_pull(tail, true, outcome);
    tail->length = 0;
    return ok;
}

void stderr_tail_watch(struct stderr_tail *tail, struct waitset *waitset)
{
    if (!message_is_backed_up())
        waitset_add(waitset, tail->ends[PIPE_READ], POLLIN, &tail->readable);
}

static void keep_end(struct stderr_tail *tail, const char *bytes, size_t length)
{
    size_t fresh = length < STDERR_TAIL_SIZE ? length : STDERR_TAIL_SIZE;
    size_t kept = tail->length < STDERR_TAIL_SIZE - fresh ? tail->length : STDERR_TAIL_SIZE - fresh;
    memmove(tail->bytes, tail->bytes + tail->length - kept, kept);
    memcpy(tail->bytes + kept, bytes + length - fresh, fresh);
    tail->length = kept + fresh;
}

bool stderr_tail_pull(struct stderr_tail *tail, bool all, struct outcome *outcome)
{
    int reads = all ? MOST_READS : tail->readable && !message_is_backed_up();
    ssize_t got = sizeof buffer;
    tail->readable = false;
    while (reads-- > 0 && got == sizeof buffer && tail->ends[PIPE_READ] >= 0) {
        got = read(tail->ends[PIPE_READ], buffer, sizeof buffer);
        if (got > 0) {
            message_relay(buffer, (size_t)got);
            keep_end(tail, buffer, (size_t)got);
        }
    }
    if (got >= 0 || errno == EAGAIN)
        return true;
    stderr_tail_free(tail);
    return outcome_errno(outcome, "cannot read the handler's stderr");
}

char *stderr_tail_escape(const char *bytes, size_t length)
{
    /* A full tail may begin in the middle of a character. */
    size_t start = 0;
    while (length == STDERR_TAIL_SIZE && start < 3 && (bytes[start] & 0xc0) == 0x80)
        start++;
    return text_escape_lines(bytes + start, length - start);
}

char *stderr_tail_last_line(const char *text)
{
    size_t end = strlen(text);
    while (end > 0 && text[end - 1] == '\n')
        end--;
    size_t start = end;
    while (start > 0 && text[start - 1] != '\n')
        start--;
    return memory_format("%.*s", (int)(end - start), text + start);
}
