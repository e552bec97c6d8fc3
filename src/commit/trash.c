#include "config.h"

#include "commit/trash.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "spool/doubt.h"
#include "spool/marks.h"
#include "util/message.h"
#include "util/text.h"

/* A generation is freed whole, so it takes at most this part of the limit, or else one entry. */
#define GENERATIONS_IN_LIMIT 8

/* A smaller step back of the clock starts no era. The dates stand still until it is made up. */
#define SMALLEST_STEP_BACK SECOND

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

/* The caller holds the mutex for each function from here up to `remember_failure`. */

/* Returns the present moment, which is never before the last one that it returned. */
static struct moment stamp(struct trash *trash)
{
    nanos now = generation_time(clock_wall());
    if (now < trash->latest.time - SMALLEST_STEP_BACK) {
        trash->latest = (struct moment){trash->latest.era + 1, now};
        trash->is_newest_open = false;
    } else if (now > trash->latest.time) {
        trash->latest.time = now;
    }
    return trash->latest;
}

bool trash_is_large(const struct trash *trash, struct usage size)
{
    struct usage part = {trash->limit.bytes / GENERATIONS_IN_LIMIT,
                         trash->limit.inodes / GENERATIONS_IN_LIMIT};
    return tree_exceeds(size, part);
}

/* A link is the cheapest name to make, but not every filesystem has them. */
static bool make_name(struct trash *trash, const char *name, struct outcome *outcome)
{
    int dir = trash->newest.fd;
    if (trash->setup.archive) {
        if (linkat(dir, GENERATION_ARCHIVE_FILE, dir, name, 0) == 0 || errno == EEXIST)
            return true;
    }
    return create_file_with(&trash->newest, name, create_contents(""), outcome);
}

/* Writes down which archive the generation's notes refer to, and where DIR lies. */
static bool describe_notes(struct trash *trash, struct outcome *outcome)
{
    struct contents path = create_contents(trash->setup.archive);
    if (!create_file_with(&trash->newest, GENERATION_ARCHIVE_FILE, path, outcome))
        return false;
    return make_name(trash, generation_origin(trash->spool).text, outcome);
}

static enum generation_state first_state(const struct trash *trash)
{
    if (trash->setup.is_flushed)
        return GENERATION_FLUSHED;
    return trash->flush.has_failed ? GENERATION_FAILED : GENERATION_UNFLUSHED;
}

/* trash_sync_notes reaches only the newest generation, which is not enough on every filesystem. */
static bool leave_newest(struct trash *trash, struct outcome *outcome)
{
    trash->is_newest_open = false;
    if (trash->has_unsynced_notes && !trash->orders_names && !dir_sync(&trash->newest, outcome))
        return false;
    trash->has_unsynced_notes = false;
    dir_close(&trash->newest);
    queue_clear(&trash->noted);
    return true;
}

static bool start_generation(struct trash *trash, struct moment previous, struct outcome *outcome)
{
    if (!leave_newest(trash, outcome))
        return false;
    /* Its start must be later than any moment at which a round may have closed the others. */
    if (!moment_is_before(previous, trash->latest))
        trash->latest.time += MILLISECOND;
    struct generation generation = {.state = first_state(trash),
                                    .era = trash->latest.era,
                                    .start = trash->latest.time,
                                    .pid = getpid()};
    text_copy(generation.boot, sizeof generation.boot, session_boot_id());
    trash->opened_at = generation.start;
    trash->in_open = (struct usage){0};

    if (!generation_create(&trash->newest, trash->spool, &generation, outcome))
        return false;
    if (generation.state == GENERATION_UNFLUSHED)
        generations_add(&trash->unflushed, generation);
    if (trash->setup.archive && !describe_notes(trash, outcome))
        return false;
    trash->is_newest_open = true;
    return true;
}

/* Makes `newest` a generation that can take a record of this size now. */
static bool open_generation(struct trash *trash, struct usage size, struct outcome *outcome)
{
    struct moment previous = trash->latest;
    bool is_within_span = stamp(trash).time - trash->opened_at < GENERATION_SPAN;
    tree_add_usage(&size, trash->in_open);
    if (trash->is_newest_open && is_within_span && !trash_is_large(trash, size))
        return true;
    return start_generation(trash, previous, outcome);
}

static void count(struct trash *trash, struct usage size)
{
    tree_add_usage(&trash->in_open, size);
    tree_add_usage(&trash->unfiled, size);
    trash->owes_flush |= !trash->setup.is_flushed;
    trash->has_changed = true;
}

static bool add_repeat(struct trash *trash, const char *name, struct outcome *outcome)
{
    if (!make_name(trash, generation_record(RECORD_REPEAT, name, NULL).text, outcome))
        return false;
    count(trash, NOTE_USAGE);
    return true;
}

static bool put(struct trash *trash, const struct payload *payload, struct usage size,
                enum record_kind kind, bool is_repeat, struct outcome *outcome)
{
    struct record_name record = generation_record(kind, payload->name, NULL);
    if (!open_generation(trash, size, outcome))
        return false;
    if (is_repeat && !add_repeat(trash, payload->name, outcome))
        return false;
    if (!dir_move(payload->home, payload->name, &trash->newest, record.text, outcome))
        return false;
    count(trash, size);
    return true;
}

/*
 * Two notes of one entry must lie in two generations, so that their order is known. Only a commit
 * that is tried again may reuse its own note. A repeat may not, even under the same record name,
 * because the --redo that has brought the entry back may be about to use the old note up.
 */
static bool has_other_note(const struct trash *trash, const char *name, const char *record,
                           bool is_repeat)
{
    struct stat status;
    if (!queue_contains(&trash->noted, name))
        return false;
    if (is_repeat)
        return true;
    (void)dir_stat(&trash->newest, record, &status, OUTCOME_IGNORED);
    return status.st_mode == 0;
}

static bool note(struct trash *trash, const char *name, const char *record, bool is_repeat,
                 struct outcome *outcome)
{
    if (has_other_note(trash, name, record, is_repeat))
        trash->is_newest_open = false;
    if (!open_generation(trash, NOTE_USAGE, outcome))
        return false;
    if (is_repeat && !add_repeat(trash, name, outcome))
        return false;
    if (!make_name(trash, record, outcome))
        return false;
    queue_add(&trash->noted, name);
    trash->has_unsynced_notes = !trash->setup.is_flushed;
    count(trash, NOTE_USAGE);
    return true;
}

struct usage trash_size(const struct trash *trash)
{
    struct usage total = trash->filed;
    tree_add_usage(&total, trash->unfiled);
    return total;
}

static void forget_flushed(struct trash *trash, struct moment closed_at)
{
    struct generations *list = &trash->unflushed;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (moment_is_before(closed_at, generation_start(&list->items[i])))
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

static void remember_failure(struct trash *trash)
{
    struct outcome outcome;
    bool ok = true;
    for (size_t i = 0; i < trash->unflushed.count; i++)
        ok &= doubt_remember(&trash->unflushed.items[i], &outcome);
    trash->unflushed.count = 0;
    if (!ok)
        message_warn("%s; if the disk has dropped out, use --redo once it is back", outcome.reason);
}

/* What a round covers. */
struct round {
    struct moment closed_at;
    struct usage closed; /* the size of the generations up to that moment */
    struct usage total;
    bool owes_flush;
};

static struct round close_generation(struct trash *trash)
{
    pthread_mutex_lock(&trash->mutex);
    struct round round = {stamp(trash), trash->unfiled, trash_size(trash), trash->owes_flush};
    trash->is_newest_open = false;
    trash->owes_flush = false;
    pthread_mutex_unlock(&trash->mutex);
    return round;
}

/* Nothing is filed or freed after a failed flush. The end of the run brings the entries back. */
static void end_failed_round(struct trash *trash)
{
    pthread_mutex_lock(&trash->mutex);
    remember_failure(trash);
    pthread_mutex_unlock(&trash->mutex);
    tidy_mark_failed(&trash->tidy);
}

static void end_flushed_round(struct trash *trash, const struct round *round, bool frees_all)
{
    struct usage limit = tidy_limit(volume_tenth(trash->spool->dir.fd, round->total));
    tidy_file(&trash->tidy, round->closed_at, limit);
    struct usage filed = tidy_free(&trash->tidy, frees_all);

    pthread_mutex_lock(&trash->mutex);
    forget_flushed(trash, round->closed_at);
    trash->filed = filed;
    tree_subtract_usage(&trash->unfiled, round->closed);
    trash->has_changed = trash->unfiled.inodes > 0;
    pthread_mutex_unlock(&trash->mutex);
}

void trash_run_round(struct trash *trash, bool frees_all)
{
    pthread_mutex_lock(&trash->round_mutex);
    struct round round = close_generation(trash);
    if (round.owes_flush)
        (void)flush_all(&trash->flush, OUTCOME_IGNORED);
    if (trash->flush.has_failed)
        end_failed_round(trash);
    else
        end_flushed_round(trash, &round, frees_all);
    pthread_mutex_unlock(&trash->round_mutex);
}

static void continue_after(struct trash *trash, struct moment moment)
{
    if (moment_is_before(trash->latest, moment))
        trash->latest = moment;
}

/* A trash that cannot be read counts as empty here. The first round warns of it. */
static void take_over_filed(struct trash *trash)
{
    struct generations shelves = {0};
    (void)shelves_list(&trash->spool->hidden, &shelves, OUTCOME_IGNORED);
    for (size_t i = 0; i < shelves.count; i++)
        continue_after(trash, (struct moment){shelves.items[i].era, shelves.items[i].end});
    trash->filed = tidy_freeable(&trash->tidy, &shelves);
    free(shelves.items);
}

/* What a killed run has left unflushed is flushed by our first round. */
static bool take_over_recent(struct trash *trash, struct outcome *outcome)
{
    const struct dir *hidden = &trash->spool->hidden;
    struct generations recent = {0};
    bool ok = generations_list_recent(hidden, &recent, outcome);
    for (size_t i = 0; ok && i < recent.count; i++) {
        struct generation *generation = &recent.items[i];
        continue_after(trash, generation_start(generation));
        if (generation->state == GENERATION_FREED)
            continue;
        if (generation->state == GENERATION_UNFLUSHED)
            generations_add(&trash->unflushed, *generation);
        (void)generation_measure(hidden, generation, OUTCOME_IGNORED);
        tree_add_usage(&trash->unfiled, generation->size);
    }
    trash->owes_flush = trash->unflushed.count > 0;
    marks_reserve(trash->spool, &recent);
    free(recent.items);
    return ok;
}

/* On a full disk we go on without that file. Each generation has the archive's path too. */
static bool store_archive_path(const struct trash *trash, struct outcome *outcome)
{
    const char *archive = trash->setup.archive;
    if (!archive || spool_store_path(trash->spool, LAST_ARCHIVE_FILE, archive, outcome))
        return true;
    return outcome_lacks_space(outcome);
}

bool trash_open(struct trash *trash, struct outcome *outcome)
{
    if (!flush_open(&trash->flush, &trash->spool->dir, trash->setup.archive, outcome))
        return false;
    if (!store_archive_path(trash, outcome))
        return false;
    if (!take_over_recent(trash, outcome))
        return false;
    take_over_filed(trash);
    trash->orders_names = volume_orders_names(trash->spool->dir.fd);
    trash->tidy.began = trash->latest;
    trash->round_at = clock_now() + ROUND_INTERVAL;
    trash->has_changed = true;
    trash->is_open = true;
    return true;
}

bool trash_put(struct trash *trash, const struct payload *payload, enum record_kind kind,
               bool is_repeat, struct outcome *outcome)
{
    struct usage size = payload_usage(payload);
    pthread_mutex_lock(&trash->mutex);
    bool ok = put(trash, payload, size, kind, is_repeat, outcome);
    /* A replay has brought this name twice, or someone has removed the generation. */
    if (!ok && (outcome->error == EEXIST || outcome->error == ENOENT)) {
        trash->is_newest_open = false;
        outcome_clear(outcome);
        ok = put(trash, payload, size, kind, is_repeat, outcome);
    }
    pthread_mutex_unlock(&trash->mutex);
    return ok;
}

bool trash_note(struct trash *trash, const char *name, const struct stat *archived, bool is_repeat,
                struct outcome *outcome)
{
    struct record_name record = generation_record(RECORD_NOTE, name, archived);
    pthread_mutex_lock(&trash->mutex);
    bool ok = note(trash, name, record.text, is_repeat, outcome);
    if (!ok)
        trash->is_newest_open = false;
    pthread_mutex_unlock(&trash->mutex);
    return ok;
}

static bool try_to_note_repeat(struct trash *trash, const char *name)
{
    struct outcome ignored;
    pthread_mutex_lock(&trash->mutex);
    /* A repeat outdates only earlier generations, and the open one may hold this name. */
    trash->is_newest_open = false;
    bool ok = open_generation(trash, NOTE_USAGE, &ignored);
    if (ok)
        ok = add_repeat(trash, name, &ignored);
    pthread_mutex_unlock(&trash->mutex);
    return ok;
}

/* Without room to record that the earlier versions are outdated, we remove what leads to them. */
void trash_note_repeat(struct trash *trash, const char *name)
{
    if (try_to_note_repeat(trash, name))
        return;
    trash_make_room(trash);
    pthread_mutex_lock(&trash->round_mutex);
    shelves_drop_notes(&trash->spool->hidden, name);
    pthread_mutex_unlock(&trash->round_mutex);
}

void trash_owe_flush(struct trash *trash)
{
    pthread_mutex_lock(&trash->mutex);
    count(trash, (struct usage){0});
    pthread_mutex_unlock(&trash->mutex);
}

/* The sync uses a descriptor of its own, so that the loop does not wait for the mutex meanwhile. */
bool trash_sync_notes(struct trash *trash, struct outcome *outcome)
{
    struct dir newest = DIR_CLOSED;
    pthread_mutex_lock(&trash->mutex);
    bool is_due = trash->has_unsynced_notes;
    bool ok = !is_due || dir_reopen(&newest, &trash->newest, outcome);
    trash->has_unsynced_notes = false;
    pthread_mutex_unlock(&trash->mutex);
    if (ok && is_due)
        ok = dir_sync(&newest, outcome);
    dir_close(&newest);
    return ok;
}

void trash_make_room(struct trash *trash)
{
    trash_run_round(trash, true);
}

void trash_free_filed(struct trash *trash)
{
    (void)tidy_free(&trash->tidy, true);
}

bool trash_bypass(struct trash *trash, struct outcome *outcome)
{
    pthread_mutex_lock(&trash->mutex);
    struct moment now = stamp(trash);
    pthread_mutex_unlock(&trash->mutex);
    pthread_mutex_lock(&trash->round_mutex);
    marks_add(trash->spool, now);
    pthread_mutex_unlock(&trash->round_mutex);
    if (trash->setup.is_flushed)
        return true;
    return flush_all(&trash->flush, outcome);
}

void trash_close(struct trash *trash)
{
    thread_pool_finish(&trash->keeper);
    dir_close(&trash->newest);
    queue_clear(&trash->noted);
    free(trash->unflushed.items);
    flush_close(&trash->flush);
}
