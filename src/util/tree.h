/*
 * Copying, syncing and removing a file, or a folder with all that it holds.
 *
 * None of this is atomic, so callers copy and remove under hidden names only. Links are never
 * followed, and a folder that is mounted from elsewhere or nested over 32 deep is refused.
 */
#ifndef HM_UTIL_TREE_H
#define HM_UTIL_TREE_H

#include "util/place.h"

/* Keeps modes, times and, where allowed, owners. The copy's contents are durable on return. */
bool tree_copy(const struct place *from, const char *name, const struct place *to,
               const char *new_name, struct outcome *outcome);

bool tree_sync(const struct place *parent, const char *name, struct outcome *outcome);

/* A name that is already gone is no failure. */
bool tree_remove(const struct place *parent, const char *name, struct outcome *outcome);

/* Removes all that is in a directory. */
bool tree_empty(const struct place *place, struct outcome *outcome);

#endif
