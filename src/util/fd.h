/* Descriptors of any kind. Failure is false or -1 with errno set, and the caller adds the path. */
#ifndef HM_UTIL_FD_H
#define HM_UTIL_FD_H

#include <stdbool.h>
#include <stddef.h>

enum pipe_end {
    PIPE_READ,
    PIPE_WRITE,
};

/* Writes everything, and waits if the descriptor is non-blocking and full. */
bool fd_write(int fd, const void *data, size_t size);

/* A close-on-exec pipe whose end `ours` does not block. On failure both ends are -1. */
bool fd_pipe(int ends[2], enum pipe_end ours);

/* How many bytes wait in a pipe that we write to. Only Linux tells; elsewhere this gives 0. */
bool fd_pipe_fill(int fd, size_t *fill);

/* What poll says of writing to it just now: POLLOUT, POLLERR and so on. */
bool fd_write_state(int fd, int *events);

/*
 * Closes *fd unless it is -1, sets it to -1 and keeps errno. Only for descriptors whose close can
 * lose nothing: ones that we read, have synced, or are giving up on.
 */
void fd_close(int *fd);

#endif
