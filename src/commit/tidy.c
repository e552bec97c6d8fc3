#include "config.h"

#include "commit/tidy.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "commit/emptying.h"
#include "spool/marks.h"
#include "util/message.h"
#include "util/units.h"

#define TRASH_AGE (7 * DAY)
#define TRASH_MOST_BYTES (INT64_C(4) << 30)

/* Notes are never freed for room while they take less than this part of the disk, and this size. */
#define NOTES_SPARED_PART 100
#define NOTES_SPARED_BYTES (INT64_C(256) << 20)

struct usage tidy_limit(struct usage tenth)
{
    if (tenth.bytes > TRASH_MOST_BYTES)
        tenth.bytes = TRASH_MOST_BYTES;
    return tenth;
}

static bool are_notes_spared(const struct tidy *tidy, struct usage notes)
{
    struct usage disk = volume_size(tidy->spool->dir.fd);
    struct usage spared = {disk.bytes / NOTES_SPARED_PART, disk.inodes / NOTES_SPARED_PART};
    return notes.bytes <= NOTES_SPARED_BYTES && !tree_exceeds(notes, spared);
}

struct usage tidy_freeable(const struct tidy *tidy, const struct generations *shelves)
{
    struct usage size = shelves_sum(shelves, HOLDS_ENTRIES).size;
    struct usage notes = shelves_sum(shelves, HOLDS_NOTES).size;
    if (notes.inodes > 0 && !are_notes_spared(tidy, notes))
        tree_add_usage(&size, notes);
    return size;
}

/* What the user has removed meanwhile needs no warning. */
static void warn_once(struct tidy *tidy, const struct outcome *outcome)
{
    if (tidy->has_warned || outcome->error == ENOENT)
        return;
    message_warn("%s; this affects only trash, so delivery goes on", outcome->reason);
    tidy->has_warned = true;
}

static bool rename_to_state(const struct tidy *tidy, struct generation *generation,
                            enum generation_state state, struct outcome *outcome)
{
    struct generation renamed = *generation;
    renamed.state = state;
    return generation_rename(&tidy->spool->hidden, generation, renamed, outcome);
}

static bool change_state(struct tidy *tidy, struct generation *generation,
                         enum generation_state state)
{
    struct outcome outcome;
    if (rename_to_state(tidy, generation, state, &outcome))
        return true;
    warn_once(tidy, &outcome);
    return false;
}

static bool empty(struct tidy *tidy, const struct generation *generation, enum emptying what,
                  struct met *met)
{
    struct outcome outcome;
    if (emptying_run(&tidy->spool->hidden, generation, what, met, &outcome))
        return true;
    warn_once(tidy, &outcome);
    return false;
}

/* Removes every name that a generation still holds. */
static bool clear(const struct tidy *tidy, const struct generation *generation,
                  struct outcome *outcome)
{
    struct dir dir;
    if (!generation_open(&dir, &tidy->spool->hidden, generation, outcome))
        return false;
    bool ok = tree_empty(&dir, outcome);
    dir_close(&dir);
    return ok;
}

/* Returns true if these shelves have entries or notes from before that moment. */
static bool has_earlier_records(const struct generations *shelves, struct moment moment)
{
    for (size_t i = 0; i < shelves->count; i++) {
        if (shelves->items[i].holds != HOLDS_REPEATS)
            return moment_is_before(generation_start(&shelves->items[i]), moment);
    }
    return false;
}

/*
 * The repeats of a freed generation are still needed while an earlier generation has records, or an
 * outdated version of an entry could come back.
 */
static bool are_repeats_needed(const struct tidy *tidy, struct moment moment)
{
    struct generations shelves = {0};
    (void)shelves_list(&tidy->spool->hidden, &shelves, OUTCOME_IGNORED);
    bool are_needed = has_earlier_records(&shelves, moment);
    free(shelves.items);
    return are_needed;
}

/* Puts a freed generation's repeats on a shelf. On a full disk they stay in its mark. */
static void shelve_repeats(const struct tidy *tidy, struct generation generation)
{
    const struct dir *hidden = &tidy->spool->hidden;
    /* The generation itself is about to go back on a shelf, so a new mark must show its time. */
    struct generation mark = generation;
    mark.end += MILLISECOND;
    if (!marks_create(tidy->spool, &mark))
        return;
    if (!generation_measure(hidden, &generation, OUTCOME_IGNORED))
        return;
    if (generation.holds == HOLDS_REPEATS)
        (void)generation_file(hidden, &generation, OUTCOME_IGNORED);
}

/*
 * The generation is marked as freed before anything in it goes, so that --redo never takes a part
 * of it for the whole. Returns true if it has left its place.
 */
static bool free_generation(struct tidy *tidy, struct generation generation)
{
    struct outcome outcome;
    struct met met;
    bool is_marked = change_state(tidy, &generation, GENERATION_FREED);
    (void)empty(tidy, &generation, EMPTY_BUT_REPEATS, &met);
    if (is_marked && met.repeat && are_repeats_needed(tidy, generation_start(&generation))) {
        shelve_repeats(tidy, generation);
        return true;
    }
    if (!clear(tidy, &generation, &outcome))
        warn_once(tidy, &outcome);
    if (is_marked)
        return true;
    /* A full disk can refuse the rename, and has room for a mark only now. */
    marks_add(tidy->spool, (struct moment){generation.era, generation.end});
    return generation_remove(&tidy->spool->hidden, &generation, &outcome);
}

static void tell_of_room(struct tidy *tidy, const struct generation *freed, struct usage limit)
{
    bool is_ours = moment_is_before(tidy->began, generation_start(freed));
    if (!is_ours || tidy->has_told_of_room)
        return;
    if (isatty(STDERR_FILENO))
        message_warn("the trash has room for only %s, so --redo can no longer undo all of this run",
                     units_size(limit.bytes).text);
    tidy->has_told_of_room = true;
}

/*
 * A generation that cannot be filed stays for the next call, as on SMB while some program has one
 * of its payloads open. But if the disk is full, it is freed.
 */
static void file(struct tidy *tidy, struct generation generation, struct usage limit)
{
    struct outcome outcome;
    struct met met;
    if (!empty(tidy, &generation, EMPTY_USELESS, &met))
        return;
    if (met.doomed) {
        (void)free_generation(tidy, generation);
        return;
    }
    if (!generation_file(&tidy->spool->hidden, &generation, &outcome)) {
        if (outcome_lacks_space(&outcome))
            (void)free_generation(tidy, generation);
        else
            warn_once(tidy, &outcome);
        return;
    }
    bool can_never_fit = generation.holds == HOLDS_ENTRIES && generation.size.bytes > limit.bytes;
    if (can_never_fit && free_generation(tidy, generation))
        tell_of_room(tidy, &generation, limit);
}

/* Drops the generations that began after that moment, and ends the others there at the latest. */
static void keep_closed(struct generations *recent, struct moment closed_at)
{
    size_t count = 0;
    for (; count < recent->count; count++) {
        struct generation *generation = &recent->items[count];
        if (moment_is_before(closed_at, generation_start(generation)))
            break;
        if (generation->era == closed_at.era && generation->end > closed_at.time)
            generation->end = closed_at.time;
    }
    recent->count = count;
}

static void mark_flushed(struct tidy *tidy, struct generations *closed)
{
    struct outcome outcome;
    bool has_marked = false;
    for (size_t i = 0; i < closed->count; i++) {
        if (closed->items[i].state == GENERATION_UNFLUSHED)
            has_marked |= change_state(tidy, &closed->items[i], GENERATION_FLUSHED);
    }
    /* Without this sync, a power cut just after our exit would have them all delivered again. */
    if (has_marked && !dir_sync(&tidy->spool->hidden, &outcome))
        warn_once(tidy, &outcome);
}

void tidy_file(struct tidy *tidy, struct moment closed_at, struct usage limit)
{
    struct outcome outcome;
    struct generations recent = {0};
    if (!generations_list_recent(&tidy->spool->hidden, &recent, &outcome))
        warn_once(tidy, &outcome);
    keep_closed(&recent, closed_at);
    mark_flushed(tidy, &recent);
    for (size_t i = 0; i < recent.count; i++) {
        if (recent.items[i].state == GENERATION_FLUSHED)
            file(tidy, recent.items[i], limit);
    }
    free(recent.items);
}

/* The failed flush is reported, and is also on record in memory. So failures here need no word. */
void tidy_mark_failed(struct tidy *tidy)
{
    struct outcome ignored;
    struct generations recent = {0};
    (void)generations_list_recent(&tidy->spool->hidden, &recent, &ignored);
    for (size_t i = 0; i < recent.count; i++) {
        if (recent.items[i].state == GENERATION_UNFLUSHED)
            (void)rename_to_state(tidy, &recent.items[i], GENERATION_FAILED, &ignored);
    }
    (void)dir_sync(&tidy->spool->hidden, &ignored);
    free(recent.items);
}

/* One pass over the shelves, with what it needs in order to decide what goes. */
struct pass {
    struct tidy *tidy;
    struct generations shelves;
    struct usage entries, notes, limit;
    nanos expired; /* a generation that has ended by then is too old */
};

static bool must_go_for_room(const struct pass *pass, enum holding holds)
{
    struct usage total = pass->entries;
    tree_add_usage(&total, pass->notes);
    if (!tree_exceeds(total, pass->limit))
        return false;
    return holds == HOLDS_ENTRIES || !are_notes_spared(pass->tidy, pass->notes);
}

/* Frees a generation if it must go, and returns true if it has gone. */
static bool free_if_due(struct pass *pass, const struct generation *generation)
{
    struct tidy *tidy = pass->tidy;
    if (generation->holds == HOLDS_REPEATS) {
        if (has_earlier_records(&pass->shelves, generation_start(generation)))
            return false;
        return generation_remove(&tidy->spool->hidden, generation, OUTCOME_IGNORED);
    }
    bool is_old = generation->end <= pass->expired;
    if (!is_old && !must_go_for_room(pass, generation->holds))
        return false;
    if (!free_generation(tidy, *generation))
        return false;
    if (!is_old)
        tell_of_room(tidy, generation, pass->limit);
    tree_subtract_usage(generation->holds == HOLDS_NOTES ? &pass->notes : &pass->entries,
                        generation->size);
    return true;
}

static bool may_be_due(const struct pass *pass, const struct generation *shelf)
{
    if (shelf->holds == HOLDS_REPEATS)
        return !has_earlier_records(&pass->shelves, generation_start(shelf));
    return shelf->start <= pass->expired || must_go_for_room(pass, shelf->holds);
}

/* Frees what must go of one shelf, earliest first. Returns true if the shelf has changed. */
static bool free_from_shelf(struct pass *pass, const struct generation *shelf)
{
    const struct dir *hidden = &pass->tidy->spool->hidden;
    struct generations list = {0};
    struct outcome outcome;
    bool has_changed = false;
    if (!shelves_read(hidden, shelf, &list, &outcome)) {
        warn_once(pass->tidy, &outcome);
    } else if (shelves_drop_stale_total(hidden, shelf, &list)) {
        has_changed = true;
    } else {
        generations_sort(&list);
        for (size_t i = 0; i < list.count && !pass->tidy->hurry; i++) {
            if (!free_if_due(pass, &list.items[i]))
                break;
            has_changed = true;
        }
    }
    free(list.items);
    return has_changed;
}

/* Works on the first shelf from which anything can go, and returns false if there is none. */
static bool free_some(struct pass *pass, bool all)
{
    pass->entries = shelves_sum(&pass->shelves, HOLDS_ENTRIES).size;
    pass->notes = shelves_sum(&pass->shelves, HOLDS_NOTES).size;
    pass->expired = clock_wall() - TRASH_AGE;
    struct usage total = pass->entries;
    tree_add_usage(&total, pass->notes);
    if (!all)
        pass->limit = tidy_limit(volume_tenth(pass->tidy->spool->dir.fd, total));

    for (size_t i = 0; i < pass->shelves.count && !pass->tidy->hurry; i++) {
        const struct generation *shelf = &pass->shelves.items[i];
        if (may_be_due(pass, shelf) && free_from_shelf(pass, shelf))
            return true;
    }
    return false;
}

/* Empties a mark of all but its repeats, and returns true if it has some that must stay. */
static bool has_needed_repeats(const struct tidy *tidy, const struct generation *mark)
{
    struct met met = {0};
    (void)emptying_run(&tidy->spool->hidden, mark, EMPTY_BUT_REPEATS, &met, OUTCOME_IGNORED);
    return met.repeat && are_repeats_needed(tidy, (struct moment){mark->era, mark->end});
}

/* A kill may have left something in a mark, so those that stay are cleared. */
static void prune_marks(const struct tidy *tidy)
{
    struct outcome ignored;
    struct generations recent = {0};
    (void)generations_list_recent(&tidy->spool->hidden, &recent, &ignored);
    for (size_t i = 0; i < recent.count; i++) {
        const struct generation *mark = &recent.items[i];
        if (mark->state != GENERATION_FREED || has_needed_repeats(tidy, mark))
            continue;
        if (marks_is_needless(mark, &recent))
            (void)generation_remove(&tidy->spool->hidden, mark, &ignored);
        else
            (void)clear(tidy, mark, &ignored);
    }
    free(recent.items);
}

struct usage tidy_free(struct tidy *tidy, bool all)
{
    struct outcome outcome;
    struct usage remaining;
    for (bool has_changed = true; has_changed;) {
        struct pass pass = {.tidy = tidy};
        bool is_listed = shelves_tidy(&tidy->spool->hidden, &pass.shelves, &outcome);
        if (!is_listed)
            warn_once(tidy, &outcome);
        has_changed = is_listed && free_some(&pass, all);
        remaining = tidy_freeable(tidy, &pass.shelves);
        free(pass.shelves.items);
    }
    if (!tidy->hurry)
        prune_marks(tidy);
    return remaining;
}
