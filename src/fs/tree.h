/*
 * Copying, comparing, syncing, measuring and removing a file, or a folder with all that it holds.
 *
 * None of this is atomic, so callers copy and remove under hidden names only. Links are never
 * followed, and a folder that is mounted from elsewhere or nested too deep is refused.
 */
#ifndef HM_FS_TREE_H
#define HM_FS_TREE_H

#include "fs/clone.h"
#include "fs/volume.h"

#define TREE_DEEPEST 500

/* The most descriptors that a walk of that depth holds open. */
#define TREE_DESCRIPTORS ((size_t)3 * TREE_DEEPEST)

/* Keeps owners, modes and times where allowed. A failure can leave part of the copy. */
bool tree_copy(const struct dir *from, const char *name, const struct dir *to, const char *new_name,
               struct clone_options options, struct outcome *outcome);

bool tree_sync(const struct dir *parent, const char *name, struct outcome *outcome);

/*
 * Finds whether `other` has all that is in `dir`, with the same bytes. Hidden names do not count,
 * nor do the two `known` ones.
 */
bool tree_is_covered(const struct dir *dir, const struct dir *other, const char *const known[2],
                     bool *is_covered, struct outcome *outcome);

/* Opens a folder in order to empty it, and first makes it writable if it is not. */
bool tree_open_to_empty(struct dir *folder, const struct dir *parent, const char *name,
                        const struct stat *status, struct outcome *outcome);

/* Removes all that it can, and reports a failure. A name that is already gone is none. */
bool tree_remove(const struct dir *parent, const char *name, struct outcome *outcome);

/* The same, but the name goes in one step, because a folder is first renamed to `interim`. */
bool tree_discard(const struct dir *parent, const char *name, const char *interim,
                  struct outcome *outcome);

/* Removes all that is in a directory. */
bool tree_empty(const struct dir *dir, struct outcome *outcome);

void tree_add_usage(struct usage *sum, struct usage part);
void tree_subtract_usage(struct usage *sum, struct usage part);
bool tree_exceeds(struct usage usage, struct usage limit);

/* Returns what one name takes, given its status. The links to a file share its blocks. */
struct usage tree_usage_of(const struct dir *parent, const char *name, const struct stat *status);

/* The same with all that it holds. What cannot be read is left out. */
struct usage tree_measure(const struct dir *parent, const char *name);

#endif
