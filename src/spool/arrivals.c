#include "config.h"

#include "spool/arrivals.h"

#include <errno.h>
#include <string.h>

#include "fs/io.h"
#include "payload/name.h"
#include "spool/events.h"
#include "util/message.h"
#include "util/text.h"

#define DUE_NOW 0

/* A directory does not shrink on ext4: above this size even an empty one is slow to list. */
#define LARGE_DIRECTORY (256 * 1024L)

/* Longer than any filesystem's timestamp tick. */
#define STAMP_TICK (2 * SECOND)

struct listing {
    struct arrivals *arrivals;
    char highest[NAME_SIZE];
};

bool arrivals_start(struct arrivals *arrivals, const struct spool *spool,
                    struct arrivals_setup setup, struct outcome *outcome)
{
    *arrivals = (struct arrivals){.spool = spool,
                                  .setup = setup,
                                  .events = setup.use_events ? events_open(spool) : -1,
                                  .lost_track = true};
    if (!arrivals_update(arrivals, true, outcome))
        return false;
    if (!arrivals->looks_like_spool)
        message_warn("%s holds neither " PRODUCER_DIRECTORY
                     " nor a p_* entry; is it the wrong directory?",
                     spool->dir.path);
    return true;
}

void arrivals_free(struct arrivals *arrivals)
{
    io_close(&arrivals->events);
    queue_clear(&arrivals->waiting);
    queue_clear(&arrivals->taken);
}

static bool is_wanted(const struct arrivals *arrivals, const char *name)
{
    const char *after = arrivals->setup.after;
    return name_is_entry(name) && !(after && name_compare_ids(name, after) <= 0) &&
           !queue_contains(&arrivals->taken, name);
}

static bool find_highest(void *context, const char *name, struct outcome *outcome)
{
    struct listing *listing = context;
    struct arrivals *arrivals = listing->arrivals;
    if (name_is_entry(name) || strcmp(name, PRODUCER_DIRECTORY) == 0)
        arrivals->looks_like_spool = true;
    if (!is_wanted(arrivals, name))
        return true;
    if (strlen(name) >= NAME_SIZE) {
        errno = ENAMETOOLONG;
        return dir_fail(&arrivals->spool->dir, name, "take", outcome);
    }
    if (strcmp(name, listing->highest) > 0)
        text_copy(listing->highest, sizeof listing->highest, name);
    return true;
}

static bool gather(void *context, const char *name, struct outcome *outcome)
{
    (void)outcome;
    struct listing *listing = context;
    struct arrivals *arrivals = listing->arrivals;
    if (!is_wanted(arrivals, name))
        return true;
    if (strcmp(name, listing->highest) <= 0)
        queue_append(&arrivals->waiting, name);
    else
        arrivals->held_back = true;
    return true;
}

static bool list_twice(struct arrivals *arrivals, struct outcome *outcome)
{
    const struct dir *dir = &arrivals->spool->dir;
    struct listing listing = {.arrivals = arrivals};
    queue_clear(&arrivals->waiting);
    arrivals->listed = clock_now();
    arrivals->held_back = false;
    bool ok = dir_each(dir, find_highest, &listing, outcome) &&
              (!*listing.highest || dir_each(dir, gather, &listing, outcome));
    queue_sort(&arrivals->waiting);
    arrivals->lost_track = !ok;
    return ok;
}

/*
 * Can an idle listing be spared? Only for a large directory, because some network and FUSE mounts
 * never change a directory's ctime, and only once a listing has begun a full tick after that ctime.
 */
static bool nothing_can_be_new(struct arrivals *arrivals, const struct stat *now)
{
    if (clock_from_timespec(now->st_ctim) != clock_from_timespec(arrivals->stamp)) {
        arrivals->stamp = now->st_ctim;
        arrivals->stamp_seen = clock_now();
    }
    return !arrivals->lost_track && now->st_size > LARGE_DIRECTORY &&
           arrivals->listed - arrivals->stamp_seen > STAMP_TICK;
}

static bool look(struct arrivals *arrivals, struct outcome *outcome)
{
    struct stat now;
    bool ok = spool_check(arrivals->spool, outcome) &&
              dir_stat(&arrivals->spool->dir, NULL, &now, outcome) &&
              (nothing_can_be_new(arrivals, &now) || list_twice(arrivals, outcome));
    arrivals->list_at = arrivals->held_back ? DUE_NOW : clock_now() + arrivals->setup.interval;
    return ok;
}

static void note_event(void *context, const char *name)
{
    struct arrivals *arrivals = context;
    if (!name) {
        arrivals->lost_track = true;
    } else if (!arrivals->lost_track && is_wanted(arrivals, name)) {
        queue_add(&arrivals->waiting, name);
        /* Events are working, so the idle listing can wait until we are idle. */
        if (arrivals->list_at != DUE_NOW)
            arrivals->list_at = clock_now() + arrivals->setup.interval;
    }
}

static bool read_events(struct arrivals *arrivals, struct outcome *outcome)
{
    return arrivals->events < 0 || events_read(arrivals->events, note_event, arrivals) ||
           dir_fail(&arrivals->spool->dir, NULL, "read the events for", outcome);
}

bool arrivals_update(struct arrivals *arrivals, bool hungry, struct outcome *outcome)
{
    if (!read_events(arrivals, outcome))
        return false;
    bool due = hungry && queue_length(&arrivals->waiting) == 0 && clock_now() >= arrivals->list_at;
    /* An older name may come back while we list. Its event must be in before we choose. */
    return !(arrivals->lost_track || due) ||
           (look(arrivals, outcome) && read_events(arrivals, outcome));
}

void arrivals_watch(const struct arrivals *arrivals, bool hungry, struct waitset *waitset)
{
    waitset_add(waitset, arrivals->events, POLLIN, NULL);
    if (arrivals->lost_track)
        waitset_hurry(waitset);
    else if (hungry && queue_length(&arrivals->waiting) == 0)
        waitset_until(waitset, arrivals->list_at);
}

void arrivals_offer(struct arrivals *arrivals, const char *name)
{
    queue_add(&arrivals->waiting, name);
}

void arrivals_look_again(struct arrivals *arrivals)
{
    arrivals->list_at = DUE_NOW;
}

const char *arrivals_next(const struct arrivals *arrivals)
{
    return arrivals->lost_track ? NULL : queue_at(&arrivals->waiting, 0);
}

void arrivals_take(struct arrivals *arrivals)
{
    if (arrivals->setup.entries_stay)
        queue_add(&arrivals->taken, queue_at(&arrivals->waiting, 0));
    queue_remove_first(&arrivals->waiting);
}

bool arrivals_exhausted(const struct arrivals *arrivals)
{
    return !arrivals->lost_track && arrivals->list_at != DUE_NOW &&
           queue_length(&arrivals->waiting) == 0;
}
