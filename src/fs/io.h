/*
 * Whole reads and writes on descriptors. Failure is false or -1 with errno set, and the caller adds
 * the path. Reads use pread, so a payload's offset stays at 0 for its handler.
 */
#ifndef HM_FS_IO_H
#define HM_FS_IO_H

#include <stdbool.h>
#include <sys/types.h>

/* Larger reads hash and copy no faster. */
#define IO_CHUNK ((size_t)256 * 1024)

/* Returns fewer bytes than asked only at the end of the file. */
ssize_t io_read_at(int fd, void *buffer, size_t size, off_t offset);

/* Both write everything; io_write waits if the descriptor is non-blocking and full. */
bool io_write(int fd, const void *data, size_t size);
bool io_write_at(int fd, const void *data, size_t size, off_t offset);

bool io_copy(int from, int to);
bool io_compare(int first, int second, bool *same);

enum pipe_end {
    PIPE_READ,
    PIPE_WRITE,
};

/* A close-on-exec pipe whose end `ours` does not block. On failure both ends are -1. */
bool io_pipe(int ends[2], enum pipe_end ours);

/*
 * Closes *fd unless it is -1, sets it to -1 and keeps errno. Only for descriptors whose close can
 * lose nothing: ones that we read, have synced, or are giving up on.
 */
void io_close(int *fd);

#endif
