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

/* An ID is an id, a name, or a path that ends in either. */
static bool choose_by_id(struct job *job, const char *word, const struct queue *letters,
                         struct queue *chosen, struct outcome *outcome)
{
    char *copy = memory_string(word);
    const char *id = basename(copy);
    char *stem = memory_format("%s.", id);
    bool found = queue_contains(letters, id);
    bool can_move = found && name_is_entry(id);
    if (found)
        queue_add(chosen, id);
    for (const char *name = stem;
         !strchr(id, '.') && (name = queue_after(letters, name)) && text_starts_with(name, stem);) {
        queue_add(chosen, name);
        found = true;
        can_move |= name_is_entry(name);
    }
    job->left_some |= !can_move;
    free(stem);
    free(copy);
    return found || outcome_fail(outcome, OUTCOME_USAGE,
                                 "%s is not among the dead letters of %s; --dry-run lists them",
                                 word, job->request->spool->dir.path);
}

static bool choose(struct job *job, struct queue *chosen, struct outcome *outcome)
{
    const struct requeue_request *request = job->request;
    struct queue letters = {0};
    bool ok = job->restore.source.dir.fd < 0 ||
              letters_list(&job->restore.source.dir, request->spool,
                           request->id_count ? &letters : chosen, outcome);
    for (size_t i = 0; ok && i < request->id_count; i++)
        ok = choose_by_id(job, request->ids[i], &letters, chosen, outcome);
    queue_clear(&letters);
    return ok;
}

static bool print_summary(struct job *job, const char *name, struct outcome *outcome)
{
    struct letter_summary summary = letters_summarize(&job->restore.source.dir, name);
    bool ok = printf("%s\t%s\t%s\n", summary.name, summary.reason, summary.error) >= 0 ||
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

static bool move_claimed(struct job *job, const char *name, const struct origins *origins,
                         struct outcome *outcome)
{
    struct restore *restore = &job->restore;
    /* Requeueing by id also drops origins that no longer exist. */
    char *remaining =
        memory_format("%s%s", origins->elsewhere, origins->has_ours ? origins->nowhere : "");
    enum restored result;
    bool ok = restore_entry(restore, name, name, *remaining != '\0', &result, outcome);
    if (ok && result == RESTORED_REFUSED) {
        message_warn("%s stays: %s", name, outcome->reason);
        job->left_some = true;
    } else if (ok && result != RESTORED_MISSING && !restore->dry_run) {
        ok = letters_release(&restore->source.dir, &restore->lock, name, remaining, outcome) &&
             restore_print(NULL, name, outcome);
    }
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
    bool ok = restore_lock(&job->restore, outcome) &&
              letters_read_origins(&job->restore.source.dir, name, job->request->spool, &origins,
                                   outcome);
    if (ok && !letters_is_foreign(&origins)) {
        if (origins.has_ours || job->request->id_count > 0)
            ok = move_claimed(job, name, &origins, outcome);
        else
            leave_unclaimed(job, name);
    }
    letters_free_origins(&origins);
    restore_unlock(&job->restore);
    return ok;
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
    bool ok = open_source(&job, outcome) && choose(&job, &chosen, outcome);
    for (const char *name = ""; ok && (name = queue_after(&chosen, name));)
        ok = (!request->dry_run || print_summary(&job, name, outcome)) &&
             move_letter(&job, name, outcome);
    queue_clear(&chosen);
    spool_close(&job.restore.source);
    *left_some = job.left_some;
    return ok;
}
