#include "config.h"

#include "commit/requeue.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commit/letters.h"
#include "commit/restore.h"
#include "payload/name.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

struct job {
    const struct requeue_request *request;
    struct restore restore; /* its source is the dead-letter directory */
    bool left_some;
};

/* Adds the letter of this name to `matches` or, if it is a bare id, each letter with that id. */
static void find_matches(const struct queue *letters, const char *id, struct queue *matches)
{
    if (queue_contains(letters, id))
        queue_add(matches, id);
    if (strchr(id, '.'))
        return;
    char *stem = memory_format("%s.", id);
    const char *name = queue_after(letters, stem);
    for (; name && text_starts_with(name, stem); name = queue_after(letters, name))
        queue_add(matches, name);
    free(stem);
}

/* An ID on the command line is an id, a name, or a path that ends in either. */
static bool choose_by_id(struct job *job, const char *word, const struct queue *letters,
                         struct queue *chosen, struct outcome *outcome)
{
    struct queue matches = {0};
    char *copy = memory_string(word);
    find_matches(letters, basename(copy), &matches);
    free(copy);
    if (matches.length == 0)
        return outcome_fail(outcome, OUTCOME_USAGE,
                            "%s is not among the dead letters of %s; --dry-run lists them", word,
                            job->request->spool->dir.path);
    bool can_move_one = false;
    for (const char *name = ""; (name = queue_after(&matches, name));) {
        queue_add(chosen, name);
        can_move_one |= name_is_entry(name);
    }
    if (!can_move_one)
        job->left_some = true;
    queue_clear(&matches);
    return true;
}

static bool list_letters(const struct job *job, struct queue *letters, struct outcome *outcome)
{
    const struct dir *source = &job->restore.source.dir;
    if (source->fd < 0)
        return true;
    return letters_list(source, job->request->spool, letters, outcome);
}

static bool choose(struct job *job, struct queue *chosen, struct outcome *outcome)
{
    const struct requeue_request *request = job->request;
    if (request->id_count == 0)
        return list_letters(job, chosen, outcome);
    struct queue letters = {0};
    bool ok = list_letters(job, &letters, outcome);
    for (size_t i = 0; ok && i < request->id_count; i++)
        ok = choose_by_id(job, request->ids[i], &letters, chosen, outcome);
    queue_clear(&letters);
    return ok;
}

static bool print_summary(struct job *job, const char *name, struct outcome *outcome)
{
    struct letter_summary summary = letters_summarize(&job->restore.source.dir, name);
    bool ok = printf("%s\t%s\t%s\n", summary.name, summary.reason, summary.error) >= 0;
    if (!ok)
        outcome_errno(outcome, "cannot write to standard output");
    letters_free_summary(&summary);
    return ok;
}

static void leave_unclaimed(struct job *job, const char *name)
{
    char *from = text_quote(job->restore.source.dir.path);
    char *dir = text_quote(job->request->spool->dir.path);
    char *word = text_quote(name);
    message_warn("%s is left where it is, since nothing shows which stream it came from. If it "
                 "belongs to this stream, run: hm-consume --requeue --dead-letter %s %s %s",
                 name, from, dir, word);
    job->left_some = true;
    free(from);
    free(dir);
    free(word);
}

/* `remaining` is what NAME.from is to say afterwards. While it names a stream, the letter stays. */
static bool move_claimed(struct job *job, const char *name, const char *remaining,
                         struct outcome *outcome)
{
    struct restore *restore = &job->restore;
    bool is_shared = *remaining != '\0';
    enum restored result;
    if (!restore_entry(restore, name, name, is_shared, &result, outcome))
        return false;
    if (result == RESTORED_REFUSED) {
        message_warn("%s stays: %s", name, outcome->reason);
        job->left_some = true;
        return true;
    }
    if (result == RESTORED_MISSING || restore->dry_run)
        return true;
    if (!letters_release(&restore->source.dir, &restore->lock, name, remaining, outcome))
        return false;
    return restore_print(NULL, name, outcome);
}

static bool move_if_ours(struct job *job, const char *name, const struct origins *origins,
                         struct outcome *outcome)
{
    bool was_named = job->request->id_count > 0;
    if (letters_is_foreign(origins))
        return true;
    if (!origins->has_ours && !was_named) {
        leave_unclaimed(job, name);
        return true;
    }
    /* A letter that is ours only because it was named loses the origins that no longer exist. */
    char *remaining =
        memory_format("%s%s", origins->elsewhere, origins->has_ours ? origins->nowhere : "");
    bool ok = move_claimed(job, name, remaining, outcome);
    free(remaining);
    return ok;
}

static bool move_letter(struct job *job, const char *name, struct outcome *outcome)
{
    if (!name_is_entry(name)) {
        message_warn("%s/%s was set aside, or was renamed because another letter has its name. To "
                     "requeue it, give it its old name again",
                     job->restore.source.dir.path, name);
        return true;
    }
    struct origins origins = {0};
    const struct dir *source = &job->restore.source.dir;
    bool ok = restore_lock(&job->restore, outcome);
    if (ok)
        ok = letters_read_origins(source, name, job->request->spool, &origins, outcome);
    if (ok)
        ok = move_if_ours(job, name, &origins, outcome);
    letters_free_origins(&origins);
    restore_unlock(&job->restore);
    return ok;
}

static bool move_all(struct job *job, const struct queue *chosen, struct outcome *outcome)
{
    for (const char *name = ""; (name = queue_after(chosen, name));) {
        if (job->request->dry_run && !print_summary(job, name, outcome))
            return false;
        if (!move_letter(job, name, outcome))
            return false;
    }
    return true;
}

/* A directory that does not exist holds no letters, and leaves the source closed. */
static bool open_source(struct job *job, struct outcome *outcome)
{
    const char *path = job->request->dead_letters;
    if (!path) {
        message_warn("%s has never been consumed with --dead-letter; add --dead-letter DEST to say "
                     "where its dead letters are",
                     job->request->spool->dir.path);
        return true;
    }
    if (!spool_open(&job->restore.source, path, outcome)) {
        if (outcome->error == ENOENT)
            message_warn("%s does not exist", path);
        return outcome->error == ENOENT;
    }
    if (!job->request->dry_run) {
        if (!spool_lock(&job->restore.source, outcome))
            return false;
        spool_clear_debris(&job->restore.source);
    }
    return restore_begin(&job->restore, job->request->spool, outcome);
}

bool requeue(const struct requeue_request *request, bool *left_some, struct outcome *outcome)
{
    struct job job = {.request = request, .restore = RESTORE_CLOSED};
    struct queue chosen = {0};
    job.restore.dry_run = request->dry_run;
    job.restore.syncs_each = true;
    bool ok = open_source(&job, outcome);
    if (ok)
        ok = choose(&job, &chosen, outcome);
    if (ok)
        ok = move_all(&job, &chosen, outcome);
    queue_clear(&chosen);
    spool_close(&job.restore.source);
    *left_some = job.left_some;
    return ok;
}
