#include "config.h"

#include "commit/redo.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "commit/restore.h"
#include "commit/transfer.h"
#include "payload/name.h"
#include "spool/generation.h"
#include "util/memory.h"
#include "util/message.h"

struct item {
    char *record;
    size_t generation; /* an index; a higher one is later */
};

struct redo {
    const struct spool *spool;
    const struct selection *selection; /* NULL in a recovery */
    struct dir hidden;
    struct generations generations;
    struct item *items;
    size_t count;

    /* The generation that is open, and the archive that its notes refer to. */
    size_t current;
    struct restore trash, archive;
    char archive_path[PATH_MAX];

    size_t returned, lost;
    struct outcome losses; /* its reason names them */
};

static const char *key_of(const struct item *item)
{
    return generation_record_key(item->record);
}

/* A consumer renames generations, so one that is not in its place is sought by its start. */
static bool open_generation(struct redo *redo, struct generation *generation, struct dir *dir,
                            struct outcome *outcome)
{
    bool is_found = true;
    while (is_found && !generation_open(dir, &redo->hidden, generation, outcome)) {
        struct generations near = {0};
        bool ok = outcome->error == ENOENT &&
                  generations_list_recent(&redo->hidden, NEVER, &near, outcome) &&
                  generations_list_filed(&redo->hidden, generation->start, generation->start, &near,
                                         outcome);
        is_found = false;
        for (size_t i = 0; i < near.count; i++) {
            if (near.items[i].start == generation->start &&
                near.items[i].state != GENERATION_FREED) {
                *generation = near.items[i];
                is_found = true;
            }
        }
        free(near.items);
        if (!ok)
            return false;
    }
    return true;
}

/* A generation that has been freed meanwhile stays closed. */
static bool choose_generation(struct redo *redo, size_t index, struct outcome *outcome)
{
    struct spool *source = &redo->trash.source;
    if (index == redo->current && source->dir.fd >= 0)
        return true;
    redo->current = index;
    source->volume = redo->spool->volume;
    dir_close(&source->dir);
    return open_generation(redo, &redo->generations.items[index], &source->dir, outcome);
}

static struct record_name entry_of(const char *record)
{
    return generation_record('p', strchr(record, '_') - 1, NULL);
}

static bool add_item(void *context, const char *record, struct outcome *outcome)
{
    struct redo *redo = context;
    (void)outcome;
    if (!generation_record_key(record) || *record == RECORD_WASTE ||
        (redo->selection &&
         (*record == RECORD_SPARE || !selection_takes_id(redo->selection, entry_of(record).text))))
        return true;
    redo->items = memory_grow(redo->items, redo->count, sizeof *redo->items);
    redo->items[redo->count++] = (struct item){memory_string(record), redo->current};
    return true;
}

/* By name, and the latest first. A note comes before its spare, which a power cut may have torn. */
static int compare_items(const void *first, const void *second)
{
    const struct item *left = first;
    const struct item *right = second;
    int order = strcmp(key_of(left), key_of(right));
    if (order == 0)
        order = (left->generation < right->generation) - (left->generation > right->generation);
    return order ? order : strcmp(left->record, right->record);
}

/* Keeps only the generations that are wanted, and lists their records. */
static bool gather(struct redo *redo, nanos since, struct outcome *outcome)
{
    struct generations *list = &redo->generations;
    const struct dir *dir = &redo->trash.source.dir;
    size_t listed = list->count;
    list->count = 0;
    for (size_t i = 0; i < listed; i++) {
        struct generation generation = list->items[i];
        if (redo->selection ? generation.end < since || generation.state == GENERATION_FREED
                            : !generation_is_unsafe(&generation))
            continue;
        list->items[list->count++] = generation;
        if (!choose_generation(redo, list->count - 1, outcome) ||
            (dir->fd >= 0 && !dir_each(dir, add_item, redo, outcome)))
            return false;
    }
    if (redo->count > 1)
        qsort(redo->items, redo->count, sizeof *redo->items, compare_items);
    return true;
}

/* An archive that has gone stays closed. */
static bool choose_archive(struct redo *redo, struct outcome *outcome)
{
    char path[PATH_MAX];
    if (dir_read_file(&redo->trash.source.dir, GENERATION_ARCHIVE_FILE, path, sizeof path) == 0 ||
        *path != '/') {
        if (!spool_read_path(redo->spool, LAST_ARCHIVE_FILE, path, outcome))
            return false;
    }
    if (strcmp(path, redo->archive_path) == 0)
        return true;
    stpcpy(redo->archive_path, path);
    return restore_end(&redo->archive, redo->spool, outcome) &&
           (spool_open(&redo->archive.source, redo->archive_path, outcome)
                ? restore_begin(&redo->archive, redo->spool, outcome)
                : outcome->error == ENOENT || outcome->error == ENOTDIR);
}

/*
 * Where the archive has had several entries of that name, the note tells which is ours. A power cut
 * can change a file's size, so a recovery falls back on the plain name.
 */
static bool find_archived(const struct redo *redo, const char *note, const char *name,
                          struct placed_name *found, struct outcome *outcome)
{
    struct stat status;
    unsigned backup = 0;
    for (; backup == 0 || status.st_mode != 0 || backup == 1; backup++) {
        *found = transfer_name(name, backup);
        if (!dir_stat(&redo->archive.source.dir, found->text, &status, outcome) &&
            outcome->error != ENAMETOOLONG)
            return false;
        if (status.st_mode && strcmp(generation_record(RECORD_NOTE, name, &status).text, note) == 0)
            return true;
    }
    bool had_several = backup > 2;
    *found = transfer_name(had_several && redo->selection ? "" : name, 0);
    return true;
}

static bool return_archived(struct redo *redo, const char *note, const char *name,
                            enum restored *result, struct outcome *outcome)
{
    struct placed_name found;
    if (!choose_archive(redo, outcome))
        return false;
    if (redo->archive.source.dir.fd < 0)
        return true;
    bool ok =
        restore_lock(&redo->archive, outcome) && find_archived(redo, note, name, &found, outcome) &&
        (!*found.text || restore_entry(&redo->archive, found.text, name, false, result, outcome));
    restore_unlock(&redo->archive);
    return ok;
}

static bool return_item(struct redo *redo, const struct item *item, const char *name,
                        enum restored *result, struct outcome *outcome)
{
    *result = RESTORED_MISSING;
    if (!choose_generation(redo, item->generation, outcome))
        return false;
    if (redo->trash.source.dir.fd < 0 || (redo->selection && *item->record == RECORD_DOOMED))
        return true;
    if (*item->record == RECORD_NOTE)
        return return_archived(redo, item->record, name, result, outcome);
    return (redo->trash.home.path || restore_begin(&redo->trash, redo->spool, outcome)) &&
           restore_entry(&redo->trash, item->record, name, false, result, outcome);
}

/*
 * Returns the entry that these records share. --redo takes only the latest. A recovery goes through
 * them all, so that no copy stays in the archive, and no other version is lost in silence.
 */
static bool return_entry(struct redo *redo, const struct item *items, size_t count,
                         struct outcome *outcome)
{
    struct record_name name = entry_of(items->record);
    bool has_moved = false;
    bool is_waiting = false;
    bool is_refused = false;
    for (const struct item *item = items; item < items + count; item++) {
        enum restored result;
        if (redo->selection && (has_moved || item->generation != items->generation))
            break;
        if (!return_item(redo, item, name.text, &result, outcome))
            return false;
        has_moved |= result == RESTORED_MOVED;
        is_waiting |= result == RESTORED_WAITING;
        is_refused |= result == RESTORED_REFUSED && *item->record != RECORD_SPARE;
    }
    bool is_back = has_moved || is_waiting || spool_has_name(redo->spool, name.text);
    redo->returned += is_back;
    if (is_refused || !is_back)
        outcome_append(&redo->losses, "%s%s (%s)", redo->lost++ ? ", " : "", name.text,
                       is_refused ? "DIR holds another entry of this name" : "it has gone");
    struct short_text time = clock_format(redo->generations.items[items->generation].start);
    return !has_moved || !redo->selection ||
           restore_print(redo->trash.dry_run ? time.text : NULL, name.text, outcome);
}

static bool return_all(struct redo *redo, struct outcome *outcome)
{
    for (size_t first = 0, end = 0; first < redo->count; first = end) {
        while (end < redo->count &&
               strcmp(key_of(&redo->items[first]), key_of(&redo->items[end])) == 0)
            end++;
        if (!return_entry(redo, &redo->items[first], end - first, outcome))
            return false;
    }
    return restore_end(&redo->archive, redo->spool, outcome) &&
           (!redo->trash.home.path || redo->trash.dry_run || dir_sync(&redo->spool->dir, outcome));
}

static bool begin(struct redo *redo, const struct spool *spool, bool dry_run,
                  struct outcome *outcome)
{
    *redo = (struct redo){.spool = spool, .trash = RESTORE_CLOSED, .archive = RESTORE_CLOSED};
    redo->trash.dry_run = redo->archive.dry_run = dry_run;
    if (!dir_open(&redo->hidden, &spool->dir, HIDDEN_DIRECTORY, outcome))
        return outcome->error == ENOENT;
    return generations_list_recent(&redo->hidden, clock_wall(), &redo->generations, outcome);
}

static void end(struct redo *redo)
{
    for (size_t i = 0; i < redo->count; i++)
        free(redo->items[i].record);
    free(redo->items);
    free(redo->generations.items);
    spool_close(&redo->trash.source);
    spool_close(&redo->archive.source);
    dir_close(&redo->hidden);
}

/* A size that stays too large only has something freed a little early. */
static void correct_sizes(struct redo *redo)
{
    for (size_t i = 0; redo->trash.home.path && i < redo->generations.count; i++) {
        if (redo->generations.items[i].state == GENERATION_FILED)
            (void)generation_file(&redo->hidden, &redo->generations.items[i], OUTCOME_IGNORED);
    }
}

bool redo(const struct spool *spool, nanos since, const struct selection *selection, bool dry_run,
          bool *left_some, struct outcome *outcome)
{
    struct redo redo;
    nanos freed = 0;
    since = generation_time(since);
    bool ok = begin(&redo, spool, dry_run, outcome);
    redo.selection = selection;
    /* Generations move only into the trash, so in this order we miss none. */
    ok = ok && (redo.hidden.fd < 0 || (generations_list_filed(&redo.hidden, since - GENERATION_SPAN,
                                                              NEVER, &redo.generations, outcome) &&
                                       gather(&redo, since, outcome) &&
                                       generations_last_freed(&redo.hidden, &freed, outcome) &&
                                       return_all(&redo, outcome)));
    if (!dry_run)
        correct_sizes(&redo);
    bool has_freed = freed > 0 && since <= freed;
    if (ok && (has_freed || redo.lost))
        message_warn("not all can be redone: %s%s%s%s",
                     has_freed ? "the trash no longer has what was handled up to " : "",
                     has_freed ? clock_format(freed).text : "", has_freed && redo.lost ? "; " : "",
                     redo.losses.reason);
    *left_some = has_freed || redo.lost;
    end(&redo);
    return ok;
}

/* The state is not synced as a rule, so the cut may have taken the ids that were started. */
static bool mark_as_seen(const struct redo *redo, struct state *state, struct outcome *outcome)
{
    for (size_t i = 0; i < redo->count; i++)
        history_note_id(&state->history, entry_of(redo->items[i].record).text);
    return redo->count == 0 || (state_save_history(state, outcome) && state_sync(state, outcome));
}

bool redo_recover(struct state *state, bool *left_some, struct outcome *outcome)
{
    struct redo redo;
    bool ok = begin(&redo, state->spool, false, outcome) && gather(&redo, 0, outcome) &&
              mark_as_seen(&redo, state, outcome) && return_all(&redo, outcome);
    if (ok && redo.count > 0)
        message_warn("a power cut or a failed flush may have lost recent work, so %zu %s back in %s"
                     "%s%s",
                     redo.returned, redo.returned == 1 ? "entry is" : "entries are",
                     state->spool->dir.path, redo.lost ? "; these cannot come back: " : "",
                     redo.losses.reason);
    for (size_t i = 0; ok && i < redo.generations.count; i++) {
        struct generation flushed = redo.generations.items[i];
        flushed.state = GENERATION_FLUSHED;
        ok = generation_rename(&redo.hidden, &redo.generations.items[i], flushed, outcome);
    }
    *left_some |= redo.lost > 0;
    end(&redo);
    return ok;
}
