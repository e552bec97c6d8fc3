#include "config.h"

#include "report/survey.h"

#include <stdlib.h>
#include <string.h>

#include "payload/name.h"
#include "util/memory.h"
#include "util/text.h"

struct tally {
    struct survey *survey;
    const struct dir *dir;
    char oldest_name[NAME_SIZE];
    bool failed_entry_seen;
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
        survey->pending_bytes += file->st_size;
    if (survey->pending++ == 0 || strcmp(name, tally->oldest_name) < 0)
        note_oldest(tally, name, &status, folder);
    tally->failed_entry_seen |= strcmp(name, survey->failure.name) == 0;
    payload_close(folder);
    return true;
}

static bool read_flights(struct survey *survey, struct state *state, struct outcome *outcome)
{
    survey->flights = memory_zeroed(state->handler_count + 1, sizeof *survey->flights);
    for (size_t slot = 0; slot < state->handler_count; slot++) {
        struct handler_record *flight = &survey->flights[survey->flight_count];
        if (!state_read_handler(state, slot, flight, outcome))
            return false;
        /* A running consumer vouches for its records, even from where we cannot see its children.
         */
        if (*flight->id && (survey->consumer.exists || handler_record_is_live(flight)))
            survey->flight_count++;
    }
    return true;
}

bool survey_take(struct survey *survey, const struct spool *spool, struct outcome *outcome)
{
    struct state state;
    *survey = (struct survey){0};
    state_init(&state, spool);
    bool ok = spool_probe(spool, &survey->consumer, outcome) &&
              state_open(&state, spool, outcome) && read_flights(survey, &state, outcome);
    survey->failure = state.failure;
    survey->time = clock_wall();
    state_close(&state);

    struct tally tally = {.survey = survey, .dir = &spool->dir};
    ok = ok && dir_each(&spool->dir, count_entry, &tally, outcome);
    if (!tally.failed_entry_seen)
        survey->failure.name[0] = '\0';
    return ok;
}

void survey_free(struct survey *survey)
{
    free(survey->flights);
}
