#include "config.h"

#include "spool/shelves.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A shelf with fewer generations is listed as quickly as its total is read. */
#define BUSY_SHELF 16

/* tar, borg and restic can be told to leave out a directory that has this file. */
#define TAG_FILE "CACHEDIR.TAG"
#define TAG_TEXT                                                                                   \
    "Signature: 8a477f597d28d172789f06886806bc55\n"                                                \
    "# This is the trash of hm-consume. It holds only what has been handled.\n"

static void add_to_sum(struct generation *sum, const struct generation *part)
{
    bool is_first = sum->end == 0;
    if (is_first || part->start < sum->start)
        sum->start = part->start;
    if (part->end > sum->end)
        sum->end = part->end;
    tree_add_usage(&sum->size, part->size);
}

struct generation shelves_sum(const struct generations *list, enum holding holds)
{
    struct generation sum = {.state = GENERATION_FILED, .holds = holds};
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].holds == holds)
            add_to_sum(&sum, &list->items[i]);
    }
    return sum;
}

static bool is_same_sum(const struct generation *first, const struct generation *second)
{
    return strcmp(generation_name(first).text, generation_name(second).text) == 0;
}

/* The listing of one open shelf. */
struct listing {
    const struct dir *dir;
    const struct generation *shelf;
    bool removes_debris;
    struct generations *list;
};

/* Gives *found the era and the holding of the shelf, if the name is a generation of its hour. */
static bool parse_filed(const char *name, const struct generation *shelf, struct generation *found)
{
    if (!generation_parse(name, found) || found->state != GENERATION_FILED)
        return false;
    found->era = shelf->era;
    found->holds = shelf->holds;
    return found->start / HOUR == shelf->start / HOUR;
}

static bool list_filed(void *context, const char *name, struct outcome *outcome)
{
    const struct listing *listing = context;
    struct generation found;
    (void)outcome;
    if (parse_filed(name, listing->shelf, &found) && generation_may_be_folder(listing->dir, name))
        generations_add(listing->list, found);
    else if (listing->removes_debris)
        (void)tree_remove(listing->dir, name, OUTCOME_IGNORED);
    return true;
}

/* Sums a shelf up from its generations, and sets *count to their number. */
static bool count_shelf(struct listing listing, struct generation *sum, size_t *count,
                        struct outcome *outcome)
{
    struct generations list = {0};
    listing.list = &list;
    bool ok = dir_each(listing.dir, list_filed, &listing, outcome);
    *sum = shelves_sum(&list, listing.shelf->holds);
    sum->era = listing.shelf->era;
    *count = list.count;
    free(list.items);
    return ok;
}

/* --redo may have changed the shelf since we counted it, so we count again after the write. */
static void write_total(struct listing listing, const struct generation *sum)
{
    struct record_name text = generation_name(sum);
    struct generation again;
    struct outcome ignored;
    size_t count;
    if (!create_file_with(listing.dir, SHELF_TOTAL_FILE, create_contents(text.text), &ignored))
        return;
    listing.removes_debris = false;
    bool is_counted = count_shelf(listing, &again, &count, &ignored);
    if (!is_counted || !is_same_sum(sum, &again))
        (void)tree_remove(listing.dir, SHELF_TOTAL_FILE, &ignored);
}

static bool sum_shelf(struct listing listing, struct generation *sum, struct outcome *outcome)
{
    struct record_name text;
    size_t count;
    (void)dir_read_file(listing.dir, SHELF_TOTAL_FILE, text.text, sizeof text.text);
    if (parse_filed(text.text, listing.shelf, sum))
        return true;
    if (!count_shelf(listing, sum, &count, outcome))
        return false;
    if (listing.removes_debris && count >= BUSY_SHELF)
        write_total(listing, sum);
    return true;
}

/* The walk over trash/. */
struct walk {
    struct dir trash;
    bool tidies;
    bool has_tag;
    struct generations *shelves;
};

static bool add_shelf(const struct walk *walk, const struct dir *dir, const char *name,
                      const struct generation *shelf, struct outcome *outcome)
{
    struct generation sum;
    struct listing listing = {.dir = dir, .shelf = shelf, .removes_debris = walk->tidies};
    if (!sum_shelf(listing, &sum, outcome))
        return false;
    bool is_empty = sum.end == 0;
    if (!is_empty)
        generations_add(walk->shelves, sum);
    else if (walk->tidies)
        (void)unlinkat(walk->trash.fd, name, AT_REMOVEDIR);
    return true;
}

static bool skip_debris(const struct walk *walk, const char *name)
{
    if (walk->tidies)
        (void)tree_remove(&walk->trash, name, OUTCOME_IGNORED);
    return true;
}

static bool visit_shelf(void *context, const char *name, struct outcome *outcome)
{
    struct walk *walk = context;
    struct generation shelf;
    struct dir dir;
    if (strcmp(name, TAG_FILE) == 0) {
        walk->has_tag = true;
        return true;
    }
    if (!generation_parse_shelf(name, &shelf))
        return skip_debris(walk, name);
    if (!dir_open(&dir, &walk->trash, name, outcome))
        return outcome_is_absence(outcome) ? skip_debris(walk, name) : false;
    bool ok = add_shelf(walk, &dir, name, &shelf, outcome);
    dir_close(&dir);
    return ok;
}

static bool walk_trash(const struct dir *hidden, struct walk walk, struct outcome *outcome)
{
    if (!dir_open(&walk.trash, hidden, TRASH_DIRECTORY, outcome))
        return outcome_is_absence(outcome);
    bool ok = dir_each(&walk.trash, visit_shelf, &walk, outcome);
    /* If the tag cannot be written, the next round tries again. */
    if (ok && walk.tidies && !walk.has_tag)
        (void)create_file_with(&walk.trash, TAG_FILE, create_contents(TAG_TEXT), OUTCOME_IGNORED);
    dir_close(&walk.trash);
    generations_sort(walk.shelves);
    return ok;
}

bool shelves_list(const struct dir *hidden, struct generations *shelves, struct outcome *outcome)
{
    return walk_trash(hidden, (struct walk){.shelves = shelves}, outcome);
}

bool shelves_tidy(const struct dir *hidden, struct generations *shelves, struct outcome *outcome)
{
    return walk_trash(hidden, (struct walk){.shelves = shelves, .tidies = true}, outcome);
}

static bool open_shelf(struct dir *dir, const struct dir *hidden, const struct generation *shelf,
                       struct outcome *outcome)
{
    struct dir trash;
    if (!dir_open(&trash, hidden, TRASH_DIRECTORY, outcome))
        return false;
    bool ok = dir_open(dir, &trash, generation_shelf_name(shelf).text, outcome);
    dir_close(&trash);
    return ok;
}

bool shelves_read(const struct dir *hidden, const struct generation *shelf,
                  struct generations *list, struct outcome *outcome)
{
    struct dir dir;
    if (!open_shelf(&dir, hidden, shelf, outcome))
        return outcome_is_absence(outcome);
    struct listing listing = {.dir = &dir, .shelf = shelf, .list = list};
    bool ok = dir_each(&dir, list_filed, &listing, outcome);
    dir_close(&dir);
    return ok;
}

bool shelves_drop_stale_total(const struct dir *hidden, const struct generation *shelf,
                              const struct generations *generations)
{
    struct dir dir;
    struct generation sum = shelves_sum(generations, shelf->holds);
    if (is_same_sum(&sum, shelf) || !open_shelf(&dir, hidden, shelf, OUTCOME_IGNORED))
        return false;
    bool is_dropped = unlinkat(dir.fd, SHELF_TOTAL_FILE, 0) == 0;
    dir_close(&dir);
    return is_dropped;
}

/* Adds the generations outside trash/ that have records, each with its size. */
static void add_unfiled(const struct dir *hidden, struct generations *list)
{
    struct generations recent = {0};
    (void)generations_list_recent(hidden, &recent, OUTCOME_IGNORED);
    for (size_t i = 0; i < recent.count; i++) {
        struct generation *generation = &recent.items[i];
        if (generation->state == GENERATION_FREED)
            continue;
        if (generation_measure(hidden, generation, OUTCOME_IGNORED) && generation->size.inodes > 0)
            generations_add(list, *generation);
    }
    free(recent.items);
}

struct trash_summary shelves_summarize(const struct dir *hidden)
{
    struct generations all = {0};
    (void)shelves_list(hidden, &all, OUTCOME_IGNORED);
    add_unfiled(hidden, &all);
    struct generation both = shelves_sum(&all, HOLDS_ENTRIES);
    struct generation notes = shelves_sum(&all, HOLDS_NOTES);
    free(all.items);

    struct trash_summary summary = {.entries = both.size, .notes = notes.size};
    if (notes.end > 0)
        add_to_sum(&both, &notes);
    summary.since = both.start;
    return summary;
}

/* The search of one generation for the notes of one entry. */
struct dropping {
    struct dir dir;
    const char *entry;
};

static bool drop_note(void *context, const char *record, struct outcome *outcome)
{
    const struct dropping *dropping = context;
    if (*record != RECORD_NOTE || !generation_record_key(record))
        return true;
    if (strcmp(generation_record_entry(record).text, dropping->entry) == 0)
        (void)tree_remove(&dropping->dir, record, outcome);
    return true;
}

void shelves_drop_notes(const struct dir *hidden, const char *entry)
{
    struct outcome ignored;
    struct generations shelves = {0};
    struct generations list = {0};
    (void)shelves_list(hidden, &shelves, &ignored);
    for (size_t i = 0; i < shelves.count; i++)
        (void)shelves_read(hidden, &shelves.items[i], &list, &ignored);
    for (size_t i = 0; i < list.count; i++) {
        struct dropping dropping = {.entry = entry};
        if (!generation_open(&dropping.dir, hidden, &list.items[i], &ignored))
            continue;
        (void)dir_each(&dropping.dir, drop_note, &dropping, &ignored);
        dir_close(&dropping.dir);
    }
    free(list.items);
    free(shelves.items);
}
