#include "config.h"

#include "commit/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/message.h"

#define READER_GONE "the reader of standard output has gone"
#define READER_PATIENCE (30 * SECOND)

/* No event says that a pipe is empty. We look often at first, and less often as the wait grows. */
#define SHORTEST_PAUSE (MILLISECOND / 50)
#define LONGEST_PAUSE (20 * MILLISECOND)

/* A filesystem starts to refuse writes a little before its last block. */
#define NEARLY_FULL_BLOCKS 16

bool output_init(struct output *output, struct outcome *outcome)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) != 0)
        return outcome_errno(outcome, "cannot examine standard output");
    *output = (struct output){.is_pipe = S_ISFIFO(status.st_mode),
                              .is_socket = S_ISSOCK(status.st_mode),
                              .is_file = S_ISREG(status.st_mode),
                              .since = NEVER};
    return true;
}

bool output_pass_on(int held, const char *directory, struct outcome *outcome)
{
    if (fd_copy(held, STDOUT_FILENO))
        return true;
    if (errno == EPIPE)
        return outcome_errno(outcome, READER_GONE);
    return outcome_errno(outcome, "cannot pass the handler's output from %s to standard output",
                         directory);
}

static bool means_gone(int events)
{
    return (events & (POLLERR | POLLHUP)) != 0;
}

static enum output_state end_wait(struct output *output, enum output_state state)
{
    output->since = NEVER;
    return state;
}

static enum output_state keep_waiting(struct output *output, size_t fill, struct waitset *waitset)
{
    nanos now = clock_now();
    if (output->since == NEVER || fill < output->lowest_fill) {
        output->lowest_fill = fill;
        output->lowest_since = now;
    }
    if (output->since == NEVER)
        output->since = now;
    if (now - output->lowest_since >= READER_PATIENCE) {
        message_warn(
            "nothing has read standard output for 30s, so entries are now committed without "
            "waiting for the reader. If the reader fails, the output that it has not read is lost");
        output->has_given_up = true;
        return end_wait(output, OUTPUT_SAFE);
    }
    nanos pause = SHORTEST_PAUSE + (now - output->since) / 4;
    waitset_until(waitset, now + (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE));
    return OUTPUT_UNREAD;
}

enum output_state output_check(struct output *output, struct waitset *waitset,
                               struct outcome *outcome)
{
    int events;
    size_t fill;
    /* The fill is read last, or a reader that takes all and then goes would seem to leave bytes. */
    if (!fd_write_state(STDOUT_FILENO, &events) || !fd_pipe_fill(STDOUT_FILENO, &fill)) {
        outcome_errno(outcome, "cannot examine standard output");
        return end_wait(output, OUTPUT_LOST);
    }
    if (fill > 0 && means_gone(events)) {
        outcome_fail(outcome, OUTCOME_SYSTEM, READER_GONE ", and left %zu bytes unread", fill);
        return end_wait(output, OUTPUT_LOST);
    }
    if (fill == 0)
        output->has_given_up = false;
    if (fill == 0 || output->has_given_up)
        return end_wait(output, OUTPUT_SAFE);
    return keep_waiting(output, fill, waitset);
}

static bool file_is_full(void)
{
    struct statvfs space;
    if (fstatvfs(STDOUT_FILENO, &space) != 0)
        return false;
    return space.f_blocks > 0 && space.f_bavail < NEARLY_FULL_BLOCKS;
}

static bool reader_has_gone(int fd)
{
    int events;
    if (!fd_write_state(fd, &events))
        return false;
    return means_gone(events);
}

static bool would_block(int fd)
{
    int events;
    if (!fd_write_state(fd, &events))
        return false;
    return !(events & POLLOUT);
}

/* Returns true if a write to this descriptor may have failed with EAGAIN. */
static bool refuses_writes(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    bool is_nonblocking = flags >= 0 && (flags & O_NONBLOCK);
    return is_nonblocking && would_block(fd);
}

struct excuse output_find_excuse(const struct output *output, const struct handler_setup *setup,
                                 const struct handler_result *result)
{
    bool shares_stdout = !setup->holds_output;
    bool shares_stderr = !setup->captures_stderr;
    bool has_reader = shares_stdout && (output->is_pipe || output->is_socket);
    bool died_of_pipe = result->exit.signal == SIGPIPE || result->exit.status == 128 + SIGPIPE;

    if (has_reader && reader_has_gone(STDOUT_FILENO))
        return (struct excuse){READER_GONE, true};
    if (has_reader && result->timed_out && would_block(STDOUT_FILENO))
        return (struct excuse){"the reader of standard output has stalled", false};
    if (shares_stdout && output->is_file && file_is_full())
        return (struct excuse){"the filesystem of standard output is full", false};
    if (died_of_pipe && shares_stderr && reader_has_gone(STDERR_FILENO))
        return (struct excuse){"the reader of standard error has gone", true};
    if (result->timed_out && would_block(STDERR_FILENO))
        return (struct excuse){"the reader of standard error has stalled", false};
    bool stdout_refuses = shares_stdout && refuses_writes(STDOUT_FILENO);
    bool stderr_refuses = shares_stderr && refuses_writes(STDERR_FILENO);
    if (stdout_refuses || stderr_refuses)
        return (struct excuse){"its output is set not to block, and the reader is slow", false};
    return (struct excuse){0};
}
