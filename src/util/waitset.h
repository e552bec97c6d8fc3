/*
 * The loop's one wait. During a pass each part adds the descriptors and the deadline that it cares
 * about; waitset_wait sleeps until the first of them and empties the set for the next pass.
 */
#ifndef HM_UTIL_WAITSET_H
#define HM_UTIL_WAITSET_H

#include <poll.h>
#include <stddef.h>

#include "util/clock.h"
#include "util/outcome.h"

/* Starts as all zeroes, so the first wait returns at once. */
struct waitset {
    struct pollfd *fds;
    bool **flags;
    size_t count;
    nanos deadline;
};

void waitset_free(struct waitset *set);

/* The wait sets *ready, unless ready is NULL, when fd needs attention. An fd of -1 is ignored. */
void waitset_add(struct waitset *set, int fd, short events, bool *ready);
void waitset_until(struct waitset *set, nanos deadline);
/* Makes the next wait return at once, because there is more work to do. */
void waitset_hurry(struct waitset *set);

bool waitset_wait(struct waitset *set, struct outcome *outcome);

#endif
