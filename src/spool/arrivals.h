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

#include "payload/selection.h"
#include "spool/queue.h"
#include "spool/spool.h"
#include "util/waitset.h"

struct arrivals_setup {
    struct selection selection;
    bool use_events;
    bool entries_stay; /* so we remember which names have been popped */
    bool is_archive;   /* so being empty is no sign of a wrong directory */
    nanos interval;
};

struct arrivals {
    const struct spool *spool;
    struct arrivals_setup setup;
    struct queue waiting, popped;
    struct queue out_of_range; /* by their times, which we do not want to look up again */
    int events;
    enum {
        ARRIVALS_LOST, /* `waiting` may have holes until the next listing */
        ARRIVALS_FIRST_LISTING,
        ARRIVALS_SECOND_LISTING,
        ARRIVALS_KNOWN,
    } state;
    DIR *listing;
    int64_t listings;        /* how many have begun */
    char highest[NAME_SIZE]; /* in the first listing */
    bool owes_listing;       /* a listing is due as soon as nothing waits */
    bool looks_like_spool;   /* also set once we have warned that it does not */
    nanos list_at;           /* when an idle DIR is next listed */
    nanos ctime;             /* DIR's, when the last listing began */
    nanos ctime_seen_at;
    bool ctime_is_final; /* any change since then has altered it */
};

/* Starts to watch. The first updates list DIR, and warn if it looks like the wrong one. */
void arrivals_start(struct arrivals *arrivals, const struct spool *spool,
                    struct arrivals_setup setup);
void arrivals_free(struct arrivals *arrivals);

/*
 * Takes in events, and lists if any were lost. With `wants_entry` it also lists when nothing waits
 * and a listing is due. A long listing takes several calls. Call it just before choosing an entry.
 */
bool arrivals_update(struct arrivals *arrivals, bool wants_entry, struct outcome *outcome);
void arrivals_watch(const struct arrivals *arrivals, bool wants_entry, struct waitset *waitset);

/* Adds a name that may or may not be in DIR. */
void arrivals_offer(struct arrivals *arrivals, const char *name);

/* Makes a listing due as soon as nothing waits. */
void arrivals_look_again(struct arrivals *arrivals);

/* Makes a listing due at once. */
void arrivals_list_anew(struct arrivals *arrivals);

/* The next name, or NULL. It is valid until the next call that changes the queue. */
const char *arrivals_next(const struct arrivals *arrivals);
void arrivals_pop(struct arrivals *arrivals);

/* Nothing waits, and no listing is owed. */
bool arrivals_exhausted(const struct arrivals *arrivals);

#endif
