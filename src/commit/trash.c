#include "config.h"

#include "commit/trash.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/signals.h"
#include "util/text.h"

#define ROUND_INTERVAL (5 * SECOND)

/* A generation is freed whole, so none may take more than this part of the limit. */
#define GENERATIONS_IN_LIMIT 8

void trash_init(struct trash *trash, const struct spool *spool, struct trash_setup setup)
{
    *trash = (struct trash){.spool = spool,
                            .setup = setup,
                            .flush = FLUSH_CLOSED,
                            .round_mutex = PTHREAD_MUTEX_INITIALIZER,
                            .tidy = {.spool = spool},
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .newest = DIR_CLOSED};
    thread_pool_init(&trash->keeper, 1);
}

/* Like the other static functions up to `run_round`, this needs the mutex. */
static nanos stamp(struct trash *trash)
{
    nanos now = generation_time(clock_wall());
    trash->latest = now > trash->latest ? now : trash->latest;
    return trash->latest;
}

static bool is_large(const struct trash *trash, struct usage size)
{
    return tree_exceeds(size, (struct usage){trash->limit.bytes / GENERATIONS_IN_LIMIT,
                                             trash->limit.inodes / GENERATIONS_IN_LIMIT});
}

static bool open_generation(struct trash *trash, struct outcome *outcome)
{
    nanos previous = trash->latest;
    if (trash->is_newest_open && stamp(trash) - trash->opened_at < GENERATION_SPAN &&
        !is_large(trash, trash->in_open))
        return true;
    dir_close(&trash->newest);
    trash->latest = previous + MILLISECOND;
    trash->opened_at = stamp(trash);
    trash->in_open = (struct usage){0};
    struct generation generation = {.state = trash->setup.is_flushed ? GENERATION_FLUSHED
                                                                     : GENERATION_UNFLUSHED,
                                    .start = trash->opened_at};
    text_copy(generation.boot, sizeof generation.boot, session_boot_id());
    trash->is_newest_open =
        generation_create(&trash->newest, trash->spool, &generation, outcome) &&
        (!trash->setup.archive || create_file_with(&trash->newest, GENERATION_ARCHIVE_FILE,
                                                   create_contents(trash->setup.archive), outcome));
    return trash->is_newest_open;
}

static void count(struct trash *trash, struct usage size)
{
    tree_add_usage(&trash->in_open, size);
    tree_add_usage(&trash->unfiled, size);
    trash->owes_flush |= !trash->setup.is_flushed;
    trash->has_changed = true;
}

static bool put(struct trash *trash, const struct payload *payload, enum record_kind kind,
                struct outcome *outcome)
{
    return open_generation(trash, outcome) &&
           dir_move(payload->home, payload->name, &trash->newest,
                    generation_record(kind, payload->name, NULL).text, outcome);
}

/* A link is the cheapest name to make, but not every filesystem has them. */
static bool note(struct trash *trash, const char *record, struct outcome *outcome)
{
    return open_generation(trash, outcome) &&
           (linkat(trash->newest.fd, GENERATION_ARCHIVE_FILE, trash->newest.fd, record, 0) == 0 ||
            create_file_with(&trash->newest, record, create_contents(""), outcome));
}

static void run_round(struct trash *trash, bool frees_all)
{
    pthread_mutex_lock(&trash->round_mutex);
    pthread_mutex_lock(&trash->mutex);
    trash->is_newest_open = false;
    nanos closed_at = stamp(trash);
    struct usage closed = trash->unfiled;
    bool owes_flush = trash->owes_flush;
    trash->owes_flush = false;
    pthread_mutex_unlock(&trash->mutex);

    if (owes_flush)
        (void)flush_all(&trash->flush, OUTCOME_IGNORED);
    tidy_file(&trash->tidy, closed_at, trash->flush.has_failed);
    struct usage filed = tidy_free(&trash->tidy, frees_all);

    pthread_mutex_lock(&trash->mutex);
    trash->filed = filed;
    tree_add_usage(&trash->unfiled, (struct usage){-closed.bytes, -closed.inodes});
    trash->has_changed = trash->unfiled.inodes > 0;
    pthread_mutex_unlock(&trash->mutex);
    pthread_mutex_unlock(&trash->round_mutex);
}

static void run_posted_round(void *argument)
{
    struct trash *trash = argument;
    run_round(trash, atomic_exchange(&trash->wants_room, false));
    trash->is_in_round = false;
    signals_wake();
}

static void start_round(struct trash *trash)
{
    trash->is_in_round = true;
    trash->round_at = clock_now() + ROUND_INTERVAL;
    thread_pool_post(&trash->keeper, run_posted_round, trash);
}

/* A trash that cannot be read counts as empty here. The first round warns of it. */
bool trash_open(struct trash *trash, struct outcome *outcome)
{
    const struct spool *spool = trash->spool;
    const char *archive = trash->setup.archive;
    struct generation total;
    struct generation unfiled = {0};
    struct generations recent = {0};
    trash->is_open = flush_open(&trash->flush, &spool->dir, archive, outcome) &&
                     generations_list_recent(&spool->hidden, NEVER, &recent, outcome) &&
                     (!archive || spool_store_path(spool, LAST_ARCHIVE_FILE, archive, outcome) ||
                      outcome_lacks_space(outcome));
    (void)generations_total(&spool->hidden, false, &total, OUTCOME_IGNORED);
    trash->filed = total.size;
    trash->latest = total.end;
    for (size_t i = 0; i < recent.count; i++) {
        trash->owes_flush |= recent.items[i].state == GENERATION_UNFLUSHED;
        if (recent.items[i].start > trash->latest)
            trash->latest = recent.items[i].start;
    }
    generations_add_recent(&spool->hidden, &unfiled);
    trash->unfiled = unfiled.size;
    free(recent.items);
    trash->tidy.began = trash->latest + MILLISECOND;
    trash->round_at = clock_now() + ROUND_INTERVAL;
    trash->has_changed = true;
    return trash->is_open;
}

bool trash_put(struct trash *trash, const struct payload *payload, enum record_kind kind,
               struct outcome *outcome)
{
    struct usage size = payload_usage(payload);
    pthread_mutex_lock(&trash->mutex);
    bool ok = put(trash, payload, kind, outcome);
    /* A replay has brought this name twice, or someone has removed the generation. */
    if (!ok && (outcome->error == EEXIST || outcome->error == ENOENT)) {
        trash->is_newest_open = false;
        outcome_clear(outcome);
        ok = put(trash, payload, kind, outcome);
    }
    if (ok)
        count(trash, size);
    pthread_mutex_unlock(&trash->mutex);
    return ok;
}

bool trash_note(struct trash *trash, const char *name, const struct stat *archived,
                struct outcome *outcome)
{
    pthread_mutex_lock(&trash->mutex);
    bool ok = note(trash, generation_record(RECORD_NOTE, name, archived).text, outcome);
    if (ok)
        count(trash, NOTE_USAGE);
    else
        trash->is_newest_open = false;
    pthread_mutex_unlock(&trash->mutex);
    return ok;
}

void trash_owe_flush(struct trash *trash)
{
    pthread_mutex_lock(&trash->mutex);
    count(trash, (struct usage){0});
    pthread_mutex_unlock(&trash->mutex);
}

/* A journal that holds the last note also holds those in earlier generations. */
bool trash_sync_notes(struct trash *trash, struct outcome *outcome)
{
    struct dir newest = DIR_CLOSED;
    pthread_mutex_lock(&trash->mutex);
    bool ok = trash->setup.is_flushed || trash->newest.fd < 0 ||
              dir_reopen(&newest, &trash->newest, outcome);
    pthread_mutex_unlock(&trash->mutex);
    ok = ok && (newest.fd < 0 || dir_sync(&newest, outcome));
    dir_close(&newest);
    return ok;
}

void trash_make_room(struct trash *trash)
{
    run_round(trash, true);
}

bool trash_bypass(struct trash *trash, struct outcome *outcome)
{
    struct dir mark;
    pthread_mutex_lock(&trash->mutex);
    struct generation freed = {.state = GENERATION_FREED, .end = stamp(trash)};
    pthread_mutex_unlock(&trash->mutex);
    (void)generation_create(&mark, trash->spool, &freed, OUTCOME_IGNORED);
    dir_close(&mark);
    return trash->setup.is_flushed || flush_all(&trash->flush, outcome);
}

bool trash_ask_for_room(struct trash *trash)
{
    pthread_mutex_lock(&trash->mutex);
    bool holds_anything = trash->filed.inodes + trash->unfiled.inodes > 0;
    pthread_mutex_unlock(&trash->mutex);
    trash->wants_room = trash->wants_room || holds_anything;
    return holds_anything;
}

/* Needs the mutex. Returns true if a round should not wait for its time. */
static bool check_room(struct trash *trash)
{
    struct usage used = trash->filed;
    tree_add_usage(&used, trash->unfiled);
    struct usage share = volume_tenth(trash->spool->dir.fd, used);
    trash->limit = tidy_limit(share);
    trash->has_changed = false;
    /* A slow flush may let the trash pass its limit, but not take more than a fifth of the room. */
    trash->is_full |= tree_exceeds(used, (struct usage){2 * share.bytes, 2 * share.inodes});
    return trash->is_full || is_large(trash, trash->unfiled) ||
           tree_exceeds(trash->filed, trash->limit);
}

void trash_advance(struct trash *trash, struct waitset *waitset)
{
    bool is_in_round = trash->is_in_round;
    pthread_mutex_lock(&trash->mutex);
    trash->is_full = (trash->is_full && is_in_round) || trash->wants_room;
    bool is_urgent = (trash->has_changed && check_room(trash)) || trash->is_full;
    bool is_idle = !trash->owes_flush && trash->unfiled.inodes == 0;
    pthread_mutex_unlock(&trash->mutex);
    if (is_in_round)
        return;
    if (is_urgent || clock_now() >= trash->round_at)
        start_round(trash);
    /* An idle consumer has rounds too, for the sake of age and room, when it next looks at DIR. */
    waitset_until(waitset, is_idle ? NEVER : trash->round_at);
}

void trash_start_last_round(struct trash *trash)
{
    if (trash->is_open)
        start_round(trash);
}

void trash_close(struct trash *trash)
{
    thread_pool_finish(&trash->keeper);
    dir_close(&trash->newest);
    flush_close(&trash->flush);
}
