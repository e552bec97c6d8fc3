#include "config.h"

#include "util/inherit.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"

static struct rlimit inherited;
static bool raised;

/*
 * Most programs fail if a write to a full pipe does not block. The flag is shared with whoever gave
 * us the pipe, so we leave it alone and open the pipe anew. If that fails, the old one serves.
 */
static void make_pipe_block(int fd, const char *path)
{
#ifdef HAVE_PROCFS
    struct stat status;
    int flags = fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) ? fcntl(fd, F_GETFL) : -1;
    if (flags < 0 || !(flags & O_NONBLOCK))
        return;
    int fresh = open(path, (flags & O_ACCMODE) | O_NONBLOCK);
    if (fresh >= 0 && fcntl(fresh, F_SETFL, 0) == 0)
        (void)dup2(fresh, fd);
    fd_close(&fresh);
#endif
    (void)fd;
    (void)path;
}

bool inherit_standard_streams(struct outcome *outcome)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        /* Writing to a closed stdout must still fail, or `cat` would drain DIR into nothing. */
        int flags = fd == STDERR_FILENO ? O_WRONLY : O_RDONLY;
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", flags) < 0)
            return outcome_errno(outcome, "cannot open /dev/null");
    }
    make_pipe_block(STDOUT_FILENO, "/proc/self/fd/1");
    make_pipe_block(STDERR_FILENO, "/proc/self/fd/2");
    return true;
}

size_t inherit_raise_limit(size_t wanted)
{
    if (getrlimit(RLIMIT_NOFILE, &inherited) != 0)
        return 0;
    const rlim_t count = (rlim_t)wanted;
    struct rlimit higher = inherited;
    /* macOS refuses values that its hard limit seems to allow, so a refusal is tried at half. */
    for (higher.rlim_cur = inherited.rlim_max < count ? inherited.rlim_max : count;
         higher.rlim_cur > inherited.rlim_cur; higher.rlim_cur /= 2) {
        raised = setrlimit(RLIMIT_NOFILE, &higher) == 0;
        if (raised)
            return (size_t)higher.rlim_cur;
    }
    return inherited.rlim_cur < count ? (size_t)inherited.rlim_cur : wanted;
}

void inherit_reserve_descriptors(size_t count)
{
    int highest = count > 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, (int)count - 1) : -1;
    fd_close(&highest);
}

bool inherit_restore_limit(void)
{
    return !raised || setrlimit(RLIMIT_NOFILE, &inherited) == 0;
}
