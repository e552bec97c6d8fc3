/*
 * An open directory, with its path for messages. Everything inside is reached through the
 * descriptor, and no symbolic link inside is ever followed.
 */
#ifndef HM_FS_DIR_H
#define HM_FS_DIR_H

#include <dirent.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "util/clock.h"
#include "util/outcome.h"

/* Room for the longest name in a directory, with its terminator. */
#define NAME_SIZE 256

/* Timestamps advance in steps: the first is usual, and the second is that of FAT. */
#define TIMESTAMP_TICK (20 * MILLISECOND)
#define COARSEST_TIMESTAMP_TICK (2 * SECOND)

/* The unit of st_blocks. */
#define STAT_BLOCK 512

struct dir {
    int fd;
    char *path;
};

#define DIR_CLOSED ((struct dir){.fd = -1})

/* A dir that failed to open is closed, and closing it again is harmless. */
bool dir_open_path(struct dir *dir, const char *path, struct outcome *outcome);
bool dir_open(struct dir *dir, const struct dir *parent, const char *name, struct outcome *outcome);
bool dir_reopen(struct dir *dir, const struct dir *same, struct outcome *outcome);
/* Opens as much of an absolute path as exists, following no link. *rest is "" or starts with /. */
bool dir_open_nearest(struct dir *dir, const char *path, const char **rest,
                      struct outcome *outcome);
void dir_close(struct dir *dir);

/* Sets "cannot VERB PATH/NAME: cause" from errno and returns false. name may be NULL. */
bool dir_fail(const struct dir *dir, const char *name, const char *verb, struct outcome *outcome);

/* A missing name is no failure, and gives an st_mode of 0. NULL means the directory itself. */
bool dir_stat(const struct dir *dir, const char *name, struct stat *status,
              struct outcome *outcome);

/* Each asks more than the one before: the second compares size and mtime too, the third ctime. */
bool dir_same_inode(const struct stat *first, const struct stat *second);
bool dir_same_contents(const struct stat *first, const struct stat *second);
bool dir_is_unchanged(const struct stat *first, const struct stat *second);

/* Returns true if a file has fewer blocks than its size needs, as a file with holes has. */
bool dir_lacks_blocks(const struct stat *status);

/* Returns true if its filesystem seems to keep times in whole seconds. */
bool dir_has_coarse_times(const struct stat *status);

/*
 * Returns true if any change after `now` is sure to alter its ctime. That is not so for a file that
 * changed within the last tick, because a second change would get the same time.
 */
bool dir_is_old_enough(const struct stat *status, nanos now);

/*
 * Finds a number for the mount that it lies on. Only Linux tells two mounts of one filesystem
 * apart.
 */
bool dir_mount(const struct dir *dir, uint64_t *mount, struct outcome *outcome);

/* Opens for reading, with O_NONBLOCK, or returns -1. The caller checks the type in *status. */
int dir_open_file(const struct dir *dir, const char *name, struct stat *status,
                  struct outcome *outcome);

/* Reads a small file that we can do without, and adds a terminator. Any failure gives length 0. */
size_t dir_read_file(const struct dir *dir, const char *name, char *bytes, size_t size);

/* Starts a listing, or returns NULL. */
DIR *dir_list(const struct dir *dir, struct outcome *outcome);
/* Sets *name to the next one but . and .., in no order, or to NULL at the end. */
bool dir_list_next(const struct dir *dir, DIR *listing, const char **name, struct outcome *outcome);
/* Closes *listing unless it is NULL, and sets it to NULL. */
void dir_list_close(DIR **listing);

/* Calls visit for each name of a listing, and fails as soon as visit does. */
typedef bool dir_visitor(void *context, const char *name, struct outcome *outcome);
bool dir_each(const struct dir *dir, dir_visitor *visit, void *context, struct outcome *outcome);

bool dir_is_empty(const struct dir *dir, bool *is_empty, struct outcome *outcome);

/* Fails unless we may add and remove names in it. */
bool dir_check_writable(const struct dir *dir, struct outcome *outcome);

/* Renames, but fails with outcome->error EEXIST rather than replace anything. */
bool dir_move(const struct dir *from, const char *name, const struct dir *to, const char *new_name,
              struct outcome *outcome);

/* Makes the directory's own list of names durable. */
bool dir_sync(const struct dir *dir, struct outcome *outcome);

#endif
