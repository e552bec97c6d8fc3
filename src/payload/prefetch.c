#include "config.h"

#include "payload/prefetch.h"

#include <string.h>

#include "util/message.h"

void prefetch_init(struct prefetch *prefetch, const struct dir *home, bool should_verify)
{
    *prefetch = (struct prefetch){.home = home, .should_verify = should_verify, .reopen_at = NEVER};
}

void prefetch_free(struct prefetch *prefetch)
{
    payload_close(prefetch->payload);
    verify_free(&prefetch->verify);
}

static bool holds(const struct prefetch *prefetch, const char *name)
{
    return prefetch->payload && strcmp(prefetch->payload->name, name) == 0;
}

static void begin(struct prefetch *prefetch, const char *name)
{
    payload_close(prefetch->payload);
    prefetch->payload = payload_open(prefetch->home, name, &prefetch->outcome);
    prefetch->early = prefetch->verify.pending = false;
    prefetch->reopen_at = NEVER;
    if (prefetch->outcome.kind == OUTCOME_OK && prefetch->should_verify)
        verify_start(&prefetch->verify, prefetch->payload, &prefetch->outcome);
}

void prefetch_ahead(struct prefetch *prefetch, const char *name, struct waitset *waitset)
{
    if (!holds(prefetch, name)) {
        begin(prefetch, name);
        if (prefetch->verify.pending && !prefetch->payload->is_stable)
            prefetch->reopen_at = clock_now() + TIMESTAMP_TICK;
    } else if (clock_now() >= prefetch->reopen_at) {
        begin(prefetch, name);
    }
    prefetch->early = true;
    waitset_until(waitset, prefetch->reopen_at);
    if (!prefetch->payload->is_stable)
        return;
    verify_step(&prefetch->verify, prefetch->payload, &prefetch->outcome);
    if (prefetch->verify.pending)
        waitset_hurry(waitset);
}

static bool still_holds(const struct prefetch *prefetch, const char *name)
{
    if (!holds(prefetch, name))
        return false;
    if (prefetch->early && (prefetch->outcome.kind != OUTCOME_OK || !prefetch->payload->is_stable))
        return false;
    return prefetch->verify.pending || payload_is_untouched(prefetch->payload);
}

static void warn_of_doubts(const struct prefetch *prefetch)
{
    const struct payload *payload = prefetch->payload;
    const char *algorithm = payload->metadata.hash_algorithm;
    if (payload->hash_check == HASH_ALGORITHM_UNKNOWN)
        message_warn("%s: unknown hash algorithm \"%.100s\"; delivering the payload unchecked",
                     payload->name, algorithm ? algorithm : "");
    bool meant_empty = payload->metadata.has_bytes_count && payload->metadata.bytes_count == 0;
    if (payload->file_status.st_size == 0 && !meant_empty)
        message_warn("%s: the payload is empty, which a power cut can cause; delivering it",
                     payload->name);
}

struct payload *prefetch_take(struct prefetch *prefetch, const char *name, struct outcome *outcome)
{
    if (!still_holds(prefetch, name))
        begin(prefetch, name);
    if (prefetch->verify.pending) {
        /* After a hash, the next call checks that neither the entry nor the order has changed. */
        verify_step(&prefetch->verify, prefetch->payload, &prefetch->outcome);
        return NULL;
    }

    if (prefetch->outcome.kind == OUTCOME_OK) {
        outcome_clear(outcome);
        warn_of_doubts(prefetch);
    } else {
        *outcome = prefetch->outcome;
    }
    struct payload *payload = prefetch->payload;
    prefetch->payload = NULL;
    return payload;
}
