#include "config.h"

#include "commit/recall.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "commit/transfer.h"
#include "spool/handled.h"
#include "util/text.h"

void recall_init(struct recall *recall, struct records *records, struct recall_setup setup)
{
    *recall = (struct recall){
        .records = records, .setup = setup, .trash = RESTORE_CLOSED, .archive = RESTORE_CLOSED};
    recall->trash.dry_run = setup.dry_run;
    recall->trash.source.volume = records->spool->volume;
    recall->archive.dry_run = setup.dry_run;
    if (!setup.is_recovery)
        (void)spool_read_path(records->spool, LAST_ARCHIVE_FILE, recall->last_archive,
                              OUTCOME_IGNORED);
}

void recall_free(struct recall *recall)
{
    spool_close(&recall->trash.source);
    spool_close(&recall->archive.source);
}

static const struct dir *generation_dir(const struct recall *recall)
{
    return &recall->trash.source.dir;
}

/* A generation that has been freed meanwhile stays closed. */
static bool choose_generation(struct recall *recall, size_t index, struct outcome *outcome)
{
    struct dir *dir = &recall->trash.source.dir;
    if (index == recall->current && dir->fd >= 0)
        return true;
    recall->current = index;
    dir_close(dir);
    return records_open_generation(recall->records, index, dir, outcome);
}

static enum recalled as_recalled(enum restored restored)
{
    switch (restored) {
    case RESTORED_MOVED:
        return RECALLED_MOVED;
    case RESTORED_WAITING:
        return RECALLED_WAITING;
    case RESTORED_REFUSED:
        return RECALLED_REFUSED;
    case RESTORED_MISSING:
        return RECALLED_MISSING;
    }
    BUG("unknown result");
}

/*
 * The stream's archive may hold the same payload from an earlier delivery. Then --skip-archived
 * must be told not to pass over the entry. `source` is the archive that it comes from, or "".
 */
static bool prevent_skip(const struct recall *recall, const char *record, const char *source,
                         struct outcome *outcome)
{
    struct record_name name = generation_record_entry(record);
    struct dest archive = {.path = recall->last_archive};
    bool is_another_place = *archive.path == '/' && strcmp(archive.path, source) != 0;
    if (recall->setup.dry_run || !is_another_place || !dest_has_name(&archive, name.text))
        return true;
    if (handled_demand(&recall->records->hidden, name.text, outcome))
        return true;
    return outcome_lacks_space(outcome);
}

static bool recall_from_trash(struct recall *recall, const char *record, enum recalled *result,
                              struct outcome *outcome)
{
    struct record_name name = generation_record_entry(record);
    enum restored restored;
    if (!recall->has_used_trash && !restore_begin(&recall->trash, recall->records->spool, outcome))
        return false;
    recall->has_used_trash = true;
    if (!prevent_skip(recall, record, "", outcome))
        return false;
    if (!restore_entry(&recall->trash, record, name.text, false, &restored, outcome))
        return false;
    *result = restored == RESTORED_MISSING ? RECALLED_TAKEN : as_recalled(restored);
    return true;
}

static bool sync_archive(struct recall *recall, struct outcome *outcome)
{
    if (!recall->has_used_archive || recall->setup.dry_run)
        return true;
    recall->has_used_archive = false;
    if (!dir_sync(&recall->records->spool->dir, outcome))
        return false;
    return dir_sync(&recall->archive.source.dir, outcome);
}

/* An archive that has gone stays closed. */
static bool open_archive(struct recall *recall, const char *path, struct outcome *outcome)
{
    if (strcmp(path, recall->archive_path) == 0)
        return true;
    if (!sync_archive(recall, outcome))
        return false;
    spool_close(&recall->archive.source);
    text_copy(recall->archive_path, sizeof recall->archive_path, path);
    if (!spool_open(&recall->archive.source, recall->archive_path, outcome))
        return outcome->error == ENOENT || outcome->error == ENOTDIR;
    return restore_begin(&recall->archive, recall->records->spool, outcome);
}

/* A power cut can empty the generation's own file, and then the latest archive stands in. */
static bool read_archive_path(const struct recall *recall, char path[PATH_MAX],
                              struct outcome *outcome)
{
    (void)dir_read_file(generation_dir(recall), GENERATION_ARCHIVE_FILE, path, PATH_MAX);
    if (*path == '/')
        return true;
    return spool_read_path(recall->records->spool, LAST_ARCHIVE_FILE, path, outcome);
}

static bool has_archive(const struct recall *recall)
{
    return recall->archive.source.dir.fd >= 0;
}

static bool choose_archive(struct recall *recall, struct outcome *outcome)
{
    const char *given = recall->setup.archive;
    char noted[PATH_MAX];
    if (given && !recall->setup.is_recovery)
        return open_archive(recall, given, outcome);
    if (!read_archive_path(recall, noted, outcome))
        return false;
    if (!open_archive(recall, noted, outcome))
        return false;
    if (given && !has_archive(recall))
        return open_archive(recall, given, outcome);
    return true;
}

/* A name that is too long to have a number after it counts as absent. */
static bool examine_archived(const struct recall *recall, const char *name, struct stat *status,
                             struct outcome *outcome)
{
    if (dir_stat(&recall->archive.source.dir, name, status, outcome))
        return true;
    return outcome->error == ENAMETOOLONG;
}

/*
 * Finds what the archive calls the noted entry, or sets "" if we cannot tell. The archive may have
 * NAME, NAME.~1~ and so on, and then the time and size in the note tell which is ours.
 */
static bool find_archived(const struct recall *recall, const char *note, struct placed_name *found,
                          struct outcome *outcome)
{
    struct record_name name = generation_record_entry(note);
    bool has_backups = false;
    for (unsigned backup = 0;; backup++) {
        struct stat status;
        *found = transfer_name(name.text, backup);
        if (!examine_archived(recall, found->text, &status, outcome))
            return false;
        bool exists = status.st_mode != 0;
        if (exists && strcmp(generation_record(RECORD_NOTE, name.text, &status).text, note) == 0)
            return true;
        if (backup > 0 && !exists)
            break;
        has_backups = backup > 0;
    }
    /* A power cut can change a file's size, so a recovery falls back on the plain name. */
    bool takes_plain_name = !has_backups || recall->setup.is_recovery;
    *found = transfer_name(takes_plain_name ? name.text : "", 0);
    return true;
}

static bool take_archived(struct recall *recall, const char *note, bool keep, enum recalled *result,
                          struct outcome *outcome)
{
    struct record_name name = generation_record_entry(note);
    struct placed_name found;
    enum restored restored;
    if (!find_archived(recall, note, &found, outcome))
        return false;
    if (!*found.text)
        return true;
    if (!prevent_skip(recall, note, recall->archive_path, outcome))
        return false;
    recall->has_used_archive = true;
    if (!restore_entry(&recall->archive, found.text, name.text, keep, &restored, outcome))
        return false;
    *result = as_recalled(restored);
    return true;
}

/* The archive keeps its entry, so --skip-archived must be told not to pass over the copy. */
static bool copy_archived(struct recall *recall, const char *note, enum recalled *result,
                          struct outcome *outcome)
{
    if (!handled_demand(&recall->records->hidden, generation_record_entry(note).text, outcome))
        return false;
    return take_archived(recall, note, true, result, outcome);
}

static bool has_record(const struct recall *recall, const char *record, bool *exists,
                       struct outcome *outcome)
{
    struct stat status;
    bool ok = dir_stat(generation_dir(recall), record, &status, outcome);
    *exists = status.st_mode != 0;
    return ok;
}

/* A note that has served becomes a repeat, which goes on to outdate the earlier records. */
static bool spend_note(const struct recall *recall, const char *note, struct outcome *outcome)
{
    const struct dir *dir = generation_dir(recall);
    struct record_name repeat =
        generation_record(RECORD_REPEAT, generation_record_entry(note).text, NULL);
    if (dir_move(dir, note, dir, repeat.text, outcome))
        return true;
    if (outcome->error == EEXIST)
        return tree_remove(dir, note, outcome);
    return outcome->error == ENOENT;
}

/* The caller holds the archive's lock, so no other --redo is between a move and its note. */
static bool move_archived(struct recall *recall, const char *note, enum recalled *result,
                          struct outcome *outcome)
{
    bool is_still_noted;
    if (!has_record(recall, note, &is_still_noted, outcome))
        return false;
    if (!is_still_noted) {
        *result = RECALLED_TAKEN;
        return true;
    }
    if (!take_archived(recall, note, false, result, outcome))
        return false;
    bool is_back = *result == RECALLED_MOVED || *result == RECALLED_WAITING;
    if (!is_back || recall->setup.dry_run || recall->setup.is_recovery)
        return true;
    return spend_note(recall, note, outcome);
}

static bool recall_from_archive(struct recall *recall, const struct item *item,
                                enum recalled *result, struct outcome *outcome)
{
    bool is_foreign = recall->records->contents[item->generation].is_foreign;
    if (is_foreign && !recall->setup.is_recovery && !recall->setup.archive) {
        *result = RECALLED_FOREIGN;
        return true;
    }
    *result = RECALLED_MISSING;
    if (!choose_archive(recall, outcome))
        return false;
    if (!has_archive(recall))
        return true;
    if (is_foreign && recall->setup.is_recovery)
        return copy_archived(recall, item->record, result, outcome);

    bool ok = restore_lock(&recall->archive, outcome);
    if (ok)
        ok = move_archived(recall, item->record, result, outcome);
    restore_unlock(&recall->archive);
    return ok;
}

bool recall_item(struct recall *recall, const struct item *item, enum recalled *result,
                 struct outcome *outcome)
{
    *result = RECALLED_TAKEN;
    if (!choose_generation(recall, item->generation, outcome))
        return false;
    if (generation_dir(recall)->fd < 0)
        return true;
    if (*item->record == RECORD_NOTE)
        return recall_from_archive(recall, item, result, outcome);
    return recall_from_trash(recall, item->record, result, outcome);
}

bool recall_outdate_earlier(struct recall *recall, const struct item *item, struct outcome *outcome)
{
    struct record_name repeat =
        generation_record(RECORD_REPEAT, generation_record_entry(item->record).text, NULL);
    bool exists;
    if (!choose_generation(recall, item->generation, outcome))
        return false;
    if (recall->setup.dry_run || generation_dir(recall)->fd < 0)
        return true;
    if (!has_record(recall, repeat.text, &exists, outcome))
        return false;
    if (exists ||
        create_file_with(generation_dir(recall), repeat.text, create_contents(""), outcome))
        return true;
    /* The entry itself needs no room to come back, and its generation may just have gone. */
    return outcome_lacks_space(outcome) || outcome->error == ENOENT;
}

void recall_note_loss(struct recall *recall, const char *entry, const char *why)
{
    outcome_append(&recall->losses, "%s%s (%s)", recall->lost > 0 ? ", " : "", entry, why);
    recall->lost++;
}

bool recall_finish(struct recall *recall, struct outcome *outcome)
{
    if (!sync_archive(recall, outcome))
        return false;
    if (!recall->has_used_trash || recall->setup.dry_run)
        return true;
    /* A rename within one filesystem is durable on both sides once it is on one. */
    return dir_sync(&recall->records->spool->dir, outcome);
}
