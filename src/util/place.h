/*
 * An open directory, with its path for messages. Everything inside is reached through the
 * descriptor, and no symbolic link inside is ever followed.
 */
#ifndef HM_UTIL_PLACE_H
#define HM_UTIL_PLACE_H

#include <sys/stat.h>

#include "util/outcome.h"

/* A name in a directory, with its terminator. */
#define NAME_SIZE 256

struct place {
    int fd;
    char *path;
};

#define PLACE_CLOSED ((struct place){.fd = -1})

/* A place that failed to open is closed, and closing it again is harmless. */
bool place_open_path(struct place *place, const char *path, struct outcome *outcome);
bool place_open(struct place *place, const struct place *parent, const char *name,
                struct outcome *outcome);
void place_close(struct place *place);

/* Sets "cannot VERB PATH/NAME: cause" from errno and returns false. name may be NULL. */
bool place_fail(const struct place *place, const char *name, const char *verb,
                struct outcome *outcome);

/* A missing name is no failure: it gives an st_mode of 0. A NULL name means the place itself. */
bool place_stat(const struct place *place, const char *name, struct stat *status,
                struct outcome *outcome);
bool place_same_inode(const struct stat *first, const struct stat *second);

/* Opens for reading without ever blocking, or returns -1. The caller checks the type in *status. */
int place_open_file(const struct place *place, const char *name, struct stat *status,
                    struct outcome *outcome);

/* Calls visit for each name but . and .., in no order, and fails as soon as visit does. */
typedef bool place_visitor(void *context, const char *name, struct outcome *outcome);
bool place_each(const struct place *place, place_visitor *visit, void *context,
                struct outcome *outcome);

/* Can we add and remove names here? */
bool place_check_writable(const struct place *place, struct outcome *outcome);

/* Renames, but fails with outcome->error EEXIST rather than replace anything. */
bool place_move(const struct place *from, const char *name, const struct place *to,
                const char *new_name, struct outcome *outcome);

/* Makes the directory's own list of names durable. */
bool place_sync(const struct place *place, struct outcome *outcome);

#endif
