#include "config.h"

#include "util/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/memory.h"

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
    /* macOS cannot poll a device such as /dev/null, and says so with POLLNVAL. */
    *events = query.revents & POLLNVAL ? POLLOUT : query.revents;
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

ssize_t fd_read_at(int fd, void *buffer, size_t size, off_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)buffer + done, size - done, offset + (off_t)done);
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

size_t fd_read_path(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : fd_read_at(fd, text, size - 1, 0);
    fd_close(&fd);
    size_t length = got < 0 ? 0 : (size_t)got;
    text[length] = '\0';
    return length;
}

bool fd_write_at(int fd, const void *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const char *)data + done, size - done, offset + (off_t)done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool fd_copy(int from, int to)
{
    char *buffer = memory_aligned(FD_CHUNK);
    off_t offset = 0;
    ssize_t got;
    while ((got = fd_read_at(from, buffer, FD_CHUNK, offset)) > 0 &&
           fd_write(to, buffer, (size_t)got))
        offset += got;
    free(buffer);
    return got == 0;
}

bool fd_find_data(int fd, off_t size, off_t *start, off_t *end)
{
    *end = size;
#ifdef SEEK_DATA
    off_t data = lseek(fd, *start, SEEK_DATA);
    if (data < 0 && errno == ENXIO)
        return false;
    if (data > *start)
        *start = data;
    off_t hole = lseek(fd, *start, SEEK_HOLE);
    if (hole > *start && hole < size)
        *end = hole;
#endif
    (void)fd;
    return *start < size;
}

bool fd_is_prefix(int first, int second, bool *is_prefix)
{
    char *buffer = memory_aligned(2 * FD_CHUNK);
    ssize_t left;
    ssize_t right;
    off_t offset = 0;
    do {
        left = fd_read_at(first, buffer, FD_CHUNK, offset);
        right = left < 0 ? -1 : fd_read_at(second, buffer + FD_CHUNK, (size_t)left, offset);
        *is_prefix =
            right >= 0 && left == right && !memcmp(buffer, buffer + FD_CHUNK, (size_t)left);
        offset += left;
    } while (*is_prefix && left > 0);
    free(buffer);
    return right >= 0;
}

bool fd_sync(int fd)
{
#ifdef F_FULLFSYNC
    /* On macOS, fsync leaves the data in the drive's cache. Not every filesystem has this. */
    if (fcntl(fd, F_FULLFSYNC) == 0)
        return true;
    if (errno != ENOTSUP && errno != ENOTTY && errno != EINVAL)
        return false;
#endif
    /* EINVAL means that this filesystem cannot sync such a file at all. */
    return fsync(fd) == 0 || errno == EINVAL;
}
