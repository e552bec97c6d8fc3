#include "config.h"

#include "spool/activity.h"

#include <limits.h>
#include <string.h>

#include "fs/record.h"
#include "fs/tree.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"
#include "util/units.h"

#define ACTIVITY_FILE "activity"
#define STDERR_FILE "stderr"
#define DEAD_LETTERS_FILE "dead-letters"

/* A write for each success would cost a fast worker a few percent. */
#define SUCCESS_DELAY (20 * MILLISECOND)

enum {
    PHASE_RECORD,
    HALT_RECORD,
    EXTENSIONS_RECORD
};

_Static_assert(sizeof(struct failure) + RECORD_NUMBER_ROOM <= RECORD_ROOM, "a halt fits");
_Static_assert(HISTORY_EXTENSIONS *NAME_SIZE <= RECORD_ROOM, "the double_extensions fit");

const char *activity_phase_name(enum phase phase)
{
    static const char *const names[] = {
        [PHASE_STOPPED] = "stopped",   [PHASE_IDLE] = "idle",       [PHASE_WORKING] = "working",
        [PHASE_RETRYING] = "retrying", [PHASE_WAITING] = "waiting", [PHASE_STOPPING] = "stopping",
        [PHASE_HALTED] = "halted"};
    return names[phase];
}

void activity_init(struct activity *activity, const struct spool *spool)
{
    *activity = (struct activity){.spool = spool, .fd = -1, .save_at = NEVER};
}

void activity_close(struct activity *activity)
{
    fd_close(&activity->fd);
}

static bool is_writable(const struct activity *activity)
{
    return activity->spool->lock >= 0;
}

static void warn(struct activity *activity, const struct outcome *outcome)
{
    if (!activity->has_warned && is_writable(activity))
        message_warn("%s; --status may be out of date", outcome->reason);
    activity->has_warned = true;
}

static void warn_of_errno(struct activity *activity, const char *verb)
{
    struct outcome outcome;
    dir_fail(&activity->spool->dir, HIDDEN_DIRECTORY "/" ACTIVITY_FILE, verb, &outcome);
    warn(activity, &outcome);
}

static void read_record(struct activity *activity, size_t index, size_t count,
                        struct record *record)
{
    if (!record_read(activity->fd, index, count, record))
        warn_of_errno(activity, "read");
}

static void write_record(struct activity *activity, size_t index, const char *const fields[],
                         size_t count)
{
    if (is_writable(activity) && !record_write(activity->fd, index, fields, count))
        warn_of_errno(activity, "write");
}

/* Returns whether there was one. */
static bool load_phase(struct activity *activity)
{
    struct record record;
    read_record(activity, PHASE_RECORD, 5, &record);
    for (int phase = 0; phase < PHASE_HALTED; phase++) {
        if (strcmp(record.fields[0], activity_phase_name((enum phase)phase)) == 0)
            activity->phase = (enum phase)phase;
    }
    activity->retry.attempt = record_number(record.fields[1], INT64_MAX);
    activity->retry.time = record_number(record.fields[2], INT64_MAX);
    text_copy(activity->success_id, sizeof activity->success_id, record.fields[3]);
    activity->success_time = record_number(record.fields[4], INT64_MAX);
    return *record.fields[0] != '\0';
}

static void load_halt(struct activity *activity)
{
    struct record record;
    struct failure *halt = &activity->halt;
    read_record(activity, HALT_RECORD, 4, &record);
    text_copy(halt->name, sizeof halt->name, strchr(record.fields[0], '/') ? "" : record.fields[0]);
    text_copy(halt->reason, sizeof halt->reason, record.fields[1]);
    halt->time = record_number(record.fields[2], INT64_MAX);
    activity->halt_is_suspect = record_number(record.fields[3], 1) == 1;
}

void activity_open(struct activity *activity, struct state *state)
{
    struct outcome outcome;
    if (!spool_open_file(activity->spool, ACTIVITY_FILE, &activity->fd, &outcome))
        warn(activity, &outcome);
    load_halt(activity);
    /* The first release kept only the state. Its system errors all start with that word. */
    if (!load_phase(activity) && *state->failure.name)
        activity_save_halt(activity, &state->failure,
                           !text_starts_with(state->failure.reason, "cannot "));

    struct record record;
    read_record(activity, EXTENSIONS_RECORD, HISTORY_EXTENSIONS, &record);
    for (size_t i = 0; i < HISTORY_EXTENSIONS; i++)
        text_copy(state->history.double_extensions[i], NAME_SIZE, record.fields[i]);
}

void activity_set_phase(struct activity *activity, enum phase phase, struct retry retry)
{
    if (phase != activity->phase || retry.time != activity->retry.time)
        activity->save_at = 0;
    activity->phase = phase;
    activity->retry = retry;
}

void activity_set_success(struct activity *activity, const char *id)
{
    text_copy(activity->success_id, sizeof activity->success_id, id);
    activity->success_time = clock_wall();
    if (activity->save_at == NEVER)
        activity->save_at = clock_now() + SUCCESS_DELAY;
}

nanos activity_save(struct activity *activity)
{
    if (clock_now() < activity->save_at)
        return activity->save_at;
    activity->save_at = NEVER;
    struct short_text attempt = units_count(activity->retry.attempt);
    struct short_text retry_time = units_count(activity->retry.time);
    struct short_text success_time = units_count(activity->success_time);
    const char *fields[] = {activity_phase_name(activity->phase), attempt.text, retry_time.text,
                            activity->success_id, success_time.text};
    write_record(activity, PHASE_RECORD, fields, COUNT_OF(fields));
    return NEVER;
}

void activity_save_halt(struct activity *activity, const struct failure *halt, bool is_suspect)
{
    activity->halt = halt ? *halt : (struct failure){0};
    activity->halt_is_suspect = is_suspect;
    struct short_text time = units_count(activity->halt.time);
    const char *fields[] = {activity->halt.name, activity->halt.reason, time.text,
                            is_suspect ? "1" : "0"};
    write_record(activity, HALT_RECORD, fields, halt ? COUNT_OF(fields) : 0);
}

void activity_save_extensions(struct activity *activity, const struct history *history)
{
    const char *fields[HISTORY_EXTENSIONS];
    for (size_t i = 0; i < HISTORY_EXTENSIONS; i++)
        fields[i] = history->double_extensions[i];
    write_record(activity, EXTENSIONS_RECORD, fields, HISTORY_EXTENSIONS);
}

static void save_file(struct activity *activity, const char *name, struct contents contents)
{
    const struct dir *hidden = &activity->spool->hidden;
    struct outcome outcome;
    if (is_writable(activity) &&
        !(contents.length > 0 ? create_file_with(hidden, name, contents, &outcome)
                              : tree_remove(hidden, name, &outcome)))
        warn(activity, &outcome);
}

void activity_save_stderr(struct activity *activity, struct contents text)
{
    save_file(activity, STDERR_FILE, text);
}

void activity_save_dead_letters(struct activity *activity, const char *path)
{
    char stored[PATH_MAX];
    if (activity_read_dead_letters(activity->spool, stored, sizeof stored) == 0 ||
        strcmp(stored, path) != 0)
        save_file(activity, DEAD_LETTERS_FILE,
                  (struct contents){.bytes = path, .length = strlen(path)});
}

size_t activity_read_stderr(const struct spool *spool, char *bytes, size_t size)
{
    return dir_read_file(&spool->dir, HIDDEN_DIRECTORY "/" STDERR_FILE, bytes, size);
}

size_t activity_read_dead_letters(const struct spool *spool, char *path, size_t size)
{
    return dir_read_file(&spool->dir, HIDDEN_DIRECTORY "/" DEAD_LETTERS_FILE, path, size);
}
