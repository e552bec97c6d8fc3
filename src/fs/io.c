#include "config.h"

#include "fs/io.h"

#include <errno.h>
#include <fcntl.h>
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

size_t io_read_text(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : io_read_at(fd, text, size - 1, 0);
    fd_close(&fd);
    size_t length = got < 0 ? 0 : (size_t)got;
    text[length] = '\0';
    return length;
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
           fd_write(to, buffer, (size_t)got))
        offset += got;
    free(buffer);
    return got == 0;
}

bool io_is_prefix(int first, int second, bool *is_prefix)
{
    char *buffer = memory_aligned(2 * IO_CHUNK);
    ssize_t left;
    ssize_t right;
    off_t offset = 0;
    do {
        left = io_read_at(first, buffer, IO_CHUNK, offset);
        right = left < 0 ? -1 : io_read_at(second, buffer + IO_CHUNK, (size_t)left, offset);
        *is_prefix =
            right >= 0 && left == right && !memcmp(buffer, buffer + IO_CHUNK, (size_t)left);
        offset += left;
    } while (*is_prefix && left > 0);
    free(buffer);
    return right >= 0;
}

bool io_sync(int fd)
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
