#include "config.h"

#include "commit/rounds.h"

#include "util/signals.h"

static void run_posted_round(void *argument)
{
    struct trash *trash = argument;
    trash_run_round(trash, atomic_exchange(&trash->wants_room, false));
    trash->is_in_round = false;
    signals_wake();
}

static void start_round(struct trash *trash)
{
    trash->is_in_round = true;
    trash->round_at = clock_now() + ROUND_INTERVAL;
    thread_pool_post(&trash->keeper, run_posted_round, trash);
}

bool rounds_ask_for_room(struct trash *trash)
{
    pthread_mutex_lock(&trash->mutex);
    bool holds_anything = trash_size(trash).inodes > 0;
    pthread_mutex_unlock(&trash->mutex);
    if (holds_anything)
        trash->wants_room = true;
    return holds_anything;
}

/* The caller holds the mutex. Returns true if a round should not wait for its time. */
static bool check_room(struct trash *trash)
{
    struct usage used = trash_size(trash);
    struct usage tenth = volume_tenth(trash->spool->dir.fd, used);
    trash->limit = tidy_limit(tenth);
    trash->has_changed = false;
    /* A slow flush may let the trash pass its limit, but not take more than a fifth of the room. */
    trash->is_full |= tree_exceeds(used, (struct usage){2 * tenth.bytes, 2 * tenth.inodes});
    return trash_is_large(trash, trash->unfiled) || tree_exceeds(trash->filed, trash->limit);
}

void rounds_advance(struct trash *trash, struct waitset *waitset)
{
    /* After a failed flush the run is ending, and only its last round remains. */
    if (trash->flush.has_failed)
        return;
    bool is_in_round = trash->is_in_round;
    bool is_short_of_room = false;
    pthread_mutex_lock(&trash->mutex);
    trash->is_full = (trash->is_full && is_in_round) || trash->wants_room;
    if (trash->has_changed)
        is_short_of_room = check_room(trash);
    bool is_idle = !trash->owes_flush && trash->unfiled.inodes == 0;
    pthread_mutex_unlock(&trash->mutex);
    if (is_in_round)
        return;
    if (is_short_of_room || trash->is_full || clock_now() >= trash->round_at)
        start_round(trash);
    /* An idle consumer has rounds too, for the sake of age and room, when it next looks at DIR. */
    waitset_until(waitset, is_idle ? NEVER : trash->round_at);
}

void rounds_start_last(struct trash *trash)
{
    if (trash->is_open)
        start_round(trash);
}
