#include "config.h"

#include "spool/history.h"

#include <ctype.h>
#include <string.h>

#include "payload/name.h"
#include "util/text.h"

void history_note_id(struct history *history, const char *name)
{
    if (name_compare_ids(name, history->highest_id) > 0)
        name_id(name, history->highest_id);
}

bool history_may_have_seen(const struct history *history, const struct payload *payload)
{
    return name_compare_ids(payload->name, history->highest_id) <= 0;
}

void history_note_start(struct history *history, const struct payload *payload)
{
    text_copy(payload->is_folder ? history->last_folder_file : history->last_file, NAME_SIZE,
              payload->file);
    history_note_id(history, payload->name);
}

bool history_extends_any(const struct queue *names, const char *name)
{
    char original[NAME_SIZE];
    text_copy(original, sizeof original, name);
    for (size_t length = strlen(original); length-- > 0;) {
        original[length] = '\0';
        if (queue_contains(names, original) && name_extends(name, original))
            return true;
    }
    return false;
}

/* As ID_clean.csv is. Ids have one length, so this also covers the earlier ones of a batch. */
static bool is_named_after(const char *name, const char *started)
{
    size_t length = strcspn(started, ".");
    return length > strlen(ENTRY_PREFIX) && strcspn(name, ".") > length &&
           !isalnum((unsigned char)name[length]) && strncmp(name, started, length) <= 0;
}

void history_check_byproduct(const struct history *history, struct payload *payload,
                             struct outcome *outcome)
{
    if (payload->strays.byproduct)
        payload_report_byproduct(&payload->folder, payload->strays.byproduct, outcome);
    if (outcome->kind != OUTCOME_GONE && (is_named_after(payload->name, history->highest_id) ||
                                          is_named_after(payload->name, history->last_file)))
        payload_report_byproduct(payload->home, payload->name, outcome);
    if (!history_may_have_seen(history, payload))
        return;
    if (outcome->kind == OUTCOME_AMBIGUOUS) {
        outcome->kind = OUTCOME_BYPRODUCT;
        outcome_append(outcome, "; one looks like a by-product");
    }
    /* A folder that has arrived since then has brought its strays with it. */
    if (outcome->kind == OUTCOME_OK && payload->forbids_strays && payload->strays.count > 0 &&
        clock_from_timespec(payload->file_status.st_mtim) <= history->strays_since)
        (void)payload_check_strays(payload, history->strays_since, outcome);
    /* Without metadata.json, `gzip {}` leaves a folder whose only payload.* file is its product. */
    const char *last = payload->is_folder ? history->last_folder_file : history->last_file;
    if (outcome->kind == OUTCOME_OK && !payload_has_metadata(payload) &&
        name_extends(payload->file, last))
        payload_report_byproduct(payload->is_folder ? &payload->folder : payload->home,
                                 payload->file, outcome);
}
