#include "config.h"

#include "loop/judge.h"

#include <errno.h>
#include <stdlib.h>

#include "util/message.h"

/* After this many in a row, the handler is taken to rewrite its own file. */
#define MOST_DISCARDED 3

static size_t count_removed(const struct batch *batch, bool if_unclear)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        enum presence presence = payload_presence(batch->entries[i].payload, OUTCOME_IGNORED);
        count += presence == PRESENCE_GONE || (presence == PRESENCE_UNCLEAR && if_unclear);
    }
    return count;
}

bool judge_any_removed(const struct batch *batch)
{
    return count_removed(batch, true) > 0;
}

static void check_handler_files(struct run *run, struct batch *batch)
{
    const struct outcome *ending = &batch->result.outcome;
    if (deploy_awaits_writer(&run->deploy, ending)) {
        outcome_fail(&batch->trouble, OUTCOME_NOT_DELIVERED, "%s", ending->reason);
        return;
    }
    const char *path =
        deploy_changed_file(&run->deploy, batch->deploy_writes, ending->kind != OUTCOME_OK);
    /* Payloads that the handler has removed cannot be delivered again. */
    bool is_discarded =
        path && ending->kind != OUTCOME_STOPPED && count_removed(batch, false) < batch->count;
    batch->discarded_attempts = is_discarded ? batch->discarded_attempts + 1 : 0;
    if (batch->discarded_attempts == MOST_DISCARDED) {
        message_warn("%s changes during every attempt, so the handler seems to rewrite it. From "
                     "now on, an attempt counts even if that file changes",
                     path);
        deploy_end(&run->deploy);
    } else if (is_discarded) {
        message_warn("%s: %s changed while it ran, so that attempt does not count",
                     batch_label(batch).text, path);
        outcome_fail(&batch->trouble, OUTCOME_NOT_DELIVERED, "%s changed while it ran", path);
    }
}

/* Returns true if the file at this path has been moved or removed, or has gained a hard link. */
static bool was_taken(const char *path, nlink_t links_before)
{
    struct stat now;
    if (lstat(path, &now) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return now.st_nlink > links_before;
}

static bool was_last_taken(const struct run *run, const struct batch *batch)
{
    const struct payload *last = batch->entries[batch->count - 1].payload;
    nlink_t links = run->settings->no_copy ? last->file_status.st_nlink : 1;
    char *path = batch_path(batch, batch->count - 1);
    char *own_name = delivery_beside(path, last->file);
    bool is_taken = was_taken(path, links) || was_taken(own_name, links);
    free(own_name);
    free(path);
    return is_taken;
}

/* A handler that was written for one payload would succeed, and lose the rest of its batch. */
static void check_batch_was_read(const struct run *run, struct batch *batch)
{
    if (batch->result.opened_last || was_last_taken(run, batch))
        return;
    outcome_fail(
        &batch->trouble, OUTCOME_BAD_HANDLER,
        "the handler succeeded without opening the batch's last payload or HM_BATCH_PATH, so "
        "nothing is committed. A handler must read every path that it is given. If yours does so "
        "in a way that filesystem events do not show, add --poll to turn this check off");
}

void judge_ending(struct run *run, struct batch *batch)
{
    check_handler_files(run, batch);
    if (batch->result.outcome.kind == OUTCOME_OK && batch->trouble.kind == OUTCOME_OK)
        check_batch_was_read(run, batch);
}

static enum presence worst_presence(const struct run *run, const struct batch *batch,
                                    struct outcome *outcome)
{
    struct outcome finding;
    enum presence worst = PRESENCE_INTACT;
    for (size_t i = 0; i < batch->count; i++) {
        enum presence presence = payload_presence(batch->entries[i].payload, &finding);
        if (presence == PRESENCE_GONE) {
            outcome_append(outcome, ", and %s is no longer in its place",
                           batch->count > 1 ? batch->entries[i].name : "the payload");
            return presence;
        }
        if (presence == PRESENCE_UNCLEAR && worst != PRESENCE_UNCLEAR)
            outcome_append(outcome, "; and %s", finding.reason);
        /* Nothing is removed under --keep, so a rewrite can lose nothing. */
        if (presence == PRESENCE_UNCLEAR ||
            (presence == PRESENCE_REWRITTEN && worst == PRESENCE_INTACT && !run->settings->keep))
            worst = presence;
    }
    return worst;
}

struct verdict judge(const struct run *run, const struct batch *batch)
{
    const struct handler_result *result = &batch->result;
    struct verdict verdict = {.is_blameless = result->is_blameless};
    struct outcome *outcome = &verdict.outcome;
    *outcome = batch->trouble.kind != OUTCOME_OK ? batch->trouble : result->outcome;
    enum next_step next = outcome_traits(outcome->kind)->next;
    if (next != NEXT_RETRY && next != NEXT_GIVE_UP)
        return verdict;

    if (outcome->kind != OUTCOME_TEMPFAIL && run->settings->tempfail_statuses[result->exit.status])
        outcome_fail(outcome, OUTCOME_TEMPFAIL, "%s (temporary failure)", result->outcome.reason);
    struct excuse excuse = {0};
    if (outcome_traits(outcome->kind)->next == NEXT_RETRY)
        excuse = output_find_excuse(&run->output, &run->handler_setup, result);
    if (excuse.cause)
        outcome_append(outcome, "; %s", excuse.cause);
    if (excuse.is_for_good)
        outcome->kind = OUTCOME_BAD_HANDLER;
    verdict.is_blameless |= excuse.cause != NULL;
    /* Once DIR has gone, that is the failure, whatever the handler made of it. */
    verdict.presence =
        spool_check(run->spool, outcome) ? worst_presence(run, batch, outcome) : PRESENCE_UNCLEAR;
    return verdict;
}
