#include "config.h"

#include "util/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool wait_for_room(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1) >= 0 || errno == EINTR;
}

bool fd_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)data + done, size - done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR && !(errno == EAGAIN && wait_for_room(fd)))
            return false;
    }
    return true;
}

bool fd_pipe(int ends[2], enum pipe_end ours)
{
    ends[PIPE_READ] = ends[PIPE_WRITE] = -1;
    /* Only the thread that makes pipes starts processes, so none can start between these calls. */
    if (pipe(ends) == 0 && fcntl(ends[PIPE_READ], F_SETFD, FD_CLOEXEC) == 0 &&
        fcntl(ends[PIPE_WRITE], F_SETFD, FD_CLOEXEC) == 0 &&
        fcntl(ends[ours], F_SETFL, O_NONBLOCK) == 0)
        return true;
    fd_close(&ends[PIPE_READ]);
    fd_close(&ends[PIPE_WRITE]);
    return false;
}

bool fd_pipe_fill(int fd, size_t *fill)
{
    int count = 0;
#ifdef HAVE_PIPE_FILL
    if (ioctl(fd, FIONREAD, &count) != 0)
        return false;
#endif
    (void)fd;
    *fill = (size_t)count;
    return true;
}

bool fd_write_state(int fd, int *events)
{
    struct pollfd query = {.fd = fd, .events = POLLOUT};
    int ready = poll(&query, 1, 0);
    while (ready < 0 && errno == EINTR)
        ready = poll(&query, 1, 0);
    *events = query.revents;
    return ready >= 0;
}

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
    errno = saved;
}
