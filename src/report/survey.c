#include "config.h"

#include "report/survey.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "handler/capture.h"
#include "payload/name.h"
#include "report/advice.h"
#include "spool/workdir.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

struct tally {
    struct survey *survey;
    const struct dir *dir;
    char oldest_name[NAME_SIZE];
};

static void count_payload(struct tally *tally, const struct payload *payload)
{
    struct survey *survey = tally->survey;
    int64_t size = S_ISREG(payload->file_status.st_mode) ? payload->file_status.st_size : 0;
    nanos arrival = clock_from_timespec(payload->entry_status.st_ctim);
    survey->pending_bytes =
        size > INT64_MAX - survey->pending_bytes ? INT64_MAX : survey->pending_bytes + size;
    if (arrival < survey->first_arrival)
        survey->first_arrival = arrival;
    if (survey->pending++ > 0 && strcmp(payload->name, tally->oldest_name) > 0)
        return;
    text_copy(tally->oldest_name, sizeof tally->oldest_name, payload->name);
    name_id(payload->name, survey->oldest_id);
    survey->oldest_published = payload_published(payload);
}

static bool count_entry(void *context, const char *name, struct outcome *outcome)
{
    struct tally *tally = context;
    struct survey *survey = tally->survey;
    struct outcome damage;
    survey->set_aside += text_starts_with(name, ASIDE_PREFIX);
    if (name_is_sign_of_stream(name) || strcmp(name, HIDDEN_DIRECTORY) == 0)
        survey->looks_wrong = false;
    if (!name_is_entry(name))
        return true;
    struct payload *payload = payload_examine(tally->dir, name, &damage);
    bool exists = payload->entry_status.st_mode != 0;
    if (exists)
        count_payload(tally, payload);
    else if (damage.kind != OUTCOME_OK)
        *outcome = damage;
    payload_close(payload);
    return exists || damage.kind == OUTCOME_OK;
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

static void read_state(struct survey *survey, const struct state *state)
{
    const struct spool *spool = state->spool;
    struct activity *activity = &survey->activity;
    char bytes[STDERR_TAIL_SIZE + 1];
    *activity = state->activity;
    survey->follows_letter = state->history.dead_letters_in_a_row > 0;
    if (state_has_failure(state)) {
        survey->failure = state->failure;
        size_t length =
            dir_read_file(&spool->dir, HIDDEN_DIRECTORY "/" STDERR_FILE, bytes, sizeof bytes);
        survey->stderr_text = length > 0 ? stderr_tail_escape(bytes, length) : NULL;
    }
    if (!survey->consumer.exists) {
        activity->phase = survey->failure.is_halt ? PHASE_HALTED : PHASE_STOPPED;
        activity->retry_attempt = 0;
    } else if (activity->phase == PHASE_STOPPED) {
        /* It is just starting or ending. */
        activity->phase = survey->pending > 0 ? PHASE_WORKING : PHASE_IDLE;
    }
    if (*survey->failure.name && survey->failure.is_suspect)
        survey->aside_command = advice_set_aside(spool, survey->failure.name);
    if (state->main.fd < 0)
        (void)dest_was_archive(&spool->dir, &survey->is_mere_archive, OUTCOME_IGNORED);
}

/* A directory that has gone counts as empty. */
static void count_dead_letters(struct survey *survey, const struct spool *spool)
{
    char path[PATH_MAX];
    struct outcome outcome;
    struct dir dir = DIR_CLOSED;
    struct queue names = {0};
    if (!spool_read_path(spool, DEAD_LETTERS_FILE, path, &outcome) ||
        !dir_open_path(&dir, path, &outcome) || !letters_list(&dir, spool, &names, &outcome))
        survey->dead_letter_error = outcome.error == ENOENT ? 0 : outcome.error;
    survey->dead_letter_path = memory_string(path);
    survey->dead_letters = (int64_t)names.length;
    const char *name = "";
    for (size_t i = 0; i < SURVEY_LETTERS && (name = queue_after(&names, name)); i++)
        survey->oldest_letters[i] = letters_summarize(&dir, name);
    queue_clear(&names);
    dir_close(&dir);
}

/* What cannot be read there is left out. It stops no delivery, so it needs no person. */
static void measure_trash(struct survey *survey, const struct spool *spool)
{
    struct dir hidden;
    if (!dir_open(&hidden, &spool->dir, HIDDEN_DIRECTORY, OUTCOME_IGNORED))
        return;
    survey->trash = shelves_summarize(&hidden);
    dir_close(&hidden);
}

static bool count_leftover(void *count, const char *name, struct outcome *outcome)
{
    (void)outcome;
    *(int64_t *)count += text_starts_with(name, ENTRY_PREFIX);
    return true;
}

/* Leftovers halt nothing, so a directory that cannot be read counts as empty. */
static void count_leftovers(struct survey *survey, const struct spool *spool)
{
    struct dir dir;
    if (dir_open(&dir, &spool->dir, LEFTOVERS_DIRECTORY, OUTCOME_IGNORED))
        (void)dir_each(&dir, count_leftover, &survey->leftovers, OUTCOME_IGNORED);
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
        read_state(survey, &state);
        survey->time = clock_wall();
        count_dead_letters(survey, spool);
        measure_trash(survey, spool);
        count_leftovers(survey, spool);
    }
    state_close(&state);
    return ok;
}

/* A row of the table has room for the handler's last words, or for the cause of a system error. */
static char *summarize(const char *reason, int error, const char *stderr_text)
{
    if (stderr_text)
        return stderr_tail_last_line(stderr_text);
    return memory_string(error ? strerror(error) : reason);
}

static char *find_trouble(const struct survey *survey, nanos stuck_after)
{
    const struct failure *failure = &survey->failure;
    int64_t dead = survey->dead_letters;
    /* An entry's ctime tells when it arrived, but any chown or link moves that on. */
    nanos since = *failure->name && failure->since < survey->first_arrival ? failure->since
                                                                           : survey->first_arrival;
    if (survey->activity.phase == PHASE_HALTED)
        return summarize(failure->reason, failure->error, survey->stderr_text);
    if (survey->dead_letter_error)
        return memory_format("its dead letters cannot be read: %s",
                             strerror(survey->dead_letter_error));
    if (dead && survey->set_aside)
        return memory_format("%" PRId64 " dead, %" PRId64 " set aside", dead, survey->set_aside);
    if (dead)
        return memory_format("%" PRId64 " dead letter%s", dead, dead == 1 ? "" : "s");
    if (survey->set_aside)
        return memory_format("%" PRId64 " set aside", survey->set_aside);
    if (!survey->is_mere_archive && survey_age(survey, since) > stuck_after &&
        survey_age(survey, survey->activity.success_time) > stuck_after)
        return memory_format("stuck for over %s", units_duration(stuck_after).text);
    return survey->looks_wrong ? memory_string("wrong directory?") : NULL;
}

static char *absolute(const char *path)
{
    char *here = *path == '/' ? NULL : realpath(".", NULL);
    char *whole = here ? memory_format("%s/%s", strcmp(here, "/") == 0 ? "" : here, path)
                       : memory_string(path);
    free(here);
    return whole;
}

bool survey_gather(struct survey *survey, const char *path, nanos stuck_after,
                   struct outcome *outcome)
{
    struct spool spool;
    *survey = (struct survey){.first_arrival = NEVER, .looks_wrong = true};
    bool ok = spool_open(&spool, path, outcome) && survey_spool(survey, &spool, outcome);
    survey->directory = absolute(spool.dir.path ? spool.dir.path : path);
    survey->error = ok ? NULL : memory_string(outcome->reason);
    survey->trouble =
        ok ? find_trouble(survey, stuck_after) : summarize(outcome->reason, outcome->error, NULL);
    if (ok && survey->looks_wrong)
        spool_warn_of_wrong_directory(&spool.dir);
    spool_close(&spool);
    session_forget_processes();
    return ok;
}

void survey_free(struct survey *survey)
{
    free(survey->directory);
    free(survey->trouble);
    free(survey->error);
    for (size_t i = 0; i < SURVEY_LETTERS; i++)
        letters_free_summary(&survey->oldest_letters[i]);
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
    return survey->activity.retry_time > survey->time ? survey->activity.retry_time - survey->time
                                                      : 0;
}
