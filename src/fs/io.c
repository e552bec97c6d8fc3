#include "config.h"

#include "fs/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/memory.h"

ssize_t io_read_at(int fd, void *buffer, size_t size, off_t offset)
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

static bool wait_for_room(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1) >= 0 || errno == EINTR;
}

bool io_write(int fd, const void *data, size_t size)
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

bool io_write_at(int fd, const void *data, size_t size, off_t offset)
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

bool io_copy(int from, int to)
{
    char *buffer = memory_aligned(IO_CHUNK);
    off_t offset = 0;
    ssize_t got;
    while ((got = io_read_at(from, buffer, IO_CHUNK, offset)) > 0 &&
           io_write(to, buffer, (size_t)got))
        offset += got;
    free(buffer);
    return got == 0;
}

bool io_compare(int first, int second, bool *same)
{
    char *buffer = memory_aligned(2 * IO_CHUNK);
    ssize_t left;
    ssize_t right;
    off_t offset = 0;
    do {
        left = io_read_at(first, buffer, IO_CHUNK, offset);
        right = left < 0 ? -1 : io_read_at(second, buffer + IO_CHUNK, IO_CHUNK, offset);
        *same = right >= 0 && left == right && !memcmp(buffer, buffer + IO_CHUNK, (size_t)left);
        offset += left;
    } while (*same && left > 0);
    free(buffer);
    return right >= 0;
}

bool io_pipe(int ends[2], enum pipe_end ours)
{
    ends[PIPE_READ] = ends[PIPE_WRITE] = -1;
    /* Only the thread that makes pipes starts processes, so none can start between these calls. */
    if (pipe(ends) == 0 && fcntl(ends[PIPE_READ], F_SETFD, FD_CLOEXEC) == 0 &&
        fcntl(ends[PIPE_WRITE], F_SETFD, FD_CLOEXEC) == 0 &&
        fcntl(ends[ours], F_SETFL, O_NONBLOCK) == 0)
        return true;
    io_close(&ends[PIPE_READ]);
    io_close(&ends[PIPE_WRITE]);
    return false;
}

void io_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
    errno = saved;
}
