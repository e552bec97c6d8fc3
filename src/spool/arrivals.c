#include "config.h"

#include "spool/arrivals.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fs/events.h"
#include "payload/name.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

/* Reading this many names takes a few milliseconds. */
#define NAMES_PER_SLICE 4096

/* A directory does not shrink on ext4: above this size even an empty one is slow to list. */
#define LARGE_DIRECTORY (256 * 1024L)

static bool is_wanted(const struct arrivals *arrivals, const char *name)
{
    return name_is_entry(name) && selection_takes_id(&arrivals->setup.selection, name) &&
           !queue_contains(&arrivals->popped, name) &&
           !queue_contains(&arrivals->out_of_range, name);
}

static void add(struct arrivals *arrivals, const char *name)
{
    bool is_in_range =
        selection_takes_time(&arrivals->setup.selection, &arrivals->spool->dir, name);
    queue_add(is_in_range ? &arrivals->waiting : &arrivals->out_of_range, name);
}

/* While we hold DIR open, its removal sends no event, but the removal of its lock does. */
static bool add_watches(int fd, const struct spool *spool)
{
    if (events_watch(fd, spool->dir.path, WATCH_ARRIVALS) < 0)
        return false;
    if (spool->lock < 0)
        return true;
    char *lock = memory_format("%s/" SPOOL_LOCK_PATH, spool->dir.path);
    bool ok = events_watch(fd, lock, WATCH_REMOVAL) >= 0;
    int error = errno;
    free(lock);
    errno = error;
    return ok;
}

/* Returns a descriptor for events, or -1. Events only save time, since listings find everything. */
static int watch(const struct spool *spool)
{
    int fd = events_open();
    if (fd >= 0 && add_watches(fd, spool))
        return fd;
    if (errno != ENOSYS)
        message_warn(
            "cannot watch %s: %s; polling instead. Raise the fs.inotify limits, or add --poll",
            spool->dir.path, strerror(errno));
    fd_close(&fd);
    return -1;
}

void arrivals_start(struct arrivals *arrivals, const struct spool *spool,
                    struct arrivals_setup setup)
{
    const char *only = setup.selection.only;
    *arrivals = (struct arrivals){.spool = spool,
                                  .setup = setup,
                                  .looks_like_spool = setup.is_archive,
                                  .events = setup.use_events && !only ? watch(spool) : -1};
    if (!only)
        return;
    arrivals->state = ARRIVALS_KNOWN;
    if (is_wanted(arrivals, only))
        add(arrivals, only);
}

void arrivals_free(struct arrivals *arrivals)
{
    fd_close(&arrivals->events);
    dir_list_close(&arrivals->listing);
    queue_clear(&arrivals->waiting);
    queue_clear(&arrivals->popped);
    queue_clear(&arrivals->out_of_range);
}

static bool note_listed(struct arrivals *arrivals, const char *name, struct outcome *outcome)
{
    if (name_is_sign_of_stream(name))
        arrivals->looks_like_spool = true;
    if (!is_wanted(arrivals, name))
        return true;
    if (strlen(name) >= NAME_SIZE) {
        errno = ENAMETOOLONG;
        return dir_fail(&arrivals->spool->dir, name, "take", outcome);
    }
    bool is_higher = strcmp(name, arrivals->highest) > 0;
    if (arrivals->state == ARRIVALS_FIRST_LISTING && is_higher)
        text_copy(arrivals->highest, sizeof arrivals->highest, name);
    else if (is_higher)
        arrivals->owes_listing = true;
    else if (arrivals->state == ARRIVALS_SECOND_LISTING)
        add(arrivals, name);
    return true;
}

static bool end_listing(struct arrivals *arrivals, struct outcome *outcome)
{
    const struct dir *dir = &arrivals->spool->dir;
    dir_list_close(&arrivals->listing);
    if (arrivals->state == ARRIVALS_FIRST_LISTING && *arrivals->highest) {
        arrivals->state = ARRIVALS_SECOND_LISTING;
        arrivals->listing = dir_list(dir, outcome);
        return arrivals->listing != NULL;
    }
    arrivals->state = ARRIVALS_KNOWN;
    arrivals->list_at = clock_now() + arrivals->setup.interval;
    if (!arrivals->looks_like_spool)
        spool_warn_of_wrong_directory(dir);
    arrivals->looks_like_spool = true;
    return true;
}

static bool continue_listing(struct arrivals *arrivals, struct outcome *outcome)
{
    for (int i = 0; i < NAMES_PER_SLICE && arrivals->listing; i++) {
        const char *name;
        if (!dir_list_next(&arrivals->spool->dir, arrivals->listing, &name, outcome))
            return false;
        bool ok = name ? note_listed(arrivals, name, outcome) : end_listing(arrivals, outcome);
        if (!ok)
            return false;
    }
    return true;
}

/*
 * Returns true if an idle listing can be skipped because DIR has not changed. We skip only for a
 * large directory, because some network and FUSE mounts never change its ctime.
 */
static bool nothing_can_be_new(const struct arrivals *arrivals, const struct stat *now)
{
    return arrivals->state == ARRIVALS_KNOWN && now->st_size > LARGE_DIRECTORY &&
           arrivals->ctime_is_final && clock_from_timespec(now->st_ctim) == arrivals->ctime;
}

/*
 * Notes DIR's ctime as a listing begins. Two changes in one tick get the same ctime, so it is final
 * only once its tick is over. A share's clock may differ from ours, so there we time the tick from
 * when we first saw that ctime.
 */
static void note_ctime(struct arrivals *arrivals, const struct stat *now)
{
    if (clock_from_timespec(now->st_ctim) != arrivals->ctime) {
        arrivals->ctime = clock_from_timespec(now->st_ctim);
        arrivals->ctime_seen_at = clock_now();
    }
    bool has_stood_still = clock_now() - arrivals->ctime_seen_at > COARSEST_TIMESTAMP_TICK;
    bool has_our_clock = arrivals->spool->volume == VOLUME_LOCAL;
    arrivals->ctime_is_final =
        has_stood_still || (has_our_clock && dir_is_old_enough(now, clock_wall()));
}

static bool begin_listing(struct arrivals *arrivals, struct outcome *outcome)
{
    const struct dir *dir = &arrivals->spool->dir;
    struct stat now;
    if (!spool_check(arrivals->spool, outcome))
        return false;
    if (!dir_stat(dir, NULL, &now, outcome))
        return false;
    arrivals->listings++;
    arrivals->owes_listing = false;
    arrivals->list_at = clock_now() + arrivals->setup.interval;
    if (nothing_can_be_new(arrivals, &now))
        return true;
    queue_clear(&arrivals->waiting);
    arrivals->state = ARRIVALS_FIRST_LISTING;
    arrivals->highest[0] = '\0';
    note_ctime(arrivals, &now);
    arrivals->listing = dir_list(dir, outcome);
    return arrivals->listing != NULL;
}

static void note_event(void *context, struct event event)
{
    struct arrivals *arrivals = context;
    const char *name = event.name;
    /* Events were lost, or DIR or the lock has changed. Listing again checks on both. */
    if (!name) {
        arrivals->state = ARRIVALS_LOST;
    } else if (arrivals->state == ARRIVALS_KNOWN && is_wanted(arrivals, name)) {
        add(arrivals, name);
        /* Events are working, so the idle listing can wait until we are idle. */
        arrivals->list_at = clock_now() + arrivals->setup.interval;
    }
}

/* During a listing the events stay unread, and are added to its result afterwards. */
static bool read_events(struct arrivals *arrivals, struct outcome *outcome)
{
    if (arrivals->listing)
        return true;
    if (!events_read(arrivals->events, note_event, arrivals))
        return dir_fail(&arrivals->spool->dir, NULL, "read the events for", outcome);
    return true;
}

static nanos next_listing(const struct arrivals *arrivals, bool wants_entry)
{
    if (arrivals->state != ARRIVALS_KNOWN)
        return 0;
    if (!wants_entry || arrivals->waiting.length > 0 || arrivals->setup.selection.only)
        return NEVER;
    return arrivals->owes_listing ? 0 : arrivals->list_at;
}

bool arrivals_update(struct arrivals *arrivals, bool wants_entry, struct outcome *outcome)
{
    if (!read_events(arrivals, outcome))
        return false;
    if (clock_now() < next_listing(arrivals, wants_entry))
        return true;
    if (!arrivals->listing && !begin_listing(arrivals, outcome))
        return false;
    if (!continue_listing(arrivals, outcome))
        return false;
    return read_events(arrivals, outcome);
}

void arrivals_watch(const struct arrivals *arrivals, bool wants_entry, struct waitset *waitset)
{
    waitset_add(waitset, arrivals->events, POLLIN, NULL);
    waitset_until(waitset, next_listing(arrivals, wants_entry));
}

void arrivals_offer(struct arrivals *arrivals, const char *name)
{
    queue_add(&arrivals->waiting, name);
}

void arrivals_look_again(struct arrivals *arrivals)
{
    arrivals->owes_listing = !arrivals->setup.selection.only;
}

void arrivals_list_anew(struct arrivals *arrivals)
{
    arrivals->state = ARRIVALS_LOST;
}

const char *arrivals_next(const struct arrivals *arrivals)
{
    return arrivals->state == ARRIVALS_KNOWN ? queue_first(&arrivals->waiting) : NULL;
}

void arrivals_pop(struct arrivals *arrivals)
{
    const char *name = queue_first(&arrivals->waiting);
    if (arrivals->setup.entries_stay)
        queue_add(&arrivals->popped, name);
    queue_remove(&arrivals->waiting, name);
}

bool arrivals_exhausted(const struct arrivals *arrivals)
{
    return arrivals->state == ARRIVALS_KNOWN && !arrivals->owes_listing &&
           arrivals->waiting.length == 0;
}
