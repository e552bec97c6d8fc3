#include "config.h"

#include "spool/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/record.h"
#include "fs/tree.h"
#include "payload/name.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"
#include "util/units.h"

#define HISTORY_RECORD 0
#define FAILURE_RECORD 1
#define FIRST_HANDLER_RECORD 2

#define ACTIVITY_RECORD 0
#define OLD_HALT_RECORD 1

/* What a failure's fields take besides its name and reason. */
#define FAILURE_OVERHEAD (3 * RECORD_NUMBER_ROOM + 24)

static const char *const phase_names[] = {
    [PHASE_STOPPED] = "stopped",   [PHASE_IDLE] = "idle",       [PHASE_WORKING] = "working",
    [PHASE_RETRYING] = "retrying", [PHASE_WAITING] = "waiting", [PHASE_STOPPING] = "stopping",
    [PHASE_HALTED] = "halted"};

_Static_assert(sizeof(struct history) + RECORD_NUMBER_ROOM <= RECORD_ROOM, "a history fits");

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
    if (!payload->is_folder)
        text_copy(history->last_file, NAME_SIZE, payload->name);
    history_note_id(history, payload->name);
}

const char *state_phase_name(enum phase phase)
{
    return phase_names[phase];
}

static bool is_writable(const struct state *state)
{
    return state->spool->lock >= 0;
}

static void warn_once(struct state *state, const struct outcome *outcome)
{
    if (!state->has_warned && is_writable(state))
        message_warn("%s; --status may be out of date", outcome->reason);
    state->has_warned = true;
}

static bool read_record(struct state_file *file, size_t index, size_t count, struct record *record,
                        struct outcome *outcome)
{
    if (!record_read(file->fd, index, count, record))
        return outcome_errno(outcome, "cannot read %s", file->path);
    file->is_garbled |= record->is_garbled;
    return true;
}

static bool write_record(const struct state *state, size_t index, const char *const fields[],
                         size_t count, struct outcome *outcome)
{
    if (!is_writable(state))
        return true;
    if (!record_write(state->main.fd, index, fields, count))
        return outcome_errno(outcome, "cannot write %s", state->main.path);
    return true;
}

static void write_activity(struct state *state, size_t index, const char *const fields[],
                           size_t count)
{
    struct outcome outcome;
    if (!is_writable(state))
        return;
    if (!record_write(state->extra.fd, index, fields, count)) {
        outcome_errno(&outcome, "cannot write %s", state->extra.path);
        warn_once(state, &outcome);
    }
}

void state_init(struct state *state, const struct spool *spool)
{
    const char *dir = spool->dir.path;
    *state = (struct state){
        .spool = spool,
        .main = {.fd = -1, .path = memory_format("%s/" HIDDEN_DIRECTORY "/state", dir)},
        .extra = {.fd = -1, .path = memory_format("%s/" HIDDEN_DIRECTORY "/activity", dir)}};
}

void state_close(struct state *state)
{
    fd_close(&state->main.fd);
    fd_close(&state->extra.fd);
    free(state->main.path);
    free(state->extra.path);
}

static void load_failure(struct failure *failure, const char *const *fields)
{
    bool is_plain_name = !strchr(fields[0], '/');
    text_copy(failure->name, sizeof failure->name, is_plain_name ? fields[0] : "");
    text_copy(failure->reason, sizeof failure->reason, fields[1]);
    failure->time = record_number(fields[2], INT64_MAX);
    failure->since = failure->time;
    failure->kind = OUTCOME_FAILED;
}

/* Returns true if the record has the three fields that releases up to 1.1.0 wrote. */
static bool read_old_failure(struct state *state)
{
    struct record record;
    state->has_old_failure = false;
    if (!record_read(state->main.fd, FAILURE_RECORD, 3, &record) || *record.fields[0] == '\0')
        return false;
    load_failure(&state->failure, record.fields);
    state->failure.is_halt = true;
    state->failure.is_suspect = true;
    state->has_old_failure = true;
    return true;
}

static bool read_failure(struct state *state, struct outcome *outcome)
{
    struct failure *failure = &state->failure;
    struct record record;
    if (read_old_failure(state))
        return true;
    if (!read_record(&state->main, FAILURE_RECORD, 7, &record, outcome))
        return false;
    load_failure(failure, record.fields);
    failure->since = record_number(record.fields[3], INT64_MAX);
    failure->kind = outcome_kind_named(record.fields[4]);
    failure->error = (int)record_number(record.fields[5], INT16_MAX);
    failure->is_halt = strchr(record.fields[6], 'h');
    failure->is_suspect = strchr(record.fields[6], 's');
    failure->lacks_stderr = strchr(record.fields[6], 'l');
    return true;
}

static bool load_main(struct state *state, struct outcome *outcome)
{
    struct stat status = {0};
    struct record record;
    if (!spool_open_file(state->spool, "state", &state->main.fd, outcome))
        return false;
    if (state->main.fd >= 0 && fstat(state->main.fd, &status) != 0)
        return outcome_errno(outcome, "cannot examine %s", state->main.path);
    off_t handlers = status.st_size / RECORD_SIZE - FIRST_HANDLER_RECORD;
    if (handlers > STATE_MOST_HANDLERS)
        handlers = STATE_MOST_HANDLERS;
    if (handlers > 0)
        state->handler_count = (size_t)handlers;

    if (!read_record(&state->main, HISTORY_RECORD, 4, &record, outcome))
        return false;
    text_copy(state->history.highest_id, NAME_SIZE, record.fields[0]);
    text_copy(state->history.last_file, NAME_SIZE, record.fields[1]);
    state->history.dead_letters_in_a_row = record_number(record.fields[3], INT64_MAX);
    return read_failure(state, outcome);
}

static bool load_activity(struct state *state, struct outcome *outcome)
{
    struct activity *activity = &state->activity;
    struct record record;
    bool ok = spool_open_file(state->spool, "activity", &state->extra.fd, outcome);
    ok &= read_record(&state->extra, ACTIVITY_RECORD, 5, &record, outcome);
    for (enum phase phase = PHASE_IDLE; phase < PHASE_HALTED; phase++) {
        if (strcmp(record.fields[0], phase_names[phase]) == 0)
            activity->phase = phase;
    }
    activity->retry_attempt = record_number(record.fields[1], INT64_MAX);
    activity->retry_time = record_number(record.fields[2], INT64_MAX);
    text_copy(activity->success_id, sizeof activity->success_id, record.fields[3]);
    activity->success_time = record_number(record.fields[4], INT64_MAX);
    /* If an old release has written this file, its halt is in the next record or nowhere. */
    bool has_activity = *record.fields[0] != '\0';
    if (state->has_old_failure && has_activity)
        state->failure.is_halt = false;

    ok &= read_record(&state->extra, OLD_HALT_RECORD, 4, &record, outcome);
    if (*record.fields[1]) {
        state->failure = (struct failure){.is_halt = true, .is_suspect = *record.fields[3] == '1'};
        load_failure(&state->failure, record.fields);
        state->has_old_failure = true;
    }
    return ok;
}

bool state_open(struct state *state, struct outcome *outcome)
{
    struct outcome reading;
    bool ok = load_main(state, outcome);
    if (!load_activity(state, &reading))
        warn_once(state, &reading);
    return ok;
}

bool state_read_handler(struct state *state, size_t number, struct handler_record *record,
                        struct outcome *outcome)
{
    struct record_slot slot = {state->main.fd, FIRST_HANDLER_RECORD + number, state->main.path};
    return handler_record_read(slot, record, &state->main.is_garbled, outcome);
}

struct record_slot state_handler_slot(const struct state *state, size_t number)
{
    return (struct record_slot){is_writable(state) ? state->main.fd : -1,
                                FIRST_HANDLER_RECORD + number, state->main.path};
}

bool state_save_history(const struct state *state, struct outcome *outcome)
{
    const struct history *history = &state->history;
    struct short_text dead_letters = units_count(history->dead_letters_in_a_row);
    /* The third field is not in use. */
    const char *fields[] = {history->highest_id, history->last_file, "", dead_letters.text};
    return write_record(state, HISTORY_RECORD, fields, COUNT_OF(fields), outcome);
}

bool state_sync(const struct state *state, struct outcome *outcome)
{
    if (!fd_sync(state->main.fd))
        return outcome_errno(outcome, "cannot sync %s", state->main.path);
    return true;
}

static bool write_failure(const struct state *state, struct outcome *outcome)
{
    const struct failure *failure = &state->failure;
    char reason[RECORD_ROOM];
    char flags[] = {failure->is_halt ? 'h' : '-', failure->is_suspect ? 's' : '-',
                    failure->lacks_stderr ? 'l' : '-', '\0'};
    struct short_text time = units_count(failure->time);
    struct short_text since = units_count(failure->since);
    struct short_text error = units_count(failure->error);
    text_copy(reason, RECORD_ROOM - FAILURE_OVERHEAD - strlen(failure->name), failure->reason);
    const char *fields[] = {
        failure->name, reason, time.text, since.text, outcome_traits(failure->kind)->name,
        error.text,    flags};
    return write_record(state, FAILURE_RECORD, fields, *reason ? COUNT_OF(fields) : 0, outcome);
}

static void write_stderr(struct state *state, struct contents text)
{
    const struct dir *hidden = &state->spool->hidden;
    struct outcome outcome;
    if (!is_writable(state))
        return;
    bool ok = text.length > 0 ? create_file_with(hidden, STDERR_FILE, text, &outcome)
                              : tree_remove(hidden, STDERR_FILE, &outcome);
    if (!ok)
        warn_once(state, &outcome);
}

void state_save_failure(struct state *state, struct failure failure, struct contents stderr_text)
{
    struct outcome outcome;
    bool is_same_entry = *failure.name && strcmp(failure.name, state->failure.name) == 0;
    failure.time = clock_wall();
    failure.since = is_same_entry ? state->failure.since : failure.time;
    state->failure = failure;
    write_stderr(state, stderr_text);
    if (!write_failure(state, &outcome))
        warn_once(state, &outcome);
}

bool state_has_failure(const struct state *state)
{
    const struct failure *failure = &state->failure;
    if (*failure->reason == '\0')
        return false;
    bool concerns_entry = *failure->name != '\0';
    return !concerns_entry || spool_has_name(state->spool, failure->name);
}

bool state_forget_entry(struct state *state, const char *name, struct outcome *outcome)
{
    if (strcmp(state->failure.name, name) != 0)
        return true;
    state->failure = (struct failure){0};
    write_stderr(state, (struct contents){0});
    return write_failure(state, outcome);
}

bool state_reset(struct state *state, struct outcome *outcome)
{
    const char *failed = state->failure.name;
    bool has_gone = !spool_has_name(state->spool, failed);
    if (has_gone && !state_forget_entry(state, failed, outcome))
        return false;
    if (ftruncate(state->main.fd, (off_t)FIRST_HANDLER_RECORD * RECORD_SIZE) != 0)
        return outcome_errno(outcome, "cannot write %s", state->main.path);
    if (state->main.is_garbled)
        message_warn("%s could be read only in part; HM_REDELIVERED may be 0 for a payload that "
                     "was delivered before",
                     state->main.path);
    /* Writing it all again mends what was garbled, and brings an older form up to date. */
    if (!state_save_history(state, outcome))
        return false;
    if (!write_failure(state, outcome))
        return false;
    write_activity(state, OLD_HALT_RECORD, NULL, 0);
    state->has_news = true;
    return true;
}

void state_note_success(struct state *state, const char *id)
{
    text_copy(state->activity.success_id, sizeof state->activity.success_id, id);
    state->activity.success_time = clock_wall();
    state->has_news = true;
}

void state_save_activity(struct state *state, enum phase phase, int64_t retry_attempt,
                         nanos retry_time)
{
    struct activity *activity = &state->activity;
    if (!state->has_news && phase == activity->phase && retry_time == activity->retry_time)
        return;
    state->has_news = false;
    activity->phase = phase;
    activity->retry_time = retry_time;
    struct short_text attempt = units_count(retry_attempt);
    struct short_text retry_text = units_count(retry_time);
    struct short_text success_time = units_count(activity->success_time);
    const char *fields[] = {phase_names[phase], attempt.text, retry_text.text, activity->success_id,
                            success_time.text};
    write_activity(state, ACTIVITY_RECORD, fields, COUNT_OF(fields));
}

void state_save_dead_letters(struct state *state, const char *path)
{
    struct outcome outcome;
    if (!spool_store_path(state->spool, DEAD_LETTERS_FILE, path, &outcome))
        warn_once(state, &outcome);
}
