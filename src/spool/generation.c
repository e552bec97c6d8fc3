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

/* A larger number in a garbled name could overflow a time or a sum. */
#define LATEST_MILLISECOND (INT64_MAX / MILLISECOND / 2)
#define LATEST_HOUR (INT64_MAX / HOUR / 2)

static const char *const state_prefixes[] = {[GENERATION_UNFLUSHED] = "unflushed.",
                                             [GENERATION_FAILED] = "failed.",
                                             [GENERATION_FLUSHED] = "flushed.",
                                             [GENERATION_FREED] = "freed."};

static const char *const shelf_prefixes[] = {
    [HOLDS_ENTRIES] = "", [HOLDS_NOTES] = "notes.", [HOLDS_REPEATS] = "repeats."};

nanos generation_time(nanos wall)
{
    return wall - wall % MILLISECOND;
}

bool moment_is_before(struct moment first, struct moment second)
{
    if (first.era != second.era)
        return first.era < second.era;
    return first.time < second.time;
}

struct moment generation_start(const struct generation *generation)
{
    return (struct moment){generation->era, generation->start};
}

static struct short_text with_era(int64_t number, int64_t era)
{
    struct short_text result;
    if (era > 0)
        snprintf(result.text, sizeof result.text, "%" PRId64 "-%" PRId64, number, era);
    else
        snprintf(result.text, sizeof result.text, "%" PRId64, number);
    return result;
}

/* Returns "+PID" for a generation whose handlers' work may be lost, and otherwise "". */
static struct short_text pid_part(const struct generation *generation)
{
    struct short_text result = {0};
    bool is_in_doubt =
        generation->state == GENERATION_UNFLUSHED || generation->state == GENERATION_FAILED;
    if (is_in_doubt && generation->pid > 0)
        snprintf(result.text, sizeof result.text, "+%" PRId64, generation->pid);
    return result;
}

struct record_name generation_name(const struct generation *generation)
{
    struct record_name name;
    int64_t start = generation->start / MILLISECOND;
    int64_t end = generation->end / MILLISECOND;
    if (generation->state == GENERATION_FILED) {
        snprintf(name.text, sizeof name.text, "%" PRId64 ".%" PRId64 ".%" PRId64 ".%" PRId64, start,
                 end, generation->size.bytes, generation->size.inodes);
        return name;
    }
    int64_t time = generation->state == GENERATION_FREED ? end : start;
    const char *boot = generation->state == GENERATION_UNFLUSHED ? generation->boot : "";
    snprintf(name.text, sizeof name.text, "%s%s%s%s%s", state_prefixes[generation->state],
             with_era(time, generation->era).text, pid_part(generation).text, *boot ? "." : "",
             boot);
    return name;
}

struct record_name generation_shelf_name(const struct generation *generation)
{
    struct record_name name;
    snprintf(name.text, sizeof name.text, "%s%s", shelf_prefixes[generation->holds],
             with_era(generation->start / HOUR, generation->era).text);
    return name;
}

/* Moves *text past the prefix, if it starts with it. */
static bool skip(const char **text, const char *prefix)
{
    if (!text_starts_with(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

/* Anything but a number in range gives 0. The parsers then find that the name does not match. */
static int64_t read_number(const char **text, int64_t limit)
{
    char *rest;
    int64_t number = strtoll(*text, &rest, 10);
    *text = rest;
    return number > 0 && number < limit ? number : 0;
}

/* Reads a number after this separator. If the separator is not there, the number is 0. */
static int64_t read_field(const char **text, const char *separator)
{
    return skip(text, separator) ? read_number(text, LATEST_MILLISECOND) : 0;
}

bool generation_parse(const char *name, struct generation *found)
{
    const char *rest = name;
    *found = (struct generation){.state = GENERATION_FILED};
    for (size_t i = 0; i < COUNT_OF(state_prefixes) && rest == name; i++) {
        if (skip(&rest, state_prefixes[i]))
            found->state = (enum generation_state)i;
    }
    found->start = read_number(&rest, LATEST_MILLISECOND) * MILLISECOND;
    found->end = found->start;
    if (found->state == GENERATION_FILED) {
        found->end = read_field(&rest, ".") * MILLISECOND;
        found->size.bytes = read_field(&rest, ".");
        found->size.inodes = read_field(&rest, ".");
    } else {
        found->era = read_field(&rest, "-");
        found->pid = read_field(&rest, "+");
        if (skip(&rest, "."))
            text_copy(found->boot, sizeof found->boot, rest);
    }
    return found->end > 0 && strcmp(generation_name(found).text, name) == 0;
}

bool generation_parse_shelf(const char *name, struct generation *shelf)
{
    const char *rest = name;
    *shelf = (struct generation){.state = GENERATION_FILED};
    if (skip(&rest, shelf_prefixes[HOLDS_NOTES]))
        shelf->holds = HOLDS_NOTES;
    else if (skip(&rest, shelf_prefixes[HOLDS_REPEATS]))
        shelf->holds = HOLDS_REPEATS;
    shelf->start = read_number(&rest, LATEST_HOUR) * HOUR;
    shelf->era = read_field(&rest, "-");
    return strcmp(generation_shelf_name(shelf).text, name) == 0;
}

struct record_name generation_origin(const struct spool *spool)
{
    struct record_name name;
    uint64_t hash = text_hash(spool->dir.path, strlen(spool->dir.path));
    snprintf(name.text, sizeof name.text, GENERATION_ORIGIN_PREFIX "%016" PRIx64, hash);
    return name;
}

struct record_name generation_record(enum record_kind kind, const char *entry,
                                     const struct stat *archived)
{
    struct record_name name;
    const char *key = entry + 1;
    if (archived) {
        uint64_t time = (uint64_t)clock_from_timespec(archived->st_mtim);
        uint64_t tag = time ^ (uint64_t)archived->st_size;
        int length = snprintf(name.text, sizeof name.text, "%c%" PRIx64 "%s", kind, tag, key);
        if (length < (int)sizeof name.text)
            return name;
    }
    snprintf(name.text, sizeof name.text, "%c%s", kind, key);
    return name;
}

const char *generation_record_key(const char *record)
{
    static const char kinds[] = {RECORD_TRASHED, RECORD_DOOMED, RECORD_SPARE, RECORD_WASTE,
                                 RECORD_NOTE,    RECORD_REPEAT, '\0'};
    bool has_kind = strspn(record, kinds) > 0;
    return has_kind ? strchr(record, '_') : NULL;
}

struct record_name generation_record_entry(const char *record)
{
    struct record_name name;
    snprintf(name.text, sizeof name.text, "p%s", strchr(record, '_'));
    return name;
}

void generations_add(struct generations *list, struct generation generation)
{
    list->items = memory_grow(list->items, list->count, sizeof generation);
    list->items[list->count++] = generation;
}

static int compare_starts(const void *first, const void *second)
{
    struct moment left = generation_start(first);
    struct moment right = generation_start(second);
    if (moment_is_before(left, right))
        return -1;
    return moment_is_before(right, left) ? 1 : 0;
}

void generations_sort(struct generations *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_starts);
}

bool generation_may_be_folder(const struct dir *dir, const char *name)
{
    struct stat status;
    if (!dir_stat(dir, name, &status, OUTCOME_IGNORED))
        return true;
    bool was_just_renamed = status.st_mode == 0;
    return was_just_renamed || S_ISDIR(status.st_mode);
}

struct listing {
    const struct dir *hidden;
    struct generations *list;
};

static bool list_recent(void *context, const char *name, struct outcome *outcome)
{
    const struct listing *listing = context;
    struct generation found;
    (void)outcome;
    if (!generation_parse(name, &found) || found.state == GENERATION_FILED)
        return true;
    if (generation_may_be_folder(listing->hidden, name))
        generations_add(listing->list, found);
    return true;
}

/* These names have no END. A generation ends with its span, or before the next one begins. */
static void infer_ends(struct generations *list)
{
    const struct generation *next = NULL;
    for (size_t i = list->count; i-- > 0;) {
        struct generation *generation = &list->items[i];
        if (generation->state == GENERATION_FREED)
            continue;
        nanos limit = generation->start + GENERATION_SPAN;
        bool is_followed = next && next->era == generation->era && next->start > generation->start;
        if (is_followed && next->start < limit)
            limit = next->start;
        generation->end = limit - MILLISECOND;
        next = generation;
    }
}

bool generations_list_recent(const struct dir *hidden, struct generations *list,
                             struct outcome *outcome)
{
    bool ok = dir_each(hidden, list_recent, &(struct listing){hidden, list}, outcome);
    generations_sort(list);
    infer_ends(list);
    return ok;
}

bool generation_create(struct dir *dir, const struct spool *spool,
                       const struct generation *generation, struct outcome *outcome)
{
    struct record_name name = generation_name(generation);
    return create_directory_like(dir, &spool->hidden, name.text, &spool->status, outcome);
}

/* Whatever else has taken the directory's name is removed. No link is followed. */
static bool make_directory(struct dir *dir, const struct dir *parent, const char *name,
                           struct outcome *outcome)
{
    if (create_directory(dir, parent, name, outcome))
        return true;
    if (!outcome_is_absence(outcome))
        return false;
    if (!tree_remove(parent, name, outcome))
        return false;
    return create_directory(dir, parent, name, outcome);
}

typedef bool dir_opener(struct dir *dir, const struct dir *parent, const char *name,
                        struct outcome *outcome);

/* Opens the directory that holds a generation. For a shelf, `opener` may also create it. */
static bool open_parent(struct dir *parent, const struct dir *hidden,
                        const struct generation *generation, dir_opener *opener,
                        struct outcome *outcome)
{
    if (generation->state != GENERATION_FILED)
        return dir_reopen(parent, hidden, outcome);
    struct dir trash;
    *parent = DIR_CLOSED;
    if (!opener(&trash, hidden, TRASH_DIRECTORY, outcome))
        return false;
    bool ok = opener(parent, &trash, generation_shelf_name(generation).text, outcome);
    dir_close(&trash);
    return ok;
}

bool generation_open(struct dir *dir, const struct dir *hidden, const struct generation *generation,
                     struct outcome *outcome)
{
    struct dir parent;
    *dir = DIR_CLOSED;
    if (!open_parent(&parent, hidden, generation, dir_open, outcome))
        return false;
    bool ok = dir_open(dir, &parent, generation_name(generation).text, outcome);
    dir_close(&parent);
    return ok;
}

/* A shelf's total is removed before each change, so that a kill cannot leave it wrong. */
static bool begin_change(struct dir *parent, const struct dir *hidden,
                         const struct generation *generation, dir_opener *opener,
                         struct outcome *outcome)
{
    if (!open_parent(parent, hidden, generation, opener, outcome))
        return false;
    if (generation->state != GENERATION_FILED)
        return true;
    return tree_remove(parent, SHELF_TOTAL_FILE, outcome);
}

/* It is removed again afterwards, since a consumer may have written it while --redo was at work. */
static void end_change(struct dir *parent, const struct generation *generation)
{
    if (parent->fd >= 0 && generation->state == GENERATION_FILED)
        (void)tree_remove(parent, SHELF_TOTAL_FILE, OUTCOME_IGNORED);
    dir_close(parent);
}

bool generation_rename(const struct dir *hidden, struct generation *generation,
                       struct generation renamed, struct outcome *outcome)
{
    struct record_name name = generation_name(generation);
    struct dir from;
    struct dir to = DIR_CLOSED;
    bool ok = begin_change(&from, hidden, generation, dir_open, outcome);
    if (ok)
        ok = begin_change(&to, hidden, &renamed, make_directory, outcome);
    if (ok && renameat(from.fd, name.text, to.fd, generation_name(&renamed).text) != 0)
        ok = dir_fail(&from, name.text, "rename", outcome);
    end_change(&from, generation);
    end_change(&to, &renamed);
    if (ok)
        *generation = renamed;
    return ok;
}

bool generation_remove(const struct dir *hidden, const struct generation *generation,
                       struct outcome *outcome)
{
    struct dir parent;
    bool ok = begin_change(&parent, hidden, generation, dir_open, outcome);
    if (ok)
        ok = tree_remove(&parent, generation_name(generation).text, outcome);
    end_change(&parent, generation);
    return ok;
}

struct measurement {
    struct dir dir;
    struct usage size;
    bool has_record;
    enum holding holds;
};

static enum holding holding_of(const char *record)
{
    if (*record == RECORD_REPEAT)
        return HOLDS_REPEATS;
    return *record == RECORD_NOTE ? HOLDS_NOTES : HOLDS_ENTRIES;
}

static bool measure_name(void *context, const char *name, struct outcome *outcome)
{
    struct measurement *found = context;
    bool is_record = generation_record_key(name) != NULL;
    bool is_mere_name = is_record && holding_of(name) != HOLDS_ENTRIES;
    (void)outcome;
    tree_add_usage(&found->size, is_mere_name ? NOTE_USAGE : tree_measure(&found->dir, name));
    found->has_record |= is_record;
    if (is_record && holding_of(name) < found->holds)
        found->holds = holding_of(name);
    return true;
}

bool generation_measure(const struct dir *hidden, struct generation *generation,
                        struct outcome *outcome)
{
    struct measurement found = {.holds = HOLDS_REPEATS};
    if (!generation_open(&found.dir, hidden, generation, outcome))
        return false;
    bool ok = dir_each(&found.dir, measure_name, &found, outcome);
    tree_add_usage(&found.size, tree_measure(&found.dir, NULL));
    dir_close(&found.dir);
    generation->holds = found.holds;
    generation->size = found.has_record ? found.size : (struct usage){0};
    return ok;
}

bool generation_file(const struct dir *hidden, struct generation *generation,
                     struct outcome *outcome)
{
    struct generation filed = *generation;
    if (!generation_measure(hidden, &filed, outcome))
        return false;
    if (filed.size.inodes == 0)
        return generation_remove(hidden, generation, outcome);
    filed.state = GENERATION_FILED;
    return generation_rename(hidden, generation, filed, outcome);
}
