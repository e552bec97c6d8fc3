#include "config.h"

#include "commit/redo.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "commit/recall.h"
#include "payload/name.h"
#include "spool/marks.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

struct job {
    const struct redo_request *request;
    nanos since;
    struct queue asked;     /* the ids and names on the command line */
    struct queue unmatched; /* those of them for which no record has been found */
    struct records records;
    struct recall recall;

    size_t moved, waiting, foreign;
};

static bool read_ids(struct job *job, struct outcome *outcome)
{
    for (size_t i = 0; i < job->request->id_count; i++) {
        const char *word = job->request->ids[i];
        char *copy = memory_string(word);
        const char *id = queue_add(&job->asked, basename(copy));
        free(copy);
        queue_add(&job->unmatched, id);
        if (!name_is_entry(id))
            return outcome_fail(outcome, OUTCOME_USAGE,
                                "--redo runs no handler, and takes only ids after DIR. \"%s\" is "
                                "not an id; an id starts with " ENTRY_PREFIX,
                                word);
    }
    return true;
}

static bool check_is_one_stream(const struct spool *spool, struct outcome *outcome)
{
    struct queue streams = {0};
    spool_find_streams(&spool->dir, &streams);
    const char *first = queue_first(&streams);
    if (first)
        outcome_fail(outcome, OUTCOME_USAGE,
                     "%s is a directory of streams. --redo takes one stream, such as %s/%s",
                     spool->dir.path, spool->dir.path, first);
    bool is_one_stream = first == NULL;
    queue_clear(&streams);
    return is_one_stream;
}

static bool check_archive_exists(const char *path, struct outcome *outcome)
{
    struct dir dir;
    if (!dir_open_path(&dir, path, outcome))
        return false;
    dir_close(&dir);
    return true;
}

static bool is_asked_for(const void *context, const char *entry)
{
    const struct job *job = context;
    char id[NAME_SIZE];
    if (!selection_takes_id(job->request->selection, entry))
        return false;
    if (job->asked.length == 0)
        return true;
    name_id(entry, id);
    return queue_contains(&job->asked, entry) || queue_contains(&job->asked, id);
}

static void note_match(struct job *job, const char *entry)
{
    char id[NAME_SIZE];
    name_id(entry, id);
    queue_remove(&job->unmatched, entry);
    queue_remove(&job->unmatched, id);
}

static bool print_entry(const struct job *job, const struct item *item, const char *entry,
                        struct outcome *outcome)
{
    if (!job->request->dry_run)
        return restore_print(NULL, entry, outcome);
    nanos handled = job->records.generations.items[item->generation].start;
    return restore_print(clock_format(handled).text, entry, outcome);
}

static void count_result(struct job *job, const char *entry, enum recalled result)
{
    switch (result) {
    case RECALLED_MOVED:
        job->moved++;
        break;
    case RECALLED_WAITING:
        job->waiting++;
        break;
    case RECALLED_FOREIGN:
        job->foreign++;
        break;
    case RECALLED_REFUSED:
        recall_note_loss(&job->recall, entry, LOSS_NAME_IS_TAKEN);
        break;
    case RECALLED_MISSING:
        if (spool_has_name(job->request->spool, entry))
            job->waiting++;
        else
            recall_note_loss(&job->recall, entry, "it is no longer in its archive");
        break;
    case RECALLED_TAKEN:
        /* If it was freed, the mark of its generation tells of that at the end. */
        break;
    }
}

/* Tries the items of the latest generation in turn, until one of them brings the entry back. */
static bool recall_latest(struct job *job, const struct item *items, size_t count,
                          enum recalled *result, struct outcome *outcome)
{
    *result = RECALLED_TAKEN;
    for (size_t i = 0; i < count && items[i].generation == items->generation; i++) {
        enum recalled attempt;
        if (!recall_item(&job->recall, &items[i], &attempt, outcome))
            return false;
        bool is_better = attempt < *result;
        if (is_better)
            *result = attempt;
        if (attempt == RECALLED_MOVED)
            break;
    }
    return true;
}

/* `items` are all the records of one entry. */
static bool redo_entry(struct job *job, const struct item *items, size_t count,
                       struct outcome *outcome)
{
    struct record_name entry = generation_record_entry(items->record);
    enum recalled result;
    if (items->is_outdated)
        return true;
    note_match(job, entry.text);
    if (*items->record == RECORD_DOOMED) {
        recall_note_loss(&job->recall, entry.text, "it was handled under --no-trash");
        return true;
    }
    /* A trash of version 1 has no repeats, and the latest record is about to go. */
    bool has_earlier = items[count - 1].generation != items->generation;
    if (has_earlier && !recall_outdate_earlier(&job->recall, items, outcome))
        return false;
    if (!recall_latest(job, items, count, &result, outcome))
        return false;
    count_result(job, entry.text, result);
    if (result != RECALLED_MOVED)
        return true;
    return print_entry(job, items, entry.text, outcome);
}

static bool redo_all(struct job *job, struct outcome *outcome)
{
    const struct records *records = &job->records;
    for (size_t first = 0; first < records->count;) {
        size_t count = records_count_alike(records, first);
        if (!redo_entry(job, &records->items[first], count, outcome))
            return false;
        first += count;
    }
    return recall_finish(&job->recall, outcome);
}

/* A size that stays too large only has something freed a little early, so failures are ignored. */
static void correct_sizes(struct records *records)
{
    bool *had_item = memory_zeroed(records->generations.count + 1, sizeof *had_item);
    for (size_t i = 0; i < records->count; i++)
        had_item[records->items[i].generation] = true;
    for (size_t i = 0; i < records->generations.count; i++) {
        struct generation *generation = &records->generations.items[i];
        if (had_item[i] && generation->state == GENERATION_FILED)
            (void)generation_file(&records->hidden, generation, OUTCOME_IGNORED);
    }
    free(had_item);
}

static void tell_of_foreign(const struct job *job)
{
    char *dir = text_quote(job->request->spool->dir.path);
    message_warn("%zu %s archived while this stream lay at another path. That archive may belong "
                 "to another copy of the stream, so it is left alone. To take the entries from "
                 "the archive DEST, run: hm-consume --redo %s --archive DEST %s",
                 job->foreign, job->foreign == 1 ? "entry was" : "entries were",
                 clock_format(job->since).text, dir);
    free(dir);
}

static void tell_of_nothing(const struct job *job)
{
    const struct dir *hidden = &job->records.hidden;
    nanos reach = hidden->fd >= 0 ? shelves_summarize(hidden).since : 0;
    const char *verb = job->request->dry_run ? "would come" : "came";
    const char *aside = job->waiting > 0 ? ", apart from what is in DIR already" : "";
    if (reach == 0)
        message_warn("nothing %s back%s; the trash is empty", verb, aside);
    else
        message_warn("nothing %s back%s; the trash reaches back to %s", verb, aside,
                     clock_format(reach).text);
}

/* Returns true if anything that was asked for has not come back. */
static bool report(struct job *job, nanos freed_until)
{
    bool has_freed = freed_until > 0 && (job->asked.length == 0 || job->unmatched.length > 0);
    for (const char *id = ""; (id = queue_after(&job->unmatched, id));)
        recall_note_loss(&job->recall, id,
                         has_freed ? "not in the trash"
                                   : "not handled since then, or already redone");
    if (has_freed)
        message_warn("some entries cannot be redone: the trash no longer has everything that was "
                     "handled up to %s",
                     clock_format(freed_until).text);
    if (job->recall.lost > 0)
        message_warn("%zu cannot be redone: %s", job->recall.lost, job->recall.losses.reason);
    if (job->foreign > 0)
        tell_of_foreign(job);
    if (job->moved == 0)
        tell_of_nothing(job);
    return has_freed || job->recall.lost > 0 || job->foreign > 0;
}

static bool run_job(struct job *job, bool *left_some, struct outcome *outcome)
{
    const struct redo_request *request = job->request;
    nanos freed_until;
    if (!read_ids(job, outcome))
        return false;
    if (!check_is_one_stream(request->spool, outcome))
        return false;
    if (request->archive && !check_archive_exists(request->archive, outcome))
        return false;
    if (!records_find_since(&job->records, job->since, is_asked_for, job, outcome))
        return false;
    bool has_ended = redo_all(job, outcome);
    if (!request->dry_run)
        correct_sizes(&job->records);
    /* The marks are read last, since a consumer may have freed something while we worked. */
    if (!has_ended || !marks_find_since(&job->records.hidden, job->since, &freed_until, outcome))
        return false;
    *left_some = report(job, freed_until);
    return true;
}

bool redo(const struct redo_request *request, bool *left_some, struct outcome *outcome)
{
    struct job job = {.request = request, .since = generation_time(request->since)};
    struct recall_setup setup = {.dry_run = request->dry_run, .archive = request->archive};
    bool ok = records_open(&job.records, request->spool, outcome);
    recall_init(&job.recall, &job.records, setup);
    if (ok)
        ok = run_job(&job, left_some, outcome);
    recall_free(&job.recall);
    records_close(&job.records);
    queue_clear(&job.asked);
    queue_clear(&job.unmatched);
    return ok;
}
