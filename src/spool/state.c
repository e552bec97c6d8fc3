#include "config.h"

#include "spool/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/io.h"
#include "fs/record.h"
#include "fs/tree.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

enum {
    HISTORY_RECORD,
    FAILURE_RECORD,
    FIRST_FLIGHT_RECORD
};

/* A reader beside a running consumer can meet a record that is half written. */
#define READ_TRIES 3

#define NUMBER_ROOM sizeof "-9223372036854775808"
_Static_assert(sizeof(struct history) + NUMBER_ROOM <= RECORD_ROOM, "a history fits");
_Static_assert(sizeof(struct failure) + NUMBER_ROOM <= RECORD_ROOM, "a failure fits");
_Static_assert(sizeof(struct flight) + 3 * NUMBER_ROOM <= RECORD_ROOM, "a flight fits");

/* Every field of a record that is absent or garbled reads as "". */
static bool read_record(struct state *state, size_t index, char record[RECORD_SIZE],
                        const char *fields[], size_t count, struct outcome *outcome)
{
    enum record_state found = RECORD_GARBLED;
    for (int tries = 0; found == RECORD_GARBLED && tries < READ_TRIES; tries++) {
        memset(record, 0, RECORD_SIZE);
        if (io_read_at(state->fd, record, RECORD_SIZE, (off_t)index * RECORD_SIZE) < 0) {
            outcome_errno(outcome, "cannot read %s", state->path);
            return false;
        }
        found = record_unpack(record, fields, count);
    }
    state->garbled |= found == RECORD_GARBLED;
    for (size_t i = 0; found != RECORD_SOUND && i < count; i++)
        fields[i] = "";
    return true;
}

/* No fields makes an absent record. */
static bool write_record(const struct state *state, size_t index, const char *const fields[],
                         size_t count)
{
    char record[RECORD_SIZE] = "";
    if (count > 0)
        record_pack(record, fields, count);
    return !state->writable ||
           io_write_at(state->fd, record, RECORD_SIZE, (off_t)index * RECORD_SIZE);
}

static int64_t number(const char *field, int64_t highest)
{
    int64_t value;
    return units_parse_count(field, 0, highest, &value) ? value : 0;
}

static bool load(struct state *state, struct outcome *outcome)
{
    char record[RECORD_SIZE];
    const char *fields[4];
    struct history *history = &state->history;
    if (!read_record(state, HISTORY_RECORD, record, fields, 4, outcome))
        return false;
    text_copy(history->highest_id, NAME_SIZE, fields[0]);
    text_copy(history->last_file, NAME_SIZE, fields[1]);
    text_copy(history->last_folder_file, NAME_SIZE, fields[2]);
    history->dead_letters_in_a_row = number(fields[3], INT64_MAX);

    struct failure *failure = &state->failure;
    if (!read_record(state, FAILURE_RECORD, record, fields, 3, outcome))
        return false;
    text_copy(failure->name, sizeof failure->name, strchr(fields[0], '/') ? "" : fields[0]);
    text_copy(failure->reason, sizeof failure->reason, fields[1]);
    failure->time = number(fields[2], INT64_MAX);
    return true;
}

static bool open_for_writing(struct state *state, const struct dir *hidden, struct outcome *outcome)
{
    struct stat status;
    return dir_stat(hidden, "state", &status, outcome) &&
           (status.st_mode == 0 || S_ISREG(status.st_mode) ||
            tree_remove(hidden, "state", outcome)) &&
           (state->fd = create_file(hidden, "state", outcome)) >= 0;
}

static bool open_for_reading(struct state *state, const struct dir *dir, struct outcome *outcome)
{
    struct stat status;
    return dir_stat(dir, STATE_PATH, &status, outcome) &&
           (!S_ISREG(status.st_mode) ||
            (state->fd = dir_open_file(dir, STATE_PATH, &status, outcome)) >= 0);
}

void state_init(struct state *state, const struct spool *spool)
{
    *state = (struct state){.fd = -1, .path = memory_format("%s/" STATE_PATH, spool->dir.path)};
}

bool state_open(struct state *state, const struct spool *spool, struct outcome *outcome)
{
    state->writable = spool->lock >= 0;
    if (!(state->writable ? open_for_writing(state, &spool->hidden, outcome)
                          : open_for_reading(state, &spool->dir, outcome)))
        return false;
    if (state->fd < 0)
        return true;

    struct stat status;
    if (fstat(state->fd, &status) != 0)
        return outcome_errno(outcome, "cannot examine %s", state->path);
    off_t flights = status.st_size / RECORD_SIZE - FIRST_FLIGHT_RECORD;
    if (flights > 0)
        state->flight_records = flights > STATE_MOST_FLIGHTS ? STATE_MOST_FLIGHTS : (size_t)flights;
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
    return write_record(state, HISTORY_RECORD, fields, COUNT_OF(fields)) ||
           outcome_errno(outcome, "cannot write %s", state->path);
}

bool state_save_failure(const struct state *state, struct outcome *outcome)
{
    const struct failure *failure = &state->failure;
    struct short_text time = units_count(failure->time);
    const char *fields[] = {failure->name, failure->reason, time.text};
    return write_record(state, FAILURE_RECORD, fields, *failure->name ? COUNT_OF(fields) : 0) ||
           outcome_errno(outcome, "cannot write %s", state->path);
}

bool state_read_flight(struct state *state, size_t slot, struct flight *flight,
                       struct outcome *outcome)
{
    char record[RECORD_SIZE];
    const char *fields[5];
    if (!read_record(state, FIRST_FLIGHT_RECORD + slot, record, fields, COUNT_OF(fields), outcome))
        return false;
    flight->session.leader = (pid_t)number(fields[0], INT32_MAX);
    flight->session.born_by = number(fields[1], INT64_MAX);
    text_copy(flight->session.pid_scope, sizeof flight->session.pid_scope, fields[2]);
    text_copy(flight->id, sizeof flight->id, fields[3]);
    flight->since = number(fields[4], INT64_MAX);
    return true;
}

bool state_write_flight(const struct state *state, size_t slot, const struct flight *flight)
{
    if (!flight)
        return write_record(state, FIRST_FLIGHT_RECORD + slot, NULL, 0);
    struct short_text leader = units_count(flight->session.leader);
    struct short_text born_by = units_count(flight->session.born_by);
    struct short_text since = units_count(flight->since);
    const char *fields[] = {leader.text, born_by.text, flight->session.pid_scope, flight->id,
                            since.text};
    return write_record(state, FIRST_FLIGHT_RECORD + slot, fields, COUNT_OF(fields));
}

bool state_reset(struct state *state, struct outcome *outcome)
{
    state->flight_records = 0;
    if (ftruncate(state->fd, (off_t)FIRST_FLIGHT_RECORD * RECORD_SIZE) != 0)
        return outcome_errno(outcome, "cannot write %s", state->path);
    return !state->garbled ||
           (state_save_history(state, outcome) && state_save_failure(state, outcome));
}
