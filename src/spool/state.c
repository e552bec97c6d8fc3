#include "config.h"

#include "spool/state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/record.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

#define STATE_FILE "state"

enum {
    HISTORY_RECORD,
    FAILURE_RECORD,
    FIRST_HANDLER_RECORD
};

_Static_assert(offsetof(struct history, double_extensions) + RECORD_NUMBER_ROOM <= RECORD_ROOM,
               "a history fits");
_Static_assert(sizeof(struct failure) + RECORD_NUMBER_ROOM <= RECORD_ROOM, "a failure fits");

static bool read_record(struct state *state, size_t index, size_t field_count,
                        struct record *record, struct outcome *outcome)
{
    if (!record_read(state->fd, index, field_count, record))
        return outcome_errno(outcome, "cannot read %s", state->path);
    state->garbled |= record->is_garbled;
    return true;
}

static bool write_record(const struct state *state, size_t index, const char *const fields[],
                         size_t count, struct outcome *outcome)
{
    return !state->writable || record_write(state->fd, index, fields, count) ||
           outcome_errno(outcome, "cannot write %s", state->path);
}

static bool load(struct state *state, struct outcome *outcome)
{
    struct record record;
    const char *const *fields = record.fields;
    struct history *history = &state->history;
    if (!read_record(state, HISTORY_RECORD, 4, &record, outcome))
        return false;
    text_copy(history->highest_id, NAME_SIZE, fields[0]);
    text_copy(history->last_file, NAME_SIZE, fields[1]);
    text_copy(history->last_folder_file, NAME_SIZE, fields[2]);
    history->dead_letters_in_a_row = record_number(fields[3], INT64_MAX);

    struct failure *failure = &state->failure;
    if (!read_record(state, FAILURE_RECORD, 3, &record, outcome))
        return false;
    text_copy(failure->name, sizeof failure->name, strchr(fields[0], '/') ? "" : fields[0]);
    text_copy(failure->reason, sizeof failure->reason, fields[1]);
    failure->time = record_number(fields[2], INT64_MAX);
    return true;
}

void state_init(struct state *state, const struct spool *spool)
{
    *state = (struct state){
        .fd = -1, .path = memory_format("%s/" HIDDEN_DIRECTORY "/" STATE_FILE, spool->dir.path)};
}

bool state_open(struct state *state, const struct spool *spool, struct outcome *outcome)
{
    state->writable = spool->lock >= 0;
    if (!spool_open_file(spool, STATE_FILE, &state->fd, outcome))
        return false;
    if (state->fd < 0)
        return true;

    struct stat status;
    if (fstat(state->fd, &status) != 0)
        return outcome_errno(outcome, "cannot examine %s", state->path);
    off_t handlers = status.st_size / RECORD_SIZE - FIRST_HANDLER_RECORD;
    if (handlers > 0)
        state->handler_count =
            handlers > STATE_MOST_HANDLERS ? STATE_MOST_HANDLERS : (size_t)handlers;
    return load(state, outcome);
}

void state_close(struct state *state)
{
    fd_close(&state->fd);
    free(state->path);
    state->path = NULL;
}

bool state_save_history(const struct state *state, struct outcome *outcome)
{
    const struct history *history = &state->history;
    struct short_text dead_letters = units_count(history->dead_letters_in_a_row);
    const char *fields[] = {history->highest_id, history->last_file, history->last_folder_file,
                            dead_letters.text};
    return write_record(state, HISTORY_RECORD, fields, COUNT_OF(fields), outcome);
}

bool state_save_failure(const struct state *state, struct outcome *outcome)
{
    const struct failure *failure = &state->failure;
    struct short_text time = units_count(failure->time);
    const char *fields[] = {failure->name, failure->reason, time.text};
    return write_record(state, FAILURE_RECORD, fields, *failure->name ? COUNT_OF(fields) : 0,
                        outcome);
}

bool state_read_handler(struct state *state, size_t number, struct handler_record *record,
                        struct outcome *outcome)
{
    struct record_slot slot = {state->fd, FIRST_HANDLER_RECORD + number, state->path};
    return handler_record_read(slot, record, &state->garbled, outcome);
}

struct record_slot state_handler_slot(const struct state *state, size_t number)
{
    return (struct record_slot){state->writable ? state->fd : -1, FIRST_HANDLER_RECORD + number,
                                state->path};
}

bool state_reset(struct state *state, struct outcome *outcome)
{
    state->handler_count = 0;
    if (ftruncate(state->fd, (off_t)FIRST_HANDLER_RECORD * RECORD_SIZE) != 0)
        return outcome_errno(outcome, "cannot write %s", state->path);
    return !state->garbled ||
           (state_save_history(state, outcome) && state_save_failure(state, outcome));
}
