#include "config.h"

#include "commit/departure.h"

#include <errno.h>

#include "payload/verify.h"
#include "util/fd.h"

/* How long we wait for another program to close the payload, or for its name to go. */
#define PATIENCE (3 * SECOND)
#define PAUSE (20 * MILLISECOND)

static bool uses_trash(const struct route *route)
{
    return route->trash && !route->bypasses_trash;
}

bool route_makes_notes(const struct route *route)
{
    return uses_trash(route) && route->is_handled;
}

static bool look_up_name(struct departure *departure, const struct route *route, struct stat *seen,
                         struct outcome *outcome)
{
    const struct payload *payload = departure->payload;
    bool was_gone = departure->presence == PRESENCE_GONE;
    /* SMB is not asked, since there a file's time can move a second after its writer closed it. */
    if (route->source->volume == VOLUME_OTHER)
        payload_refresh(payload);

    departure->presence = PRESENCE_UNCLEAR;
    if (dir_stat(payload->home, payload->stored, seen, outcome))
        departure->presence = payload_presence_as(payload, seen, outcome);
    /* DEST got nothing while the entry was away, so an entry that is back must not be deleted. */
    if (was_gone && departure->presence == PRESENCE_INTACT)
        departure->presence = PRESENCE_REWRITTEN;

    if (departure->presence == PRESENCE_REWRITTEN)
        return outcome_fail(outcome, OUTCOME_CHANGED, "the payload changed while its handler ran");
    return departure->presence != PRESENCE_UNCLEAR;
}

/* Like departure_check, and also sets *seen to what the entry's name leads to. */
static bool look(struct departure *departure, const struct route *route, struct stat *seen,
                 struct outcome *outcome)
{
    if (!look_up_name(departure, route, seen, outcome))
        return false;
    if (departure->presence == PRESENCE_GONE || !departure->payload->digest)
        return true;
    if (!verify_same_bytes(departure->payload, outcome))
        return false;
    /* A replay may have taken the name during the hash. */
    return look_up_name(departure, route, seen, outcome);
}

bool departure_check(struct departure *departure, const struct route *route,
                     struct outcome *outcome)
{
    struct stat seen;
    return look(departure, route, &seen, outcome);
}

/*
 * A new arrival under the same name has another ctime. Its inode proves less: a requeued entry
 * keeps its inode, and on some mounts the old entry gets a new number once we have closed it.
 */
static bool has_gone(const struct payload *payload, const struct stat *seen)
{
    struct stat now;
    if (!dir_stat(payload->home, payload->stored, &now, OUTCOME_IGNORED))
        return false;
    if (now.st_mode == 0 || !clock_is_same(now.st_ctim, seen->st_ctim))
        return true;
    bool is_inode_pinned = payload->fd >= 0;
    return is_inode_pinned && !dir_same_inode(&now, seen);
}

static bool await_absence(const struct payload *payload, const struct stat *seen,
                          struct outcome *outcome)
{
    for (nanos deadline = clock_now() + PATIENCE;;) {
        bool is_last_try = clock_now() >= deadline;
        if (has_gone(payload, seen))
            return true;
        if (is_last_try)
            return outcome_fail(outcome, OUTCOME_SYSTEM,
                                "%s/%s is still there 3s after its removal; either some program "
                                "holds it open, or the filesystem has not really removed it",
                                payload->home->path, payload->name);
        clock_sleep(PAUSE);
    }
}

/* Returns true if the trash has failed in a way that removing the entry would not. */
static bool is_refusal(const struct outcome *outcome)
{
    /* On a union of disks, the trash can be on another disk than the entry. */
    return outcome_lacks_space(outcome) || outcome->error == EXDEV || outcome->error == EMLINK;
}

/* Even if the trash has no trace of this version, --redo must not bring an earlier one back. */
static void outdate_earlier(struct departure *departure, const struct route *route)
{
    if (!departure->is_repeat || departure->is_recorded)
        return;
    trash_note_repeat(route->trash, departure->payload->name);
    departure->is_repeat = false;
}

bool departure_note(struct departure *departure, struct route *route, const struct stat *archived,
                    struct outcome *outcome)
{
    const char *name = departure->payload->name;
    if (!route_makes_notes(route)) {
        outdate_earlier(departure, route);
        return true;
    }
    if (!trash_note(route->trash, name, archived, departure->is_repeat, outcome)) {
        route->was_refused = is_refusal(outcome);
        return false;
    }
    departure->is_repeat = false;
    departure->is_recorded = true;
    return true;
}

static bool move_to_trash(struct departure *departure, struct route *route, struct outcome *outcome)
{
    bool is_repeat = departure->is_repeat;
    if (!trash_put(route->trash, departure->payload, route->kind, is_repeat, outcome)) {
        route->was_refused = is_refusal(outcome);
        return false;
    }
    departure->is_recorded = true;
    return true;
}

static bool remove_for_good(const struct payload *payload, struct outcome *outcome)
{
    if (!tree_remove(payload->home, SPOOL_LEAVING, outcome))
        return false;
    return tree_discard(payload->home, payload->stored, SPOOL_LEAVING, outcome);
}

static bool discard(struct departure *departure, struct route *route, struct outcome *outcome)
{
    if (uses_trash(route))
        return move_to_trash(departure, route, outcome);
    outdate_earlier(departure, route);
    return remove_for_good(departure->payload, outcome);
}

static bool leave_once(struct departure *departure, struct route *route, const struct dir *to,
                       const char *new_name, struct outcome *outcome)
{
    struct payload *payload = departure->payload;
    struct stat seen;
    if (!look(departure, route, &seen, outcome))
        return false;
    if (departure->presence == PRESENCE_GONE)
        return true;
    /* A share may not let an open file go. */
    if (route->source->volume != VOLUME_LOCAL)
        fd_close(&payload->fd);

    if (to && !departure->is_recorded && !departure_note(departure, route, &seen, outcome))
        return false;
    bool has_left = to ? dir_move(payload->home, payload->stored, to, new_name, outcome)
                       : discard(departure, route, outcome);
    if (!has_left)
        return false;
    return await_absence(payload, &seen, outcome);
}

/* Windows refuses to move a folder while any program has a file in it open. */
static bool may_be_held_open(const struct route *route, const struct outcome *outcome)
{
    if (route->source->volume == VOLUME_LOCAL)
        return false;
    return outcome->error == EACCES || outcome->error == EBUSY;
}

static bool leave_patiently(struct departure *departure, struct route *route, const struct dir *to,
                            const char *new_name, struct outcome *outcome)
{
    for (nanos deadline = clock_now() + PATIENCE;;) {
        bool is_last_try = clock_now() >= deadline;
        outcome_clear(outcome);
        if (leave_once(departure, route, to, new_name, outcome))
            return true;
        if (!may_be_held_open(route, outcome))
            return false;
        if (is_last_try) {
            outcome_append(outcome, "; does some program hold the payload open?");
            return false;
        }
        clock_sleep(PAUSE);
    }
}

bool departure_leave(struct departure *departure, struct route *route, const struct dir *to,
                     const char *new_name, struct outcome *outcome)
{
    if (!leave_patiently(departure, route, to, new_name, outcome)) {
        (void)payload_reopen_file(departure->payload, OUTCOME_IGNORED);
        return false;
    }
    outdate_earlier(departure, route);
    return true;
}
