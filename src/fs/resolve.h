/*
 * realpath for a directory that we are to write in, and whose last parts may not exist yet.
 *
 * Root follows another user's link only to where that user could write too. Otherwise whoever owns
 * a directory on the path could have root write anywhere.
 */
#ifndef HM_FS_RESOLVE_H
#define HM_FS_RESOLVE_H

#include "util/outcome.h"

/* The caller frees *resolved, also on failure. */
bool resolve_path(const char *path, char **resolved, struct outcome *outcome);

#endif
