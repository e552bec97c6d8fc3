#include "config.h"

#include "commit/recover.h"

#include "commit/recall.h"
#include "spool/doubt.h"
#include "util/message.h"

struct recovery {
    struct state *state;
    struct records records;
    struct recall recall;
    size_t returned;
};

/* The state is not synced as a rule, so the cut may have taken the ids that were started. */
static bool mark_as_seen(const struct recovery *recovery, struct outcome *outcome)
{
    const struct records *records = &recovery->records;
    struct state *state = recovery->state;
    if (records->count == 0)
        return true;
    for (size_t i = 0; i < records->count; i++)
        history_note_id(&state->history, generation_record_entry(records->items[i].record).text);
    if (!state_save_history(state, outcome))
        return false;
    return state_sync(state, outcome);
}

/*
 * `items` are all the records of one entry. We go through every one, so that no copy stays in the
 * archive, and no other version is lost in silence.
 */
static bool recover_entry(struct recovery *recovery, const struct item *items, size_t count,
                          struct outcome *outcome)
{
    struct record_name entry = generation_record_entry(items->record);
    bool is_refused = false;
    for (size_t i = 0; i < count; i++) {
        enum recalled result;
        if (!recall_item(&recovery->recall, &items[i], &result, outcome))
            return false;
        /* A spare that differs from its archived copy was only torn by the cut. */
        is_refused |= result == RECALLED_REFUSED && *items[i].record != RECORD_SPARE;
    }
    bool is_back = spool_has_name(recovery->state->spool, entry.text);
    if (is_back)
        recovery->returned++;
    if (is_refused)
        recall_note_loss(&recovery->recall, entry.text, LOSS_NAME_IS_TAKEN);
    else if (!is_back)
        recall_note_loss(&recovery->recall, entry.text, "it has gone");
    return true;
}

static bool recover_entries(struct recovery *recovery, struct outcome *outcome)
{
    const struct records *records = &recovery->records;
    for (size_t first = 0; first < records->count;) {
        size_t count = records_count_alike(records, first);
        if (!recover_entry(recovery, &records->items[first], count, outcome))
            return false;
        first += count;
    }
    return recall_finish(&recovery->recall, outcome);
}

static void tell(const struct recovery *recovery)
{
    if (recovery->records.count == 0)
        return;
    const char *cause = *session_boot_id() ? "a power cut or a failed flush"
                                           : "a power cut, a kill or a failed flush";
    message_warn("%s may have lost recent work, so %zu %s back in %s%s%s", cause,
                 recovery->returned, recovery->returned == 1 ? "entry is" : "entries are",
                 recovery->state->spool->dir.path,
                 recovery->recall.lost > 0 ? "; these cannot come back: " : "",
                 recovery->recall.losses.reason);
}

/* What remains of these generations needs no flush any more. */
static bool mark_as_recovered(struct records *records, struct outcome *outcome)
{
    for (size_t i = 0; i < records->generations.count; i++) {
        struct generation *generation = &records->generations.items[i];
        struct generation flushed = *generation;
        if (!records->contents[i].is_wanted)
            continue;
        flushed.state = GENERATION_FLUSHED;
        if (!generation_rename(&records->hidden, generation, flushed, outcome))
            return false;
        doubt_forget(generation);
    }
    return true;
}

static bool run_recovery(struct recovery *recovery, struct outcome *outcome)
{
    if (!records_find_unsafe(&recovery->records, outcome))
        return false;
    if (!mark_as_seen(recovery, outcome))
        return false;
    if (!recover_entries(recovery, outcome))
        return false;
    tell(recovery);
    return mark_as_recovered(&recovery->records, outcome);
}

bool recover(struct state *state, const char *archive, bool *left_some, struct outcome *outcome)
{
    struct recovery recovery = {.state = state};
    struct recall_setup setup = {.is_recovery = true, .archive = archive};
    bool ok = records_open(&recovery.records, state->spool, outcome);
    recall_init(&recovery.recall, &recovery.records, setup);
    if (ok && recovery.records.hidden.fd >= 0)
        ok = run_recovery(&recovery, outcome);
    if (recovery.recall.lost > 0)
        *left_some = true;
    recall_free(&recovery.recall);
    records_close(&recovery.records);
    return ok;
}
