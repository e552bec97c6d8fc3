#include "config.h"

#include "commit/requeue.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commit/commit.h"
#include "payload/name.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

struct job {
    const struct requeue_request *request;
    struct spool source; /* the dead-letter directory */
    struct dest home;    /* DIR */
    struct lock_wait lock_wait;
    bool left_some;
};

/* An ID is an id, a name, or a path that ends in either. */
static bool choose_by_id(const struct job *job, const char *word, const struct queue *letters,
                         struct queue *chosen, struct outcome *outcome)
{
    char *copy = memory_string(word);
    const char *id = basename(copy);
    char *stem = memory_format("%s.", id);
    bool found = queue_contains(letters, id);
    if (found)
        queue_add(chosen, id);
    for (const char *name = stem;
         !strchr(id, '.') && (name = queue_after(letters, name)) && text_starts_with(name, stem);) {
        queue_add(chosen, name);
        found = true;
    }
    free(stem);
    free(copy);
    return found || outcome_fail(outcome, OUTCOME_USAGE,
                                 "%s is not among the dead letters of %s; --dry-run lists them",
                                 word, job->request->spool->dir.path);
}

static bool choose(const struct job *job, struct queue *chosen, struct outcome *outcome)
{
    const struct requeue_request *request = job->request;
    struct queue letters = {0};
    bool ok =
        job->source.dir.fd < 0 || letters_list(&job->source.dir, request->spool,
                                               request->id_count ? &letters : chosen, outcome);
    for (size_t i = 0; ok && i < request->id_count; i++)
        ok = choose_by_id(job, request->ids[i], &letters, chosen, outcome);
    queue_clear(&letters);
    return ok;
}

static bool print_summary(struct job *job, const char *name, struct outcome *outcome)
{
    struct letter_summary summary = letters_summarize(&job->source.dir, name);
    bool ok = printf("%s\t%s\t%s\n", summary.name, summary.reason, summary.error) >= 0 ||
              outcome_errno(outcome, "cannot write to standard output");
    letters_free_summary(&summary);
    return ok;
}

static bool print_name(const char *name, struct outcome *outcome)
{
    char *shown = text_escaped(name);
    bool ok = (puts(shown) >= 0 && fflush(stdout) == 0) ||
              outcome_errno(outcome, "cannot write to standard output");
    free(shown);
    return ok;
}

static void leave_unclaimed(struct job *job, const char *name)
{
    char *from = text_quote(job->source.dir.path);
    char *dir = text_quote(job->request->spool->dir.path);
    char *word = text_quote(name);
    message_warn(
        "%s stays, since nothing shows which stream it came from. If it is this one's, name it: "
        "hm-consume --requeue --dead-letter %s %s %s",
        name, from, dir, word);
    job->left_some = true;
    free(from);
    free(dir);
    free(word);
}

/* Sets *is_home unless the letter has stayed, or someone else has removed it. */
static bool commit_letter(struct job *job, const char *name, bool is_shared, bool *is_home,
                          struct outcome *outcome)
{
    struct departure item = {.payload = payload_open(&job->source.dir, name, outcome)};
    struct commit commit = {.route = {.source = &job->source},
                            .dest = &job->home,
                            .lock_wait = &job->lock_wait,
                            .sync = true,
                            .keep = is_shared,
                            .items = &item,
                            .count = 1};
    /* A damaged letter goes back like any other. */
    if (outcome->kind != OUTCOME_SYSTEM && outcome->kind != OUTCOME_GONE &&
        spool_check_removable(&job->source, item.payload, outcome)) {
        commit_run(&commit);
        *outcome = commit.outcome;
    }
    payload_close(item.payload);
    *is_home = commit.done == 1 && !presence_is_removed(item.presence);
    if (outcome->kind == OUTCOME_OCCUPIED || item.presence == PRESENCE_REWRITTEN) {
        message_warn("%s stays: %s", name,
                     *outcome->reason ? outcome->reason : "it has just changed");
        job->left_some = true;
        return true;
    }
    return outcome->kind == OUTCOME_OK || outcome->kind == OUTCOME_GONE;
}

static bool move_claimed(struct job *job, const char *name, const struct origins *origins,
                         const struct staging *lock, struct outcome *outcome)
{
    /* Whoever names a letter that has no line for DIR claims the lines that lead nowhere. */
    char *remaining =
        memory_format("%s%s", origins->elsewhere, origins->has_ours ? origins->nowhere : "");
    bool is_home;
    bool ok = commit_letter(job, name, *remaining != '\0', &is_home, outcome) &&
              (!is_home || (letters_release(&job->source.dir, lock, name, remaining, outcome) &&
                            print_name(name, outcome)));
    free(remaining);
    return ok;
}

/*
 * DEST's lock is held throughout. Without it, a consumer that fails the letter at once could drop
 * DIR's copy as a duplicate, just before we drop the one in DEST.
 */
static bool move_letter(struct job *job, const char *name, struct outcome *outcome)
{
    if (!name_is_entry(name)) {
        message_warn("%s/%s was set aside, and stays until it has its old name again",
                     job->source.dir.path, name);
        job->left_some |= job->request->id_count > 0;
        return true;
    }
    struct staging lock = STAGING_CLOSED;
    struct origins origins = {0};
    bool ok = staging_open(&lock, &job->source.dir, &job->lock_wait, outcome) &&
              letters_read_origins(&job->source.dir, name, job->request->spool, &origins, outcome);
    if (ok && !letters_is_foreign(&origins)) {
        if (origins.has_ours || job->request->id_count > 0)
            ok = move_claimed(job, name, &origins, &lock, outcome);
        else
            leave_unclaimed(job, name);
    }
    letters_free_origins(&origins);
    staging_close(&lock);
    return ok;
}

/* A directory that does not exist holds no letters, and leaves the source closed. */
static bool open_source(struct job *job, struct outcome *outcome)
{
    const char *path = job->request->dead_letters;
    if (!path) {
        message_warn(
            "%s has never been consumed with --dead-letter; give that option to name a directory",
            job->request->spool->dir.path);
        return true;
    }
    if (!spool_open(&job->source, path, outcome)) {
        if (outcome->error == ENOENT)
            message_warn("%s does not exist", path);
        return outcome->error == ENOENT;
    }
    if (job->request->dry_run)
        return true;
    if (!spool_lock(&job->source, outcome))
        return false;
    spool_clear_debris(&job->source);
    return dest_prepare(&job->home, outcome);
}

bool requeue(const struct requeue_request *request, bool *left_some, struct outcome *outcome)
{
    struct job job = {.request = request, .source = SPOOL_CLOSED};
    struct queue chosen = {0};
    job.home = (struct dest){.spool = &job.source,
                             .scratch = &job.source.hidden,
                             .path = request->spool->dir.path,
                             .is_stream = true};
    bool ok = open_source(&job, outcome) && choose(&job, &chosen, outcome);
    for (const char *name = ""; ok && (name = queue_after(&chosen, name));)
        ok = (request->dry_run ? print_summary : move_letter)(&job, name, outcome);
    queue_clear(&chosen);
    spool_close(&job.source);
    *left_some = job.left_some;
    return ok;
}
