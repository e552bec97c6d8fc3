#include "config.h"

#include "spool/generation.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

#define TOTAL_FILE "total"

/* An hour with fewer generations is listed as quickly as its total is read. */
#define BUSY_HOUR 16

/* A larger number in a garbled name could overflow a time or a sum. */
#define LATEST_MILLISECOND (INT64_MAX / MILLISECOND / 2)

static const char *const state_words[] = {[GENERATION_UNFLUSHED] = "unflushed",
                                          [GENERATION_FAILED] = "failed",
                                          [GENERATION_FLUSHED] = "flushed",
                                          [GENERATION_FREED] = "freed"};

nanos generation_time(nanos wall)
{
    return wall - wall % MILLISECOND;
}

bool generation_is_unsafe(const struct generation *generation)
{
    const char *boot = session_boot_id();
    return generation->state == GENERATION_FAILED ||
           (generation->state == GENERATION_UNFLUSHED && *boot && *generation->boot &&
            strcmp(generation->boot, boot) != 0);
}

static struct record_name name_of(const struct generation *generation)
{
    struct record_name name;
    int64_t start = generation->start / MILLISECOND;
    int64_t end = generation->end / MILLISECOND;
    bool has_boot = generation->state == GENERATION_UNFLUSHED && *generation->boot;
    if (generation->state == GENERATION_FILED)
        snprintf(name.text, sizeof name.text, "%" PRId64 ".%" PRId64 ".%" PRId64 ".%" PRId64, start,
                 end, generation->size.bytes, generation->size.inodes);
    else
        snprintf(name.text, sizeof name.text, "%s.%" PRId64 "%s%s", state_words[generation->state],
                 generation->state == GENERATION_FREED ? end : start, has_boot ? "." : "",
                 has_boot ? generation->boot : "");
    return name;
}

/* Reads a number and the dot after it. Anything else gives 0, and so fails the check in parse. */
static int64_t read_number(const char **text)
{
    char *rest;
    int64_t number = strtoll(*text, &rest, 10);
    *text = rest + (*rest == '.');
    return number > 0 && number < LATEST_MILLISECOND ? number : 0;
}

static bool parse(const char *name, struct generation *found)
{
    const char *rest = name;
    *found = (struct generation){.state = GENERATION_FILED};
    for (size_t i = 0; i < COUNT_OF(state_words); i++) {
        if (text_starts_with(name, state_words[i]) && name[strlen(state_words[i])] == '.') {
            found->state = (enum generation_state)i;
            rest += strlen(state_words[i]) + 1;
        }
    }
    found->start = found->end = read_number(&rest) * MILLISECOND;
    if (found->state == GENERATION_FILED) {
        found->end = read_number(&rest) * MILLISECOND;
        found->size.bytes = read_number(&rest);
        found->size.inodes = read_number(&rest);
    }
    text_copy(found->boot, sizeof found->boot, rest);
    return found->end > 0 && strcmp(name_of(found).text, name) == 0;
}

static int compare_starts(const void *first, const void *second)
{
    nanos left = ((const struct generation *)first)->start;
    nanos right = ((const struct generation *)second)->start;
    return (left > right) - (left < right);
}

static void sort(struct generations *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_starts);
}

struct listing {
    const struct dir *dir;
    int64_t hour; /* that it holds, or -1 outside the trash */
    bool tidies;
    struct generations *list;
};

static bool list_one(void *context, const char *name, struct outcome *outcome)
{
    const struct listing *listing = context;
    struct generations *list = listing->list;
    struct generation found;
    struct stat status;
    (void)outcome;
    /* One that cannot be examined, or has just been renamed, is listed all the same. */
    if (parse(name, &found) &&
        (found.state == GENERATION_FILED ? found.start / HOUR : -1) == listing->hour &&
        (!dir_stat(listing->dir, name, &status, OUTCOME_IGNORED) || status.st_mode == 0 ||
         S_ISDIR(status.st_mode))) {
        list->items = memory_grow(list->items, list->count, sizeof found);
        list->items[list->count++] = found;
    } else if (listing->tidies) {
        (void)tree_remove(listing->dir, name, OUTCOME_IGNORED);
    }
    return true;
}

bool generations_list_recent(const struct dir *hidden, nanos now, struct generations *list,
                             struct outcome *outcome)
{
    bool ok = dir_each(hidden, list_one, &(struct listing){hidden, -1, false, list}, outcome);
    sort(list);
    /* These names have no END. Each generation has ended by the time that the next one began. */
    nanos bound = generation_time(now);
    for (size_t i = list->count; i-- > 0;) {
        struct generation *generation = &list->items[i];
        nanos latest = generation->start + GENERATION_SPAN - MILLISECOND;
        if (generation->state != GENERATION_FREED && bound > generation->start)
            generation->end = bound < latest ? bound : latest;
        if (generation->state != GENERATION_FREED && bound >= generation->start)
            bound = generation->start - MILLISECOND;
    }
    return ok;
}

bool generations_last_freed(const struct dir *hidden, nanos *end, struct outcome *outcome)
{
    struct generations recent = {0};
    bool ok = generations_list_recent(hidden, NEVER, &recent, outcome);
    *end = 0;
    for (size_t i = 0; i < recent.count; i++) {
        if (recent.items[i].state == GENERATION_FREED)
            *end = recent.items[i].end;
    }
    free(recent.items);
    return ok;
}

/* The user may remove any part of the trash at any time, or put something else in its place. */
static bool is_absent(const struct outcome *outcome)
{
    return outcome->error == ENOENT || outcome->error == ENOTDIR || outcome->error == ELOOP;
}

struct walk {
    struct dir trash;
    int64_t first_hour, last_hour;
    bool tidies;
    struct generations *list; /* for each generation, or NULL */
    struct generation *total; /* for their sum, or NULL */
};

static void add_to_total(struct generation *total, const struct generation *part)
{
    if (total->end == 0 || part->start < total->start)
        total->start = part->start;
    if (part->end > total->end)
        total->end = part->end;
    tree_add_usage(&total->size, part->size);
}

static bool sum_hour(const struct walk *walk, struct listing listing, struct outcome *outcome)
{
    struct record_name text;
    struct generation sum;
    struct generations list = {0};
    listing.list = &list;
    bool ok = true;
    (void)dir_read_file(listing.dir, TOTAL_FILE, text.text, sizeof text.text);
    if (!parse(text.text, &sum)) {
        sum = (struct generation){.state = GENERATION_FILED};
        ok = dir_each(listing.dir, list_one, &listing, outcome);
    }
    for (size_t i = 0; i < list.count; i++)
        add_to_total(&sum, &list.items[i]);
    free(list.items);
    text = name_of(&sum);
    if (ok && walk->tidies && list.count >= BUSY_HOUR)
        (void)create_file_with(listing.dir, TOTAL_FILE, create_contents(text.text),
                               OUTCOME_IGNORED);
    if (sum.end > 0)
        add_to_total(walk->total, &sum);
    else if (walk->tidies)
        (void)unlinkat(walk->trash.fd, units_count(listing.hour).text, AT_REMOVEDIR);
    return ok;
}

static bool visit_hour(void *context, const char *name, struct outcome *outcome)
{
    const struct walk *walk = context;
    struct dir dir = DIR_CLOSED;
    struct listing listing = {.dir = &dir, .tidies = walk->tidies, .list = walk->list};
    bool is_hour = *name != '0' && units_parse_count(name, 0, INT64_MAX, &listing.hour);
    if (is_hour && (listing.hour < walk->first_hour || listing.hour > walk->last_hour))
        return true;
    if (is_hour && dir_open(&dir, &walk->trash, name, outcome)) {
        bool ok = walk->list ? dir_each(&dir, list_one, &listing, outcome)
                             : sum_hour(walk, listing, outcome);
        dir_close(&dir);
        return ok;
    }
    if (is_hour && !is_absent(outcome))
        return false;
    if (walk->tidies)
        (void)tree_remove(&walk->trash, name, OUTCOME_IGNORED);
    return true;
}

static bool walk_trash(const struct dir *hidden, struct walk *walk, struct outcome *outcome)
{
    if (!dir_open(&walk->trash, hidden, TRASH_DIRECTORY, outcome))
        return is_absent(outcome);
    bool ok = dir_each(&walk->trash, visit_hour, walk, outcome);
    dir_close(&walk->trash);
    return ok;
}

bool generations_list_filed(const struct dir *hidden, nanos from, nanos to,
                            struct generations *list, struct outcome *outcome)
{
    struct walk walk = {.first_hour = from / HOUR, .last_hour = to / HOUR, .list = list};
    bool ok = walk_trash(hidden, &walk, outcome);
    sort(list);
    return ok;
}

bool generations_total(const struct dir *hidden, bool tidies, struct generation *total,
                       struct outcome *outcome)
{
    *total = (struct generation){.state = GENERATION_FILED};
    return walk_trash(
        hidden, &(struct walk){.last_hour = INT64_MAX, .tidies = tidies, .total = total}, outcome);
}

/* Removes anything else that has the name, and follows no link. */
static bool make_directory(struct dir *dir, const struct dir *parent, const char *name,
                           struct outcome *outcome)
{
    return create_directory(dir, parent, name, outcome) ||
           (is_absent(outcome) && tree_remove(parent, name, outcome) &&
            create_directory(dir, parent, name, outcome));
}

static bool open_parent(struct dir *parent, const struct dir *hidden,
                        const struct generation *generation, bool creates, struct outcome *outcome)
{
    if (generation->state != GENERATION_FILED)
        return dir_reopen(parent, hidden, outcome);
    struct dir trash;
    *parent = DIR_CLOSED;
    bool ok = (creates ? make_directory : dir_open)(&trash, hidden, TRASH_DIRECTORY, outcome) &&
              (creates ? make_directory : dir_open)(
                  parent, &trash, units_count(generation->start / HOUR).text, outcome);
    dir_close(&trash);
    return ok;
}

bool generation_create(struct dir *dir, const struct spool *spool,
                       const struct generation *generation, struct outcome *outcome)
{
    return create_directory_like(dir, &spool->hidden, name_of(generation).text, &spool->status,
                                 outcome);
}

bool generation_open(struct dir *dir, const struct dir *hidden, const struct generation *generation,
                     struct outcome *outcome)
{
    struct dir parent;
    *dir = DIR_CLOSED;
    bool ok = open_parent(&parent, hidden, generation, false, outcome) &&
              dir_open(dir, &parent, name_of(generation).text, outcome);
    dir_close(&parent);
    return ok;
}

/* Each change to an hour begins with this, even one that then fails, so no total stays wrong. */
static bool begin_change(struct dir *parent, const struct dir *hidden,
                         const struct generation *generation, bool creates, struct outcome *outcome)
{
    return open_parent(parent, hidden, generation, creates, outcome) &&
           (generation->state != GENERATION_FILED || tree_remove(parent, TOTAL_FILE, outcome));
}

bool generation_rename(const struct dir *hidden, struct generation *generation,
                       struct generation renamed, struct outcome *outcome)
{
    struct dir from;
    struct dir to = DIR_CLOSED;
    bool ok = begin_change(&from, hidden, generation, false, outcome) &&
              begin_change(&to, hidden, &renamed, true, outcome) &&
              (renameat(from.fd, name_of(generation).text, to.fd, name_of(&renamed).text) == 0 ||
               dir_fail(&from, name_of(generation).text, "rename", outcome));
    dir_close(&from);
    dir_close(&to);
    if (ok)
        *generation = renamed;
    return ok;
}

bool generation_remove(const struct dir *hidden, const struct generation *generation,
                       struct outcome *outcome)
{
    struct dir parent;
    bool ok = begin_change(&parent, hidden, generation, false, outcome) &&
              tree_remove(&parent, name_of(generation).text, outcome);
    dir_close(&parent);
    return ok;
}

struct measurement {
    struct dir dir;
    struct usage size;
    bool has_record;
};

static bool measure_name(void *context, const char *name, struct outcome *outcome)
{
    struct measurement *found = context;
    bool is_record = generation_record_key(name) != NULL;
    (void)outcome;
    found->has_record |= is_record;
    tree_add_usage(&found->size, is_record && *name == RECORD_NOTE
                                     ? NOTE_USAGE
                                     : tree_measure(&found->dir, name));
    return true;
}

/* The size of one that holds no record is zero. */
static bool measure(const struct dir *hidden, struct generation *generation,
                    struct outcome *outcome)
{
    struct measurement found = {0};
    bool ok = generation_open(&found.dir, hidden, generation, outcome) &&
              dir_each(&found.dir, measure_name, &found, outcome);
    if (ok && found.has_record)
        tree_add_usage(&found.size, tree_measure(&found.dir, NULL));
    generation->size = found.has_record ? found.size : (struct usage){0};
    dir_close(&found.dir);
    return ok;
}

bool generation_file(const struct dir *hidden, struct generation *generation,
                     struct outcome *outcome)
{
    struct generation filed = *generation;
    if (!measure(hidden, &filed, outcome))
        return false;
    filed.state = GENERATION_FILED;
    return filed.size.inodes > 0 ? generation_rename(hidden, generation, filed, outcome)
                                 : generation_remove(hidden, generation, outcome);
}

void generations_add_recent(const struct dir *hidden, struct generation *total)
{
    struct generations recent = {0};
    (void)generations_list_recent(hidden, 0, &recent, OUTCOME_IGNORED);
    for (size_t i = 0; i < recent.count; i++) {
        if (recent.items[i].state != GENERATION_FREED &&
            measure(hidden, &recent.items[i], OUTCOME_IGNORED) && recent.items[i].size.inodes > 0)
            add_to_total(total, &recent.items[i]);
    }
    free(recent.items);
}

struct record_name generation_record(enum record_kind kind, const char *entry,
                                     const struct stat *archived)
{
    struct record_name name;
    if (!archived ||
        snprintf(name.text, sizeof name.text, "%c%" PRIx64 "%s", kind,
                 (uint64_t)clock_from_timespec(archived->st_mtim) ^ (uint64_t)archived->st_size,
                 entry + 1) >= (int)sizeof name.text)
        snprintf(name.text, sizeof name.text, "%c%s", kind, entry + 1);
    return name;
}

const char *generation_record_key(const char *record)
{
    static const char kinds[] = {RECORD_TRASHED, RECORD_DOOMED, RECORD_SPARE,
                                 RECORD_WASTE,   RECORD_NOTE,   '\0'};
    return strspn(record, kinds) > 0 ? strchr(record, '_') : NULL;
}
