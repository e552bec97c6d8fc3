/*
 * Whole reads and writes on files. Failure is false or -1 with errno set, and the caller adds
 * the path. Reads use pread, so a payload's offset stays at 0 for its handler.
 */
#ifndef HM_FS_IO_H
#define HM_FS_IO_H

#include <stdbool.h>
#include <sys/types.h>

#include "util/fd.h"

/* Larger reads hash and copy no faster. */
#define IO_CHUNK ((size_t)256 * 1024)

/* Returns fewer bytes than asked only at the end of the file. */
ssize_t io_read_at(int fd, void *buffer, size_t size, off_t offset);

/* Reads the start of a file, and adds a terminator. Any failure gives 0. Safe after vfork. */
size_t io_read_text(const char *path, char *text, size_t size);

bool io_write_at(int fd, const void *data, size_t size, off_t offset);

bool io_copy(int from, int to);

/* Does the second file start with all of the first? */
bool io_is_prefix(int first, int second, bool *is_prefix);

/* Makes a file's contents, or a directory's list of names, durable. */
bool io_sync(int fd);

#endif
