#include "config.h"

#include "spool/history.h"

#include "payload/name.h"
#include "util/text.h"

bool history_may_have_seen(const struct history *history, const struct payload *payload)
{
    return name_compare_ids(payload->name, history->highest_id) <= 0;
}

void history_note_start(struct history *history, const struct payload *payload)
{
    if (!history_may_have_seen(history, payload))
        name_id(payload->name, history->highest_id);
    text_copy(payload->is_folder ? history->last_folder_file : history->last_file, NAME_SIZE,
              payload->file);
}

void history_screen(const struct history *history, const struct payload *payload,
                    struct outcome *outcome)
{
    if (payload->stray)
        payload_report_stray(payload, payload->stray, outcome);
    if (!history_may_have_seen(history, payload))
        return;
    if (outcome->kind == OUTCOME_AMBIGUOUS) {
        outcome->kind = OUTCOME_BYPRODUCT;
        outcome_append(outcome, "; one looks like a by-product");
    }
    /* Without metadata.json, `gzip {}` leaves a folder whose only payload.* file is its product. */
    const char *last = payload->is_folder ? history->last_folder_file : history->last_file;
    if (outcome->kind == OUTCOME_OK && !payload_has_metadata(payload) &&
        name_extends(payload->file, last))
        payload_report_stray(payload, payload->file, outcome);
}
