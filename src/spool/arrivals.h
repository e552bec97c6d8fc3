/*
 * Which entry is next: the ordered queue, fed by listings and events.
 *
 * The queue never holds a name while missing one that arrived before it. A single listing cannot
 * promise that, since an entry that arrives meanwhile may land in a part already read. So we list
 * twice, and trust the second listing only up to the highest name of the first: whatever came
 * before that name was there for the whole of the second.
 */
#ifndef HM_SPOOL_ARRIVALS_H
#define HM_SPOOL_ARRIVALS_H

#include "spool/queue.h"
#include "spool/spool.h"
#include "util/waitset.h"

struct arrivals_setup {
    const char *after; /* ignore ids up to this one; may be NULL */
    bool use_events;
    bool entries_stay; /* so remember which have been taken */
    nanos interval;
};

struct arrivals {
    const struct spool *spool;
    struct arrivals_setup setup;
    struct queue waiting, taken;
    int events;
    bool lost_track; /* `waiting` may have holes until the next listing */
    bool held_back;  /* the last listing showed more than it could vouch for */
    bool looks_like_spool;
    nanos list_at;
    struct timespec stamp; /* DIR's ctime at the last listing */
    nanos stamp_seen, listed;
};

/* Watches, then lists, and warns if DIR looks like the wrong one. Free it even on failure. */
bool arrivals_start(struct arrivals *arrivals, const struct spool *spool,
                    struct arrivals_setup setup, struct outcome *outcome);
void arrivals_free(struct arrivals *arrivals);

/*
 * Takes in events, and lists if any were lost. With `hungry` it also lists when nothing waits and a
 * listing is due. Call it just before choosing an entry.
 */
bool arrivals_update(struct arrivals *arrivals, bool hungry, struct outcome *outcome);
void arrivals_watch(const struct arrivals *arrivals, bool hungry, struct waitset *waitset);

/* Adds a name that may or may not be in DIR. */
void arrivals_offer(struct arrivals *arrivals, const char *name);

/* Makes a listing due now. */
void arrivals_look_again(struct arrivals *arrivals);

/* The next name, or NULL. It is valid until the next call that changes the queue. */
const char *arrivals_next(const struct arrivals *arrivals);
void arrivals_take(struct arrivals *arrivals);

/* Nothing waits, and no listing is owed. */
bool arrivals_exhausted(const struct arrivals *arrivals);

#endif
