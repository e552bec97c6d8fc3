#include "config.h"

#include "report/json.h"

#include <stdio.h>
#include <stdlib.h>

#include "payload/name.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

/* As text, since a double cannot hold every count. */
static void add_count(cJSON *object, const char *key, int64_t count)
{
    cJSON_AddRawToObject(object, key, units_count(count).text);
}

static void add_seconds(cJSON *object, const char *key, nanos duration)
{
    nanos milliseconds = duration / MILLISECOND;
    cJSON_AddNumberToObject(object, key, (double)milliseconds / 1000);
}

/* Adds null and returns false, unless there is a value. */
static bool has_value(cJSON *object, const char *key, bool exists)
{
    if (!exists)
        cJSON_AddNullToObject(object, key);
    return exists;
}

/* Adds an empty object and returns it, or adds null and returns NULL. */
static cJSON *add_object(cJSON *report, const char *key, bool exists)
{
    return has_value(report, key, exists) ? cJSON_AddObjectToObject(report, key) : NULL;
}

static void add_backlog(cJSON *report, const struct survey *survey)
{
    add_count(report, "pending", survey->pending);
    add_count(report, "pendingBytes", survey->pending_bytes);
    text_add_to_json(report, "oldestPayloadId", survey->pending ? survey->oldest_id : NULL);
    if (has_value(report, "oldestAgeSeconds", survey->pending > 0))
        add_seconds(report, "oldestAgeSeconds", survey_age(survey, survey->oldest_published));
}

static void add_consumer(cJSON *report, const struct survey *survey)
{
    cJSON_AddBoolToObject(report, "running", survey->consumer.exists);
    if (has_value(report, "pid", survey->consumer.pid != 0))
        add_count(report, "pid", survey->consumer.pid);
    cJSON *in_flight = cJSON_AddArrayToObject(report, "inFlight");
    for (size_t i = 0; i < survey->in_flight_count; i++) {
        cJSON *handler = cJSON_CreateObject();
        text_add_to_json(handler, "payloadId", survey->in_flight[i].id);
        add_seconds(handler, "seconds", survey_age(survey, survey->in_flight[i].since));
        cJSON_AddItemToArray(in_flight, handler);
    }
}

static void add_failure(cJSON *report, const struct survey *survey)
{
    const struct failure *failure = &survey->failure;
    cJSON *object = add_object(report, "lastFailure", *failure->name != '\0');
    if (!object)
        return;
    char id[NAME_SIZE];
    name_id(failure->name, id);
    text_add_to_json(object, "payloadId", id);
    text_add_to_json(object, "reason", failure->reason);
    text_add_to_json(object, "time", clock_format(failure->time).text);
    text_add_to_json(object, "stderr", survey->stderr_text);
}

static void add_activity(cJSON *report, const struct survey *survey)
{
    text_add_to_json(report, "state", state_phase_name(survey->activity.phase));
    cJSON *retry = add_object(report, "retry", survey->activity.retry_attempt > 0);
    if (retry) {
        add_count(retry, "attempt", survey->activity.retry_attempt);
        add_seconds(retry, "nextInSeconds", survey_until_retry(survey));
    }
    cJSON *success = add_object(report, "lastSuccess", *survey->activity.success_id != '\0');
    if (success) {
        text_add_to_json(success, "payloadId", survey->activity.success_id);
        text_add_to_json(success, "time", clock_format(survey->activity.success_time).text);
    }
    add_count(report, "deadLetters", survey->dead_letters);
    add_count(report, "setAside", survey->set_aside);
    add_count(report, "leftovers", survey->leftovers);
    add_count(report, "trashBytes", survey->trash.entries.bytes + survey->trash.notes.bytes);
    text_add_to_json(report, "redoableSince",
                     survey->trash.since == 0 ? NULL : clock_format(survey->trash.since).text);
}

void json_print(const struct survey *survey)
{
    cJSON *report = cJSON_CreateObject();
    text_add_to_json(report, "directory", survey->directory);
    if (survey->error) {
        text_add_to_json(report, "error", survey->error);
    } else {
        add_backlog(report, survey);
        add_consumer(report, survey);
        add_failure(report, survey);
        add_activity(report, survey);
    }
    cJSON_AddBoolToObject(report, "needsPerson", survey->trouble != NULL);
    char *json = memory_check(cJSON_PrintUnformatted(report));
    puts(json);
    free(json);
    cJSON_Delete(report);
}
