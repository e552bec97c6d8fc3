#include "config.h"

#include "commit/commit.h"

#include <errno.h>

#include "commit/transfer.h"

static bool discard(struct commit *commit, struct outcome *outcome)
{
    commit->finished = commit->already_gone ||
                       trash_take(commit->trash, commit->payload, &commit->remains, outcome);
    return commit->finished;
}

bool commit_quickly(struct commit *commit, struct outcome *outcome)
{
    if (commit->sync || commit->reason)
        return true;
    if (!commit->dest)
        return discard(commit, outcome);

    const struct payload *payload = commit->payload;
    struct dir dest;
    struct outcome renaming;
    if (!dest_open(commit->dest, &dest, outcome))
        return false;
    commit->finished = dir_move(payload->home, payload->name, &dest, payload->name, &renaming);
    dir_close(&dest);
    if (commit->finished || renaming.error == EXDEV || renaming.error == EEXIST)
        return true;
    *outcome = renaming;
    return false;
}

/* A copy or a wait takes time, in which the name may have come to mean other bytes. */
static bool discard_if_unchanged(struct commit *commit, struct outcome *outcome)
{
    enum presence presence = payload_presence(commit->payload, outcome);
    if (presence == PRESENCE_UNCLEAR)
        return false;
    if (presence == PRESENCE_REWRITTEN)
        return outcome_fail(outcome, OUTCOME_SYSTEM, "%s/%s changed while it was being committed",
                            commit->payload->home->path, commit->payload->name);
    commit->already_gone = presence == PRESENCE_GONE;
    return discard(commit, outcome);
}

bool commit_slowly(struct commit *commit, struct outcome *outcome)
{
    struct transfer transfer = {.dest = commit->dest,
                                .payload = commit->payload,
                                .reason = commit->reason,
                                .sync = commit->sync,
                                .source_remains = !commit->already_gone};
    if ((commit->dest && !transfer_run(&transfer, outcome)) ||
        (transfer.source_remains && !discard_if_unchanged(commit, outcome)))
        return false;
    commit->finished = true;
    return !commit->sync || dir_sync(commit->payload->home, outcome);
}
