#include "config.h"

#include "commit/departure.h"

#include <errno.h>

#include "payload/link.h"
#include "util/fd.h"

/* How long we wait for another program to close the payload, or for its name to go. */
#define PATIENCE (3 * SECOND)
#define PAUSE (20 * MILLISECOND)

/* Sets *seen to what the entry's name leads to. */
static bool look(struct departure *departure, const struct spool *spool, struct stat *seen,
                 struct outcome *outcome)
{
    struct payload *payload = departure->payload;
    /* Not on SMB, where a file's time can still move a second after its writer has closed it. */
    if (spool->volume == VOLUME_OTHER)
        payload_refresh(payload);
    enum presence presence =
        link_remove(payload, outcome) && dir_stat(payload->home, payload->stored, seen, outcome)
            ? payload_presence_as(payload, seen, outcome)
            : PRESENCE_UNCLEAR;
    /* What its handler has left in a folder is archived as if it were the payload. */
    if (presence == PRESENCE_RENAMED)
        presence = PRESENCE_INTACT;
    /* DEST got nothing while the payload was away, so one that is back must not be deleted. */
    if (presence_is_removed(departure->presence) && presence == PRESENCE_INTACT)
        presence = PRESENCE_REWRITTEN;
    departure->presence = presence;
    if (presence == PRESENCE_REWRITTEN)
        outcome_fail(outcome, OUTCOME_CHANGED, "the payload changed while its handler ran");
    return presence != PRESENCE_UNCLEAR && presence != PRESENCE_REWRITTEN;
}

bool departure_look(struct departure *departure, const struct spool *spool, struct outcome *outcome)
{
    struct stat seen;
    return look(departure, spool, &seen, outcome);
}

/*
 * A new arrival under the same name has another ctime. Its inode proves less: a requeued entry
 * keeps that, and on some mounts the old entry gets a new number once we have closed it.
 */
static bool has_gone(const struct payload *payload, const struct stat *seen)
{
    struct stat now;
    return dir_stat(payload->home, payload->stored, &now, OUTCOME_IGNORED) &&
           (now.st_mode == 0 || !clock_is_same(now.st_ctim, seen->st_ctim) ||
            (payload->fd >= 0 && !dir_same_inode(&now, seen)));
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

static bool note_refusal(struct route *route, const struct outcome *outcome)
{
    /* On a union of disks, the trash can be on another one than the entry. */
    route->was_refused =
        outcome_lacks_space(outcome) || outcome->error == EXDEV || outcome->error == EMLINK;
    return false;
}

bool departure_note(struct route *route, const char *name, const struct stat *archived,
                    struct outcome *outcome)
{
    return !route->trash || !route->is_noted || trash_note(route->trash, name, archived, outcome) ||
           note_refusal(route, outcome);
}

static bool discard(const struct departure *departure, struct route *route, struct outcome *outcome)
{
    const struct payload *payload = departure->payload;
    enum record_kind kind = presence_is_removed(departure->presence) ? RECORD_WASTE : route->kind;
    if (route->trash)
        return trash_put(route->trash, payload, kind, outcome) || note_refusal(route, outcome);
    return tree_remove(payload->home, SPOOL_LEAVING, outcome) &&
           tree_discard(payload->home, payload->stored, SPOOL_LEAVING, outcome);
}

static bool leave_once(struct departure *departure, struct route *route, const struct dir *to,
                       const char *new_name, struct outcome *outcome)
{
    struct payload *payload = departure->payload;
    struct stat seen;
    if (!look(departure, route->source, &seen, outcome))
        return false;
    if (departure->presence == PRESENCE_GONE)
        return true;
    /* A share may not let an open file go. */
    if (route->source->volume != VOLUME_LOCAL)
        fd_close(&payload->fd);
    return (to && !presence_is_removed(departure->presence)
                ? departure_note(route, payload->name, &seen, outcome) &&
                      dir_move(payload->home, payload->stored, to, new_name, outcome)
                : discard(departure, route, outcome)) &&
           await_absence(payload, &seen, outcome);
}

bool departure_leave(struct departure *departure, struct route *route, const struct dir *to,
                     const char *new_name, struct outcome *outcome)
{
    for (nanos deadline = clock_now() + PATIENCE;;) {
        bool is_last_try = clock_now() >= deadline;
        outcome_clear(outcome);
        if (leave_once(departure, route, to, new_name, outcome))
            return true;
        /* Windows refuses to move a folder while any program has a file in it open. */
        bool may_be_held = route->source->volume != VOLUME_LOCAL &&
                           (outcome->error == EACCES || outcome->error == EBUSY);
        if (may_be_held && !is_last_try) {
            clock_sleep(PAUSE);
            continue;
        }
        if (may_be_held)
            outcome_append(outcome, "; does some program hold the payload open?");
        payload_reopen_file(departure->payload);
        return false;
    }
}
