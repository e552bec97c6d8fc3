#include "config.h"

#include "commit/records.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "spool/doubt.h"
#include "util/memory.h"
#include "util/text.h"

bool records_open(struct records *records, const struct spool *spool, struct outcome *outcome)
{
    *records = (struct records){.spool = spool};
    if (dir_open(&records->hidden, &spool->dir, HIDDEN_DIRECTORY, outcome))
        return true;
    return outcome->error == ENOENT;
}

void records_close(struct records *records)
{
    for (size_t i = 0; i < records->count; i++)
        free(records->items[i].record);
    free(records->items);
    free(records->contents);
    free(records->generations.items);
    dir_close(&records->hidden);
}

static bool is_same_generation(const struct generation *first, const struct generation *second)
{
    return first->era == second->era && first->start == second->start;
}

/* Lists every place where a generation with this start can lie. */
static bool list_places(const struct dir *hidden, struct generation shelf, struct generations *list,
                        struct outcome *outcome)
{
    if (!generations_list_recent(hidden, list, outcome))
        return false;
    shelf.state = GENERATION_FILED;
    for (shelf.holds = HOLDS_ENTRIES; shelf.holds <= HOLDS_REPEATS; shelf.holds++) {
        if (!shelves_read(hidden, &shelf, list, outcome))
            return false;
    }
    return true;
}

/* Updates a generation that is no longer in its place. If it has gone, it counts as freed. */
static bool find_again(const struct dir *hidden, struct generation *generation,
                       struct outcome *outcome)
{
    struct generations places = {0};
    bool ok = list_places(hidden, *generation, &places, outcome);
    generation->state = GENERATION_FREED;
    for (size_t i = 0; i < places.count; i++) {
        const struct generation *found = &places.items[i];
        if (found->state != GENERATION_FREED && is_same_generation(found, generation))
            *generation = *found;
    }
    free(places.items);
    return ok;
}

bool records_open_generation(struct records *records, size_t index, struct dir *dir,
                             struct outcome *outcome)
{
    struct generation *generation = &records->generations.items[index];
    *dir = DIR_CLOSED;
    while (generation->state != GENERATION_FREED) {
        if (generation_open(dir, &records->hidden, generation, outcome))
            return true;
        if (outcome->error != ENOENT || !find_again(&records->hidden, generation, outcome))
            return false;
    }
    return true;
}

/* The listing of one generation. */
struct reading {
    struct records *records;
    size_t index;
    bool takes_spares;
    entry_filter *takes; /* NULL takes every entry */
    const void *context;
};

static bool read_generation(struct reading reading, size_t index, dir_visitor *visit,
                            struct outcome *outcome)
{
    struct dir dir;
    if (!records_open_generation(reading.records, index, &dir, outcome))
        return false;
    if (dir.fd < 0)
        return true;
    reading.index = index;
    bool ok = dir_each(&dir, visit, &reading, outcome);
    dir_close(&dir);
    return ok;
}

/* Returns true for the record of a handled entry. A spare's note is the record that counts. */
static bool shows_handling(const char *record)
{
    return generation_record_key(record) && *record != RECORD_WASTE && *record != RECORD_SPARE;
}

static bool is_taken(const struct reading *reading, const char *record)
{
    if (!generation_record_key(record) || *record == RECORD_REPEAT)
        return false;
    if (*record == RECORD_SPARE)
        return reading->takes_spares;
    if (!shows_handling(record))
        return false;
    return !reading->takes ||
           reading->takes(reading->context, generation_record_entry(record).text);
}

static bool add_item(void *context, const char *name, struct outcome *outcome)
{
    const struct reading *reading = context;
    struct records *records = reading->records;
    struct contents_of *contents = &records->contents[reading->index];
    (void)outcome;
    if (text_starts_with(name, GENERATION_ORIGIN_PREFIX))
        contents->is_foreign = strcmp(name, generation_origin(records->spool).text) != 0;
    contents->has_repeats |= *name == RECORD_REPEAT;
    if (!is_taken(reading, name))
        return true;
    records->items = memory_grow(records->items, records->count, sizeof *records->items);
    records->items[records->count++] =
        (struct item){.record = memory_string(name), .generation = (uint32_t)reading->index};
    return true;
}

static const char *key_of(const struct item *item)
{
    return generation_record_key(item->record);
}

/* Within a generation, a note comes before its spare, which a power cut may have torn. */
static int compare_items(const void *first, const void *second)
{
    const struct item *left = first;
    const struct item *right = second;
    int order = strcmp(key_of(left), key_of(right));
    if (order != 0)
        return order;
    if (left->generation != right->generation)
        return left->generation > right->generation ? -1 : 1;
    return strcmp(left->record, right->record);
}

static bool gather_items(struct reading reading, struct outcome *outcome)
{
    struct records *records = reading.records;
    for (size_t i = 0; i < records->generations.count; i++) {
        if (records->contents[i].is_wanted && !read_generation(reading, i, add_item, outcome))
            return false;
    }
    if (records->count > 1)
        qsort(records->items, records->count, sizeof *records->items, compare_items);
    return true;
}

static int compare_key(const void *key, const void *item)
{
    return strcmp(key, key_of(item));
}

/* Marks the latest item of an entry as outdated, if this record is from a later generation. */
static bool outdate_item(void *context, const char *name, struct outcome *outcome)
{
    const struct reading *reading = context;
    const struct records *records = reading->records;
    (void)outcome;
    if (!shows_handling(name))
        return true;
    const char *key = generation_record_key(name);
    struct item *item = bsearch(key, records->items, records->count, sizeof *item, compare_key);
    if (!item)
        return true;
    while (item > records->items && compare_key(key, item - 1) == 0)
        item--;
    item->is_outdated |= item->generation < reading->index;
    return true;
}

/* Returns how many of the generations began before that moment. */
static size_t count_before(const struct generations *list, struct moment moment)
{
    size_t count = 0;
    while (count < list->count && moment_is_before(generation_start(&list->items[count]), moment))
        count++;
    return count;
}

/* Reads a mark, or a filed generation that holds only repeats. One that has gone is passed over. */
static bool read_repeats(struct records *records, const struct generation *generation,
                         struct outcome *outcome)
{
    struct dir dir;
    struct reading reading = {.records = records};
    reading.index = count_before(&records->generations, generation_start(generation));
    if (!generation_open(&dir, &records->hidden, generation, outcome))
        return outcome_is_absence(outcome);
    bool ok = dir_each(&dir, outdate_item, &reading, outcome);
    dir_close(&dir);
    return ok;
}

static bool read_marks(struct records *records, struct outcome *outcome)
{
    struct generations recent = {0};
    bool ok = generations_list_recent(&records->hidden, &recent, outcome);
    for (size_t i = 0; ok && i < recent.count; i++) {
        if (recent.items[i].state == GENERATION_FREED)
            ok = read_repeats(records, &recent.items[i], outcome);
    }
    free(recent.items);
    return ok;
}

static bool read_repeat_shelves(struct records *records, struct outcome *outcome)
{
    struct moment earliest = generation_start(records->generations.items);
    struct generations shelves = {0};
    struct generations filed = {0};
    bool ok = shelves_list(&records->hidden, &shelves, outcome);
    for (size_t i = 0; ok && i < shelves.count; i++) {
        const struct generation *shelf = &shelves.items[i];
        bool is_too_early = moment_is_before((struct moment){shelf->era, shelf->end}, earliest);
        if (shelf->holds == HOLDS_REPEATS && !is_too_early)
            ok = shelves_read(&records->hidden, shelf, &filed, outcome);
    }
    for (size_t i = 0; ok && i < filed.count; i++)
        ok = read_repeats(records, &filed.items[i], outcome);
    free(filed.items);
    free(shelves.items);
    return ok;
}

/*
 * The repeats are read in a pass of their own, so that they take no memory. So are the generations
 * that come later than a wanted one, but that a wrong clock has dated too early to be wanted.
 *
 * When a consumer frees a generation, its repeats move into a mark, and from there to a shelf of
 * repeats. We list and read those places in the same order, so that we miss none.
 */
static bool find_outdated(struct records *records, struct outcome *outcome)
{
    struct reading reading = {.records = records};
    if (records->count == 0)
        return true;
    for (size_t i = 0; i < records->generations.count; i++) {
        bool may_outdate = records->contents[i].has_repeats || !records->contents[i].is_wanted;
        if (may_outdate && !read_generation(reading, i, outdate_item, outcome))
            return false;
    }
    if (!read_marks(records, outcome))
        return false;
    return read_repeat_shelves(records, outcome);
}

static int64_t earliest_era_since(const struct generations *list, nanos since, int64_t era)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct generation *generation = &list->items[i];
        if (generation->state != GENERATION_FREED && generation->end >= since &&
            generation->era < era)
            era = generation->era;
    }
    return era;
}

/*
 * Adds the filed generations that may have entries or notes since that time, and all such
 * generations of any later era.
 */
static bool list_filed(struct records *records, nanos since, struct outcome *outcome)
{
    struct generations shelves = {0};
    bool ok = shelves_list(&records->hidden, &shelves, outcome);
    int64_t era = earliest_era_since(&records->generations, since, INT64_MAX);
    era = earliest_era_since(&shelves, since, era);
    /* A generation that began just before the hour can reach into it. */
    int64_t first_hour = (since - GENERATION_SPAN) / HOUR;
    for (size_t i = 0; ok && i < shelves.count; i++) {
        const struct generation *shelf = &shelves.items[i];
        bool is_late_enough = shelf->start / HOUR >= first_hour || shelf->era > era;
        if (is_late_enough && shelf->holds != HOLDS_REPEATS)
            ok = shelves_read(&records->hidden, shelf, &records->generations, outcome);
    }
    free(shelves.items);
    return ok;
}

/*
 * Keeps the generations from the first one that has records since that time. It drops the marks,
 * and the second listing of a generation that was filed while we looked.
 */
static void keep_since(struct generations *list, nanos since)
{
    size_t kept = 0;
    generations_sort(list);
    for (size_t i = 0; i < list->count; i++) {
        const struct generation *generation = &list->items[i];
        if (generation->state == GENERATION_FREED || (kept == 0 && generation->end < since))
            continue;
        if (kept == 0 || !is_same_generation(generation, &list->items[kept - 1]))
            list->items[kept++] = *generation;
    }
    list->count = kept;
}

bool records_find_since(struct records *records, nanos since, entry_filter *takes,
                        const void *context, struct outcome *outcome)
{
    struct generations *list = &records->generations;
    if (records->hidden.fd < 0)
        return true;
    /* Generations move only onto the shelves, so in this order we miss none. */
    if (!generations_list_recent(&records->hidden, list, outcome))
        return false;
    if (!list_filed(records, since, outcome))
        return false;
    keep_since(list, since);

    records->contents = memory_zeroed(list->count + 1, sizeof *records->contents);
    for (size_t i = 0; i < list->count; i++)
        records->contents[i].is_wanted = list->items[i].end >= since;
    struct reading reading = {.records = records, .takes = takes, .context = context};
    if (!gather_items(reading, outcome))
        return false;
    return find_outdated(records, outcome);
}

bool records_find_unsafe(struct records *records, struct outcome *outcome)
{
    struct generations *list = &records->generations;
    if (!generations_list_recent(&records->hidden, list, outcome))
        return false;
    records->contents = memory_zeroed(list->count + 1, sizeof *records->contents);
    for (size_t i = 0; i < list->count; i++)
        records->contents[i].is_wanted = doubt_is_unsafe(&list->items[i]);
    return gather_items((struct reading){.records = records, .takes_spares = true}, outcome);
}

size_t records_count_alike(const struct records *records, size_t first)
{
    const char *key = key_of(&records->items[first]);
    size_t end = first + 1;
    while (end < records->count && strcmp(key_of(&records->items[end]), key) == 0)
        end++;
    return end - first;
}
