#include "config.h"

#include "util/waitset.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "util/memory.h"

void waitset_free(struct waitset *set)
{
    free(set->fds);
    free(set->flags);
}

void waitset_add(struct waitset *set, int fd, short events, bool *ready)
{
    if (fd < 0)
        return;
    set->fds = memory_grow(set->fds, set->count, sizeof *set->fds);
    set->flags = memory_grow(set->flags, set->count, sizeof *set->flags);
    set->flags[set->count] = ready;
    set->fds[set->count++] = (struct pollfd){.fd = fd, .events = events};
}

void waitset_until(struct waitset *set, nanos deadline)
{
    if (deadline < set->deadline)
        set->deadline = deadline;
}

void waitset_hurry(struct waitset *set)
{
    set->deadline = 0;
}

/* Returns a timeout for poll, which counts in milliseconds. A shorter wait is slept here. */
static int milliseconds_until(nanos deadline)
{
    if (deadline == NEVER)
        return -1;
    nanos left = deadline - clock_now();
    if (left > 0 && left < MILLISECOND)
        clock_sleep(left);
    if (left < MILLISECOND)
        return 0;
    /* Rounded up, so that one wait is enough. */
    left = (left + MILLISECOND - 1) / MILLISECOND;
    return left > INT_MAX ? INT_MAX : (int)left;
}

bool waitset_wait(struct waitset *set, struct outcome *outcome)
{
    int ready = poll(set->fds, (nfds_t)set->count, milliseconds_until(set->deadline));
    bool failed = ready < 0 && errno != EINTR;
    /* If poll has failed, we mark every descriptor as ready, so that running handlers still end. */
    for (size_t i = 0; i < set->count; i++) {
        if ((failed || (ready > 0 && set->fds[i].revents)) && set->flags[i])
            *set->flags[i] = true;
    }
    set->count = 0;
    set->deadline = NEVER;
    return !failed || outcome_errno(outcome, "cannot wait for events");
}
