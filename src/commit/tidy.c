#include "config.h"

#include "commit/tidy.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/message.h"
#include "util/text.h"
#include "util/thread_pool.h"
#include "util/units.h"

/* Freeing blocks can wait for the disk, as under the discard option, so helpers join a long job. */
#define REMOVALS_PER_HELPER 16

struct usage tidy_limit(struct usage share)
{
    if (share.bytes > TRASH_MOST_BYTES)
        share.bytes = TRASH_MOST_BYTES;
    return share;
}

/* What the user has removed meanwhile needs no word. */
static void warn_once(struct tidy *tidy, const struct outcome *outcome)
{
    if (!tidy->has_warned && outcome->error != ENOENT)
        message_warn("%s; this is only trash, and delivery goes on", outcome->reason);
    tidy->has_warned |= outcome->error != ENOENT;
}

struct removal {
    struct dir dir;
    bool keeps_redoable;
    atomic_bool has_doomed;
    pthread_mutex_t mutex; /* guards the next three */
    DIR *listing;
    struct outcome outcome;
    size_t count;
    struct thread_pool helpers;
};

static void remove_records(void *argument);

static bool take_name(struct removal *removal, struct record_name *taken)
{
    const char *name;
    pthread_mutex_lock(&removal->mutex);
    bool has_name =
        dir_list_next(&removal->dir, removal->listing, &name, &removal->outcome) && name;
    text_copy(taken->text, sizeof taken->text, has_name ? name : "");
    pthread_mutex_unlock(&removal->mutex);
    return has_name;
}

static void count_removal(struct removal *removal)
{
    pthread_mutex_lock(&removal->mutex);
    size_t count = ++removal->count;
    pthread_mutex_unlock(&removal->mutex);
    if (count % REMOVALS_PER_HELPER == 0 && count / REMOVALS_PER_HELPER <= THREAD_POOL_MOST_THREADS)
        thread_pool_post(&removal->helpers, remove_records, removal);
}

static void remove_records(void *argument)
{
    struct removal *removal = argument;
    struct record_name waste;
    for (struct record_name name; take_name(removal, &name);) {
        char kind = name.text[0];
        if (kind == RECORD_DOOMED)
            removal->has_doomed = true;
        if (!generation_record_key(name.text) ||
            (removal->keeps_redoable && kind != RECORD_SPARE && kind != RECORD_WASTE))
            continue;
        /* --redo may be taking this very entry, and must get all of it or nothing. */
        snprintf(waste.text, sizeof waste.text, "%c_%s", RECORD_WASTE, create_new_name().text);
        (void)(kind == RECORD_WASTE
                   ? tree_remove(&removal->dir, name.text, OUTCOME_IGNORED)
                   : tree_discard(&removal->dir, name.text, waste.text, OUTCOME_IGNORED));
        count_removal(removal);
    }
}

/* Removes its records, or only those that are no use after a flush. */
static bool empty(struct tidy *tidy, const struct generation *generation, bool keeps_redoable,
                  bool *has_doomed)
{
    struct removal removal = {.keeps_redoable = keeps_redoable, .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct outcome *outcome = &removal.outcome;
    thread_pool_init(&removal.helpers, THREAD_POOL_MOST_THREADS);
    if (generation_open(&removal.dir, &tidy->spool->hidden, generation, outcome) &&
        (removal.listing = dir_list(&removal.dir, outcome)))
        remove_records(&removal);
    thread_pool_finish(&removal.helpers);
    bool ok = outcome->kind == OUTCOME_OK && (keeps_redoable || tree_empty(&removal.dir, outcome));
    if (!ok)
        warn_once(tidy, outcome);
    dir_list_close(&removal.listing);
    dir_close(&removal.dir);
    *has_doomed = removal.has_doomed;
    return ok;
}

static bool change_state(struct tidy *tidy, struct generation *generation,
                         enum generation_state state)
{
    struct outcome outcome;
    struct generation renamed = *generation;
    renamed.state = state;
    bool ok = generation_rename(&tidy->spool->hidden, generation, renamed, &outcome);
    if (!ok)
        warn_once(tidy, &outcome);
    return ok;
}

static bool free_generation(struct tidy *tidy, struct generation *generation)
{
    bool is_marked = change_state(tidy, generation, GENERATION_FREED);
    (void)empty(tidy, generation, false, &(bool){false});
    return is_marked || generation_remove(&tidy->spool->hidden, generation, OUTCOME_IGNORED);
}

/*
 * One that cannot be filed stays for the next call, as on SMB while some program has one of its
 * payloads open. But if the disk is full, it is freed.
 */
static void file(struct tidy *tidy, struct generation *generation)
{
    struct outcome outcome;
    bool is_doomed;
    if (!empty(tidy, generation, true, &is_doomed) ||
        (!is_doomed && generation_file(&tidy->spool->hidden, generation, &outcome)))
        return;
    if (is_doomed || outcome_lacks_space(&outcome))
        (void)free_generation(tidy, generation);
    else
        warn_once(tidy, &outcome);
}

void tidy_file(struct tidy *tidy, nanos closed_at, bool has_failed)
{
    struct outcome outcome;
    struct generations recent = {0};
    bool has_marked = false;
    bool ok = generations_list_recent(&tidy->spool->hidden, closed_at, &recent, &outcome);
    while (recent.count > 0 && recent.items[recent.count - 1].start > closed_at)
        recent.count--;
    for (size_t i = 0; i < recent.count; i++) {
        struct generation *generation = &recent.items[i];
        if (generation->state == GENERATION_UNFLUSHED && !generation_is_unsafe(generation))
            has_marked |=
                change_state(tidy, generation, has_failed ? GENERATION_FAILED : GENERATION_FLUSHED);
    }
    /* Without this, a power cut just after our exit would have all of it delivered again. */
    if (!ok || (has_marked && !dir_sync(&tidy->spool->hidden, &outcome)))
        warn_once(tidy, &outcome);
    for (size_t i = 0; i < recent.count; i++) {
        if (recent.items[i].state == GENERATION_FLUSHED)
            file(tidy, &recent.items[i]);
    }
    free(recent.items);
}

/* Only the last one is needed to show its time, and a kill may have left something in it. */
static void clear_freed(struct tidy *tidy)
{
    struct generations recent = {0};
    struct dir last = DIR_CLOSED;
    (void)generations_list_recent(&tidy->spool->hidden, NEVER, &recent, OUTCOME_IGNORED);
    for (size_t i = recent.count; i-- > 0;) {
        if (recent.items[i].state != GENERATION_FREED)
            continue;
        if (last.fd >= 0)
            (void)generation_remove(&tidy->spool->hidden, &recent.items[i], OUTCOME_IGNORED);
        else if (generation_open(&last, &tidy->spool->hidden, &recent.items[i], OUTCOME_IGNORED))
            (void)tree_empty(&last, OUTCOME_IGNORED);
    }
    dir_close(&last);
    free(recent.items);
}

static void tell_of_room(struct tidy *tidy, struct usage limit)
{
    if (!tidy->has_told_of_room && isatty(STDERR_FILENO))
        message_warn("the trash has room for %s, so --redo can no longer undo all of this run",
                     units_size(limit.bytes).text);
    tidy->has_told_of_room = true;
}

/* Frees what must go of the oldest hour. Returns true if more may have to. */
static bool free_oldest(struct tidy *tidy, struct generation *total, bool all)
{
    struct outcome outcome;
    struct generations oldest = {0};
    struct usage limit =
        all ? (struct usage){0} : tidy_limit(volume_tenth(tidy->spool->dir.fd, total->size));
    nanos expired = clock_wall() - TRASH_AGE;
    size_t freed = 0;
    if ((total->start <= expired || tree_exceeds(total->size, limit)) &&
        !generations_list_filed(&tidy->spool->hidden, total->start, total->start, &oldest,
                                &outcome))
        warn_once(tidy, &outcome);
    for (; freed < oldest.count && !tidy->hurry; freed++) {
        struct generation *generation = &oldest.items[freed];
        bool is_old = generation->end <= expired;
        if ((!is_old && !tree_exceeds(total->size, limit)) || !free_generation(tidy, generation))
            break;
        if (!is_old && generation->start >= tidy->began)
            tell_of_room(tidy, limit);
        total->size.bytes -= generation->size.bytes;
        total->size.inodes -= generation->size.inodes;
    }
    free(oldest.items);
    return freed > 0;
}

struct usage tidy_free(struct tidy *tidy, bool all)
{
    struct outcome outcome;
    struct generation total;
    bool ok;
    while ((ok = generations_total(&tidy->spool->hidden, true, &total, &outcome)) &&
           total.end > 0 && free_oldest(tidy, &total, all))
        continue;
    if (!ok)
        warn_once(tidy, &outcome);
    if (!tidy->hurry)
        clear_freed(tidy);
    return total.size;
}
