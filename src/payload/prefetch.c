#include "config.h"

#include "payload/prefetch.h"

#include <string.h>

#include "util/message.h"

/*
 * If an entry changes during its hash, we start again, but only this often. Otherwise a repeated
 * chmod would hold it up for ever. That loses nothing, because an entry whose contents have changed
 * is never committed.
 */
#define MOST_CHANGES 2

#define WRITER_PATIENCE MINUTE

static struct payload *pop(struct prefetch *prefetch)
{
    struct payload *payload = prefetch->first;
    prefetch->first = payload->next;
    prefetch->count--;
    return payload;
}

void prefetch_free(struct prefetch *prefetch)
{
    while (prefetch->first)
        payload_close(pop(prefetch));
    payload_close(prefetch->payload);
    verify_free(&prefetch->verify);
}

const char *prefetch_last_ready(struct prefetch *prefetch, const char *next_name)
{
    while (prefetch->first && strcmp(prefetch->first->name, next_name) < 0)
        payload_close(pop(prefetch));
    return prefetch->first ? prefetch->last->name : "";
}

static bool is_current(const struct prefetch *prefetch, const char *name)
{
    return prefetch->payload && strcmp(prefetch->payload->name, name) == 0;
}

static struct payload *open_on_smb(const struct dir *home, const char *name,
                                   struct outcome *outcome)
{
    /* For a file that this machine has just written, SMB caches times that the server lacks. */
    struct payload *cached = payload_examine(home, name, OUTCOME_IGNORED);
    payload_refresh(cached);
    payload_close(cached);
    struct payload *payload = payload_open(home, name, outcome);
    volume_close_promptly(payload->fd);
    return payload;
}

/*
 * Where times have whole seconds, a second write in the same second gets the same time. SMB is
 * worse: a time that some program has set on a file can outlast a later write.
 */
static bool times_can_hide_write(const struct prefetch *prefetch, const struct payload *payload)
{
    if (prefetch->volume == VOLUME_SMB)
        return true;
    return dir_has_coarse_times(&payload->file_status) && !payload->is_stable;
}

static void start_hash(struct prefetch *prefetch, struct payload *payload)
{
    struct outcome *outcome = &prefetch->outcome;
    if (prefetch->should_verify)
        verify_start(&prefetch->verify, payload, outcome);
    if (outcome->kind != OUTCOME_OK)
        return;
    if (prefetch->removes_entries && times_can_hide_write(prefetch, payload))
        verify_keep_digest(&prefetch->verify, payload, outcome);
}

static void begin(struct prefetch *prefetch, const char *name)
{
    struct payload *payload = (prefetch->volume == VOLUME_SMB ? open_on_smb : payload_open)(
        prefetch->home, name, &prefetch->outcome);
    prefetch->opened_at = clock_now();
    if (!is_current(prefetch, name))
        prefetch->changes = 0;
    if (!is_current(prefetch, name) ||
        !dir_same_contents(&payload->file_status, &prefetch->payload->file_status))
        prefetch->quiet_since = prefetch->opened_at;
    payload_close(prefetch->payload);
    prefetch->payload = payload;
    prefetch->is_early = prefetch->is_stale = prefetch->verify.pending = false;
    if (prefetch->outcome.kind == OUTCOME_OK)
        start_hash(prefetch, payload);
}

bool prefetch_ahead(struct prefetch *prefetch, const char *name, struct waitset *waitset)
{
    /* A hash of an entry that is too new could not be trusted, so that waits for a tick. */
    if (!is_current(prefetch, name) || (prefetch->verify.pending && !prefetch->payload->is_stable &&
                                        clock_now() >= prefetch->opened_at + TIMESTAMP_TICK))
        begin(prefetch, name);
    struct payload *payload = prefetch->payload;
    prefetch->is_early = true;
    if (payload->is_stable)
        verify_step(&prefetch->verify, payload, &prefetch->outcome);
    if (prefetch->verify.pending)
        waitset_until(waitset, payload->is_stable ? 0 : prefetch->opened_at + TIMESTAMP_TICK);
    if (prefetch->verify.pending || !payload->is_stable || prefetch->outcome.kind != OUTCOME_OK)
        return false;
    *(prefetch->first ? &prefetch->last->next : &prefetch->first) = payload;
    prefetch->last = payload;
    prefetch->count++;
    prefetch->payload = NULL;
    return true;
}

static bool is_being_written(const struct prefetch *prefetch)
{
    const struct payload *payload = prefetch->payload;
    if (!payload->was_opened)
        return false;
    /* We can hear of a new file before the system counts its creator as a writer. */
    bool is_just_made = payload->file_status.st_size == 0 && !payload->is_stable &&
                        clock_now() - prefetch->quiet_since < TIMESTAMP_TICK;
    if (volume_writers(payload->fd, prefetch->volume) != WRITERS_SOME)
        return is_just_made;
    if (prefetch->opened_at - prefetch->quiet_since < WRITER_PATIENCE)
        return true;
    message_warn(
        "%s is open for writing, but has not changed for a minute, so it is delivered as it is",
        payload->path);
    return false;
}

struct payload *prefetch_at_turn(struct prefetch *prefetch, const char *name,
                                 struct waitset *waitset, struct outcome *outcome)
{
    prefetch->awaits_writer = false;
    if (*prefetch_last_ready(prefetch, name) && strcmp(prefetch->first->name, name) == 0) {
        struct payload *ready = pop(prefetch);
        if (volume_writers(ready->fd, prefetch->volume) != WRITERS_SOME &&
            payload_is_untouched(ready))
            return ready;
        payload_close(ready);
    }
    bool is_fresh = !is_current(prefetch, name) || prefetch->is_stale ||
                    (prefetch->is_early &&
                     (prefetch->outcome.kind != OUTCOME_OK || !prefetch->payload->is_stable));
    if (is_fresh)
        begin(prefetch, name);
    struct payload *payload = prefetch->payload;
    /* After a long hash, the next call checks the entry and the order once more. */
    bool is_hashing = prefetch->verify.pending && !is_fresh;
    verify_step(&prefetch->verify, payload, &prefetch->outcome);
    is_hashing |= prefetch->verify.pending;

    prefetch->awaits_writer = !is_hashing && is_being_written(prefetch);
    bool has_changed = !is_hashing && !prefetch->awaits_writer && payload->was_opened &&
                       !(is_fresh && payload->is_stable) && prefetch->changes < MOST_CHANGES &&
                       !payload_is_untouched(payload);
    prefetch->changes += has_changed;
    prefetch->is_stale = prefetch->awaits_writer || has_changed;
    if (is_hashing || prefetch->is_stale) {
        waitset_until(waitset, prefetch->awaits_writer ? clock_now() + TIMESTAMP_TICK : 0);
        return NULL;
    }
    if (prefetch->outcome.kind != OUTCOME_OK)
        *outcome = prefetch->outcome;
    prefetch->payload = NULL;
    return payload;
}
