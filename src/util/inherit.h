/* Makes the descriptors and the descriptor limit that we inherit safe to work with. */
#ifndef HM_UTIL_INHERIT_H
#define HM_UTIL_INHERIT_H

#include <stddef.h>

#include "util/outcome.h"

/*
 * Fills a closed 0, 1 or 2, so that none of our files takes its place, and on Linux makes a pipe on
 * 1 or 2 block. Call it before anything is opened.
 */
bool inherit_standard_streams(struct outcome *outcome);

/* Raises the soft limit if `wanted` descriptors would not fit, and returns how many of them do. */
size_t inherit_raise_limit(size_t wanted);

/*
 * Has the kernel size its table for that many now. Once there are threads, Linux stalls for tens of
 * milliseconds each time that it has to grow it.
 */
void inherit_reserve_descriptors(size_t count);

/* Gives a child the limit that we were started with. Safe after vfork. */
bool inherit_restore_limit(void);

#endif
