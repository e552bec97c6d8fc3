#include "config.h"

#include "spool/history.h"

#include <stdio.h>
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

/* Returns the index of that extension or, if it is not there, of the oldest one. */
static size_t find_extension(const struct history *history, const char *extension)
{
    size_t oldest = 0;
    for (size_t i = 0; i < HISTORY_EXTENSIONS; i++) {
        if (strcmp(name_extension(history->double_extensions[i]), extension) == 0)
            return i;
        if (strcmp(history->double_extensions[i], history->double_extensions[oldest]) < 0)
            oldest = i;
    }
    return oldest;
}

bool history_note_start(struct history *history, const struct payload *payload)
{
    text_copy(payload->is_folder ? history->last_folder_file : history->last_file, NAME_SIZE,
              payload->file);
    if (history_may_have_seen(history, payload))
        return false;
    char id[NAME_SIZE];
    name_id(payload->name, id);
    text_copy(history->highest_id, NAME_SIZE, id);
    if (!name_has_double_extension(payload->file))
        return false;
    const char *extension = name_extension(payload->file);
    char *latest = history->double_extensions[find_extension(history, extension)];
    return snprintf(latest, NAME_SIZE, "%s.%s", id, extension) > 0;
}

static bool has_genuine_extension(const struct history *history, const struct payload *payload)
{
    const char *extension = name_extension(payload->file);
    const char *latest = history->double_extensions[find_extension(history, extension)];
    return strcmp(name_extension(latest), extension) == 0 &&
           name_compare_ids(payload->name, latest) <= 0;
}

void history_check_byproduct(const struct history *history, const struct payload *payload,
                             struct outcome *outcome)
{
    if (payload->byproduct)
        payload_report_byproduct(payload, payload->byproduct, outcome);
    if (!history_may_have_seen(history, payload))
        return;
    if (outcome->kind == OUTCOME_AMBIGUOUS) {
        outcome->kind = OUTCOME_BYPRODUCT;
        outcome_append(outcome, "; one looks like a by-product");
    }
    /* Without metadata.json, `gzip {}` leaves a folder whose only payload.* file is its product. */
    const char *last = payload->is_folder ? history->last_folder_file : history->last_file;
    if (outcome->kind == OUTCOME_OK && !payload_has_metadata(payload) &&
        name_extends(payload->file, last) &&
        (name_compare_ids(payload->name, last) == 0 || !has_genuine_extension(history, payload)))
        payload_report_byproduct(payload, payload->file, outcome);
}
