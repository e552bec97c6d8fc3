#include "config.h"

#include "spool/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/record.h"
#include "fs/tree.h"
#include "util/bug.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"
#include "util/units.h"

#define STDERR_FILE "stderr"

/* A write for each success would cost a fast worker a few percent. */
#define SUCCESS_DELAY (20 * MILLISECOND)

#define HISTORY_RECORD 0
#define FAILURE_RECORD 1
#define FIRST_HANDLER_RECORD 2

#define PHASE_RECORD 0
#define HALT_RECORD 1

_Static_assert(sizeof(struct history) + RECORD_NUMBER_ROOM <= RECORD_ROOM, "a history fits");
_Static_assert(sizeof(struct failure) + RECORD_NUMBER_ROOM <= RECORD_ROOM, "a failure fits");

const char *state_phase_name(enum phase phase)
{
    switch (phase) {
    case PHASE_STOPPED:
        return "stopped";
    case PHASE_IDLE:
        return "idle";
    case PHASE_WORKING:
        return "working";
    case PHASE_RETRYING:
        return "retrying";
    case PHASE_WAITING:
        return "waiting";
    case PHASE_STOPPING:
        return "stopping";
    case PHASE_HALTED:
        return "halted";
    }
    BUG("unknown phase");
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
    return !is_writable(state) || record_write(state->main.fd, index, fields, count) ||
           outcome_errno(outcome, "cannot write %s", state->main.path);
}

static void write_activity(struct state *state, size_t index, const char *const fields[],
                           size_t count)
{
    struct outcome outcome;
    if (is_writable(state) && !record_write(state->activity.fd, index, fields, count)) {
        outcome_errno(&outcome, "cannot write %s", state->activity.path);
        warn_once(state, &outcome);
    }
}

/* No bytes remove the file. */
static void write_file(struct state *state, const char *name, struct contents contents)
{
    const struct dir *hidden = &state->spool->hidden;
    struct outcome outcome;
    if (is_writable(state) && !(contents.bytes ? create_file_with(hidden, name, contents, &outcome)
                                               : tree_remove(hidden, name, &outcome)))
        warn_once(state, &outcome);
}

void state_init(struct state *state, const struct spool *spool)
{
    const char *dir = spool->dir.path;
    *state = (struct state){
        .spool = spool,
        .main = {.fd = -1, .path = memory_format("%s/" HIDDEN_DIRECTORY "/state", dir)},
        .activity = {.fd = -1, .path = memory_format("%s/" HIDDEN_DIRECTORY "/activity", dir)},
        .save_at = NEVER};
}

void state_close(struct state *state)
{
    fd_close(&state->main.fd);
    fd_close(&state->activity.fd);
    free(state->main.path);
    free(state->activity.path);
}

static void load_failure(struct failure *failure, const char *const *fields)
{
    text_copy(failure->name, sizeof failure->name, strchr(fields[0], '/') ? "" : fields[0]);
    text_copy(failure->reason, sizeof failure->reason, fields[1]);
    failure->time = record_number(fields[2], INT64_MAX);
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
    if (handlers > 0)
        state->handler_count =
            handlers > STATE_MOST_HANDLERS ? STATE_MOST_HANDLERS : (size_t)handlers;

    if (!read_record(&state->main, HISTORY_RECORD, 4, &record, outcome))
        return false;
    text_copy(state->history.highest_id, NAME_SIZE, record.fields[0]);
    text_copy(state->history.last_file, NAME_SIZE, record.fields[1]);
    text_copy(state->history.last_folder_file, NAME_SIZE, record.fields[2]);
    state->history.dead_letters_in_a_row = record_number(record.fields[3], INT64_MAX);

    bool ok = read_record(&state->main, FAILURE_RECORD, 3, &record, outcome);
    load_failure(&state->failure, record.fields);
    return ok;
}

static void load_phase(struct state *state, const char *const *fields)
{
    static const enum phase running[] = {PHASE_IDLE, PHASE_WORKING, PHASE_RETRYING, PHASE_WAITING,
                                         PHASE_STOPPING};
    for (size_t i = 0; i < COUNT_OF(running); i++) {
        if (strcmp(fields[0], state_phase_name(running[i])) == 0)
            state->phase = running[i];
    }
    state->retry.attempt = record_number(fields[1], INT64_MAX);
    state->retry.time = record_number(fields[2], INT64_MAX);
    text_copy(state->success_id, sizeof state->success_id, fields[3]);
    state->success_time = record_number(fields[4], INT64_MAX);
}

static bool load_activity(struct state *state, struct outcome *outcome)
{
    struct record record;
    bool ok = spool_open_file(state->spool, "activity", &state->activity.fd, outcome);
    ok &= read_record(&state->activity, HALT_RECORD, 4, &record, outcome);
    load_failure(&state->halt, record.fields);
    state->halt_is_suspect = record_number(record.fields[3], 1) == 1;

    ok &= read_record(&state->activity, PHASE_RECORD, 5, &record, outcome);
    load_phase(state, record.fields);
    /*
     * The first release stored no activity, and its failure was always a halt. The reasons for its
     * system errors, which cast no doubt on the entry, all start with "cannot".
     */
    if (!*record.fields[0] && *state->failure.name)
        state_save_halt(state, &state->failure,
                        !text_starts_with(state->failure.reason, "cannot "));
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
    const char *fields[] = {history->highest_id, history->last_file, history->last_folder_file,
                            dead_letters.text};
    return write_record(state, HISTORY_RECORD, fields, COUNT_OF(fields), outcome);
}

bool state_sync(const struct state *state, struct outcome *outcome)
{
    return fd_sync(state->main.fd) || outcome_errno(outcome, "cannot sync %s", state->main.path);
}

static bool write_failure(const struct state *state, struct outcome *outcome)
{
    const struct failure *failure = &state->failure;
    struct short_text time = units_count(failure->time);
    const char *fields[] = {failure->name, failure->reason, time.text};
    return write_record(state, FAILURE_RECORD, fields, *failure->name ? COUNT_OF(fields) : 0,
                        outcome);
}

void state_save_failure(struct state *state, const struct failure *failure,
                        struct contents stderr_text)
{
    struct outcome outcome;
    state->failure = *failure;
    write_file(state, STDERR_FILE, stderr_text);
    if (!write_failure(state, &outcome))
        warn_once(state, &outcome);
}

void state_save_halt(struct state *state, const struct failure *halt, bool is_suspect)
{
    state->halt = *halt;
    state->halt_is_suspect = is_suspect;
    struct short_text time = units_count(halt->time);
    const char *fields[] = {halt->name, halt->reason, time.text, is_suspect ? "1" : "0"};
    write_activity(state, HALT_RECORD, fields, *halt->reason ? COUNT_OF(fields) : 0);
}

bool state_halted_on_failure(const struct state *state)
{
    return *state->halt.reason && *state->failure.name && state->halt.time == state->failure.time;
}

bool state_forget_entry(struct state *state, const char *name, struct outcome *outcome)
{
    if (strcmp(state->halt.name, name) == 0)
        state_save_halt(state, &(struct failure){0}, false);
    if (strcmp(state->failure.name, name) != 0)
        return true;
    state->failure.name[0] = '\0';
    write_file(state, STDERR_FILE, (struct contents){0});
    return write_failure(state, outcome);
}

static bool mend(struct state *state, struct outcome *outcome)
{
    if (state->activity.is_garbled) {
        state_save_halt(state, &state->halt, state->halt_is_suspect);
        state->save_at = 0;
    }
    if (!state->main.is_garbled)
        return true;
    message_warn("%s was unreadable in part; HM_REDELIVERED may be 0 for a repeat",
                 state->main.path);
    return state_save_history(state, outcome) && write_failure(state, outcome);
}

bool state_reset(struct state *state, struct outcome *outcome)
{
    /* A halt or a failure lasts until its entry has gone. A halt with no entry ends now. */
    const char *failed = state->failure.name;
    if (*state->halt.reason && !spool_has_name(state->spool, state->halt.name))
        state_save_halt(state, &(struct failure){0}, false);
    if (!*failed)
        write_file(state, STDERR_FILE, (struct contents){0});
    else if (!spool_has_name(state->spool, failed) && !state_forget_entry(state, failed, outcome))
        return false;

    state->handler_count = 0;
    if (ftruncate(state->main.fd, (off_t)FIRST_HANDLER_RECORD * RECORD_SIZE) != 0)
        return outcome_errno(outcome, "cannot write %s", state->main.path);
    return mend(state, outcome);
}

void state_set_phase(struct state *state, enum phase phase, struct retry retry)
{
    if (phase != state->phase || retry.time != state->retry.time)
        state->save_at = 0;
    state->phase = phase;
    state->retry = retry;
}

void state_set_success(struct state *state, const char *id)
{
    text_copy(state->success_id, sizeof state->success_id, id);
    state->success_time = clock_wall();
    if (state->save_at == NEVER)
        state->save_at = clock_now() + SUCCESS_DELAY;
}

nanos state_save_phase(struct state *state)
{
    if (clock_now() < state->save_at)
        return state->save_at;
    state->save_at = NEVER;
    struct short_text attempt = units_count(state->retry.attempt);
    struct short_text retry_time = units_count(state->retry.time);
    struct short_text success_time = units_count(state->success_time);
    const char *fields[] = {state_phase_name(state->phase), attempt.text, retry_time.text,
                            state->success_id, success_time.text};
    write_activity(state, PHASE_RECORD, fields, COUNT_OF(fields));
    return NEVER;
}

void state_save_dead_letters(struct state *state, const char *path)
{
    struct outcome outcome;
    if (!spool_store_path(state->spool, DEAD_LETTERS_FILE, path, &outcome))
        warn_once(state, &outcome);
}

size_t state_read_stderr(const struct spool *spool, char *bytes, size_t size)
{
    return dir_read_file(&spool->dir, HIDDEN_DIRECTORY "/" STDERR_FILE, bytes, size);
}

bool state_lacks_stderr(const struct spool *spool)
{
    struct stat status;
    (void)dir_stat(&spool->dir, HIDDEN_DIRECTORY "/" STDERR_FILE, &status, OUTCOME_IGNORED);
    return S_ISREG(status.st_mode) && status.st_size == 0;
}
