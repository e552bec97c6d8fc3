#include "config.h"

#include "report/survey.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "handler/stderr_tail.h"
#include "payload/name.h"
#include "report/advice.h"
#include "util/memory.h"
#include "util/text.h"

struct tally {
    struct survey *survey;
    const struct dir *dir;
    char oldest_name[NAME_SIZE];
};

static void note_oldest(struct tally *tally, const char *name, const struct stat *status,
                        const struct payload *folder)
{
    struct survey *survey = tally->survey;
    text_copy(tally->oldest_name, sizeof tally->oldest_name, name);
    name_id(name, survey->oldest_id);
    const char *published = folder ? folder->metadata.published : NULL;
    if (!published || !clock_parse(published, &survey->oldest_published))
        survey->oldest_published = clock_from_timespec(status->st_mtim);
}

static bool count_entry(void *context, const char *name, struct outcome *outcome)
{
    struct tally *tally = context;
    struct survey *survey = tally->survey;
    struct stat status;
    survey->set_aside += text_starts_with(name, ADVICE_ASIDE_PREFIX);
    if (!name_is_entry(name))
        return true;
    if (!dir_stat(tally->dir, name, &status, outcome))
        return false;
    if (status.st_mode == 0)
        return true;

    struct outcome damage;
    struct payload *folder =
        S_ISDIR(status.st_mode) ? payload_examine(tally->dir, name, &damage) : NULL;
    const struct stat *file = folder ? &folder->file_status : &status;
    if (S_ISREG(file->st_mode))
        survey->pending_bytes = file->st_size > INT64_MAX - survey->pending_bytes
                                    ? INT64_MAX
                                    : survey->pending_bytes + file->st_size;
    if (survey->pending++ == 0 || strcmp(name, tally->oldest_name) < 0)
        note_oldest(tally, name, &status, folder);
    payload_close(folder);
    return true;
}

static bool read_handlers(struct survey *survey, struct state *state, struct outcome *outcome)
{
    survey->in_flight = memory_zeroed(state->handler_count + 1, sizeof *survey->in_flight);
    for (size_t i = 0; i < state->handler_count; i++) {
        struct handler_record *record = &survey->in_flight[survey->in_flight_count];
        if (!state_read_handler(state, i, record, outcome))
            return false;
        /* While a consumer runs we believe its records, even if we cannot see its children. */
        if (*record->id && (survey->consumer.exists || handler_record_is_live(record)))
            survey->in_flight_count++;
    }
    return true;
}

static void read_failure(struct survey *survey, const struct spool *spool,
                         const struct failure *failure)
{
    if (!*failure->name || !spool_has_name(spool, failure->name))
        return;
    survey->failure = *failure;
    char bytes[STDERR_TAIL_SIZE + 1];
    size_t length = state_read_stderr(spool, bytes, sizeof bytes);
    /* A full tail may begin in the middle of a character. */
    size_t start = 0;
    while (length == STDERR_TAIL_SIZE && start < 3 && (bytes[start] & 0xc0) == 0x80)
        start++;
    if (length > 0)
        survey->stderr_text = text_escape_lines(bytes + start, length - start);
}

static void read_activity(struct survey *survey, const struct spool *spool,
                          const struct state *state)
{
    const struct failure *halt = &state->halt;
    text_copy(survey->success_id, sizeof survey->success_id, state->success_id);
    survey->success_time = state->success_time;
    if (survey->consumer.exists && state->phase != PHASE_STOPPED) {
        survey->phase = state->phase;
        survey->retry = state->retry;
    } else if (survey->consumer.exists) {
        /* It is just starting or ending, or is of a release that stores no phase. */
        survey->phase = survey->pending > 0 ? PHASE_WORKING : PHASE_IDLE;
    } else if (*halt->reason && (!*halt->name || spool_has_name(spool, halt->name))) {
        survey->phase = PHASE_HALTED;
        survey->halt = *halt;
        survey->halted_on_failure = *survey->failure.name && state_halted_on_failure(state);
        if (*halt->name && state->halt_is_suspect)
            survey->aside_command = advice_set_aside(spool, halt->name);
    }
}

static bool count_dead_letter(void *count, const char *name, struct outcome *outcome)
{
    (void)outcome;
    *(int64_t *)count += name_is_entry(name);
    return true;
}

/* A directory that has gone, or that we may not read, counts as empty. */
static void count_dead_letters(struct survey *survey, const struct spool *spool)
{
    char path[PATH_MAX];
    struct dir dir;
    if (state_read_dead_letters(spool, path, sizeof path) == 0 ||
        !dir_open_path(&dir, path, OUTCOME_IGNORED))
        return;
    survey->dead_letter_path = memory_string(path);
    (void)dir_each(&dir, count_dead_letter, &survey->dead_letters, OUTCOME_IGNORED);
    dir_close(&dir);
}

/* The listing comes first, since it is slow and what the consumer does is soon out of date. */
static bool survey_spool(struct survey *survey, const struct spool *spool, struct outcome *outcome)
{
    struct tally tally = {.survey = survey, .dir = &spool->dir};
    struct state state;
    state_init(&state, spool);
    bool ok = dir_each(&spool->dir, count_entry, &tally, outcome) &&
              spool_probe(spool, &survey->consumer, outcome) && state_open(&state, outcome) &&
              read_handlers(survey, &state, outcome);
    if (ok) {
        read_failure(survey, spool, &state.failure);
        read_activity(survey, spool, &state);
        survey->time = clock_wall();
        count_dead_letters(survey, spool);
    }
    state_close(&state);
    return ok;
}

static char *absolute(const char *path)
{
    char *here = *path == '/' ? NULL : realpath(".", NULL);
    char *whole = here ? memory_format("%s/%s", strcmp(here, "/") == 0 ? "" : here, path)
                       : memory_string(path);
    free(here);
    return whole;
}

bool survey_gather(struct survey *survey, const char *path, struct outcome *outcome)
{
    struct spool spool;
    *survey = (struct survey){0};
    bool ok = spool_open(&spool, path, outcome) && survey_spool(survey, &spool, outcome);
    survey->directory = absolute(spool.dir.path ? spool.dir.path : path);
    survey->error = ok ? NULL : memory_string(outcome->reason);
    spool_close(&spool);
    session_forget_processes();
    return ok;
}

void survey_free(struct survey *survey)
{
    free(survey->directory);
    free(survey->error);
    free(survey->in_flight);
    free(survey->stderr_text);
    free(survey->aside_command);
    free(survey->dead_letter_path);
}

nanos survey_age(const struct survey *survey, nanos then)
{
    return then < survey->time ? survey->time - then : 0;
}

nanos survey_until_retry(const struct survey *survey)
{
    return survey->retry.time > survey->time ? survey->retry.time - survey->time : 0;
}
