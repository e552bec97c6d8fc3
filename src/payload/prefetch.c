#include "config.h"

#include "payload/prefetch.h"

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

/*
 * If an entry changes during its hash, we start again, but only this often. Otherwise a repeated
 * chmod would hold it up for ever. That loses nothing, because an entry whose contents have changed
 * is never committed.
 */
#define MOST_STARTS 3

/* About as long as checking a whole batch takes, during which its first entry could change too. */
#define RECHECK_HOLDS (20 * MILLISECOND)

struct prefetched {
    struct prefetched *next;
    struct payload *payload;
    nanos trusted_until;
};

void prefetch_init(struct prefetch *prefetch, const struct dir *home, enum volume volume,
                   bool should_verify)
{
    *prefetch = (struct prefetch){.home = home,
                                  .should_verify = should_verify,
                                  .is_on_smb = volume == VOLUME_SMB,
                                  .reopen_at = NEVER};
}

static void push(struct prefetch *prefetch, struct payload *payload)
{
    struct prefetched *item = memory_alloc(sizeof *item);
    *item = (struct prefetched){.payload = payload};
    *(prefetch->first ? &prefetch->last->next : &prefetch->first) = item;
    prefetch->last = item;
    if (!prefetch->unchecked)
        prefetch->unchecked = item;
    prefetch->count++;
}

static struct payload *pop(struct prefetch *prefetch)
{
    struct prefetched *item = prefetch->first;
    struct payload *payload = item->payload;
    prefetch->first = item->next;
    if (prefetch->unchecked == item)
        prefetch->unchecked = item->next;
    prefetch->count--;
    free(item);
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
    while (prefetch->first && strcmp(prefetch->first->payload->name, next_name) < 0)
        payload_close(pop(prefetch));
    return prefetch->first ? prefetch->last->payload->name : "";
}

static bool is_current(const struct prefetch *prefetch, const char *name)
{
    return prefetch->payload && strcmp(prefetch->payload->name, name) == 0;
}

static bool is_first(const struct prefetch *prefetch, const char *name)
{
    return prefetch->first && strcmp(prefetch->first->payload->name, name) == 0;
}

bool prefetch_holds(const struct prefetch *prefetch, const char *name)
{
    return is_first(prefetch, name) || is_current(prefetch, name);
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

static void begin(struct prefetch *prefetch, const char *name)
{
    if (!is_current(prefetch, name))
        prefetch->starts = 0;
    payload_close(prefetch->payload);
    prefetch->payload = (prefetch->is_on_smb ? open_on_smb : payload_open)(prefetch->home, name,
                                                                           &prefetch->outcome);
    prefetch->is_early = prefetch->verify.pending = false;
    prefetch->reopen_at = NEVER;
    if (prefetch->outcome.kind == OUTCOME_OK && prefetch->should_verify)
        verify_start(&prefetch->verify, prefetch->payload, &prefetch->outcome);
}

static struct payload *release_current(struct prefetch *prefetch)
{
    struct payload *payload = prefetch->payload;
    prefetch->payload = NULL;
    return payload;
}

struct payload *prefetch_ahead(struct prefetch *prefetch, const char *name, struct waitset *waitset)
{
    if (!is_current(prefetch, name)) {
        begin(prefetch, name);
        if (!prefetch->payload->is_stable)
            prefetch->reopen_at = clock_now() + TIMESTAMP_TICK;
    } else if (clock_now() >= prefetch->reopen_at) {
        begin(prefetch, name);
    }
    prefetch->is_early = true;
    waitset_until(waitset, prefetch->reopen_at);
    if (!prefetch->payload->is_stable)
        return NULL;
    verify_step(&prefetch->verify, prefetch->payload, &prefetch->outcome);
    if (prefetch->verify.pending)
        waitset_hurry(waitset);
    if (prefetch->verify.pending || prefetch->outcome.kind != OUTCOME_OK)
        return NULL;
    push(prefetch, release_current(prefetch));
    return prefetch->last->payload;
}

bool prefetch_recheck(struct prefetch *prefetch)
{
    struct prefetched *item = prefetch->unchecked;
    if (!item)
        return false;
    if (payload_is_untouched(item->payload))
        item->trusted_until = clock_now() + RECHECK_HOLDS;
    prefetch->unchecked = item->next;
    return item->next != NULL;
}

static bool is_still_valid(const struct prefetch *prefetch, const char *name)
{
    if (!is_current(prefetch, name) ||
        (prefetch->is_early &&
         (prefetch->outcome.kind != OUTCOME_OK || !prefetch->payload->is_stable)))
        return false;
    return prefetch->verify.pending || prefetch->starts >= MOST_STARTS ||
           payload_is_untouched(prefetch->payload);
}

struct payload *prefetch_at_turn(struct prefetch *prefetch, const char *name,
                                 struct outcome *outcome)
{
    outcome_clear(outcome);
    (void)prefetch_last_ready(prefetch, name);
    if (is_first(prefetch, name)) {
        bool is_trusted = clock_now() < prefetch->first->trusted_until;
        struct payload *ready = pop(prefetch);
        if (is_trusted || payload_is_untouched(ready))
            return ready;
        payload_close(ready);
    }

    bool is_fresh = !is_still_valid(prefetch, name);
    if (is_fresh) {
        begin(prefetch, name);
        prefetch->starts++;
    }
    if (prefetch->verify.pending) {
        verify_step(&prefetch->verify, prefetch->payload, &prefetch->outcome);
        /* After a long hash, the next call checks the entry and the order once more. */
        if (prefetch->verify.pending || !is_fresh)
            return NULL;
    }
    if (prefetch->outcome.kind != OUTCOME_OK)
        *outcome = prefetch->outcome;
    return release_current(prefetch);
}
