/* Descriptors of any kind. Failure is false or -1 with errno set, and the caller adds the path. */
#ifndef HM_UTIL_FD_H
#define HM_UTIL_FD_H

#include <stdbool.h>
#include <sys/types.h>

/* Larger reads hash and copy no faster. */
#define FD_CHUNK ((size_t)256 * 1024)

enum pipe_end {
    PIPE_READ,
    PIPE_WRITE,
};

/* Writes everything, and waits if the descriptor is non-blocking and full. */
bool fd_write(int fd, const void *data, size_t size);

/* Makes a close-on-exec pipe whose end `ours` does not block. On failure both ends are -1. */
bool fd_pipe(int ends[2], enum pipe_end ours);

/* Finds how many bytes wait in a pipe that we write to. Only Linux tells; elsewhere it is 0. */
bool fd_pipe_fill(int fd, size_t *fill);

/* Finds what poll says about writing to it right now: POLLOUT, POLLERR and so on. */
bool fd_write_state(int fd, int *events);

/*
 * Closes *fd unless it is -1, sets it to -1 and keeps errno. Only for descriptors whose close can
 * lose nothing: ones that we read, have synced, or are giving up on.
 */
void fd_close(int *fd);

/*
 * Returns fewer bytes than asked only at the end of the file. Like the other reads here it leaves
 * the file's offset alone, so a payload stays at its start for its handler.
 */
ssize_t fd_read_at(int fd, void *buffer, size_t size, off_t offset);
bool fd_write_at(int fd, const void *data, size_t size, off_t offset);

/* Reads the start of a file, and adds a terminator. Any failure gives 0. Safe after vfork. */
size_t fd_read_path(const char *path, char *text, size_t size);

bool fd_copy(int from, int to);

/*
 * Finds the next stretch of data in a file of that size, from *start on, and returns false if only
 * a hole is left. Where the system does not tell, all the rest is data. This moves the offset.
 */
bool fd_find_data(int fd, off_t size, off_t *start, off_t *end);

/* Sets *is_prefix to whether the second file starts with all of the first. */
bool fd_is_prefix(int first, int second, bool *is_prefix);

/* Makes a file's contents, or a directory's list of names, durable. */
bool fd_sync(int fd);

#endif
