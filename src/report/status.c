#include "config.h"

#include "report/status.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "payload/name.h"
#include "report/advice.h"
#include "report/survey.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

/* Never negative: the publisher's clock is not ours. */
static nanos age(const struct survey *survey, nanos then)
{
    return then < survey->time ? survey->time - then : 0;
}

static void add_seconds(cJSON *object, const char *key, nanos duration)
{
    nanos milliseconds = duration / MILLISECOND;
    cJSON_AddNumberToObject(object, key, (double)milliseconds / 1000);
}

static void add_failure(cJSON *report, const struct failure *failure)
{
    if (!*failure->name) {
        cJSON_AddNullToObject(report, "lastFailure");
        return;
    }
    char id[NAME_SIZE];
    name_id(failure->name, id);
    cJSON *object = cJSON_AddObjectToObject(report, "lastFailure");
    text_add_to_json(object, "payloadId", id);
    text_add_to_json(object, "reason", failure->reason);
    text_add_to_json(object, "time", clock_format(failure->time).text);
}

static void print_json(const struct survey *survey)
{
    cJSON *report = cJSON_CreateObject();
    cJSON_AddRawToObject(report, "pending", units_count(survey->pending).text);
    cJSON_AddRawToObject(report, "pendingBytes", units_count(survey->pending_bytes).text);
    text_add_to_json(report, "oldestPayloadId", survey->pending ? survey->oldest_id : NULL);
    if (survey->pending)
        add_seconds(report, "oldestAgeSeconds", age(survey, survey->oldest_published));
    else
        cJSON_AddNullToObject(report, "oldestAgeSeconds");
    cJSON_AddBoolToObject(report, "running", survey->consumer.exists);
    if (survey->consumer.pid)
        cJSON_AddNumberToObject(report, "pid", survey->consumer.pid);
    else
        cJSON_AddNullToObject(report, "pid");

    cJSON *in_flight = cJSON_AddArrayToObject(report, "inFlight");
    for (size_t i = 0; i < survey->flight_count; i++) {
        cJSON *flight = cJSON_CreateObject();
        text_add_to_json(flight, "payloadId", survey->flights[i].id);
        add_seconds(flight, "seconds", age(survey, survey->flights[i].since));
        cJSON_AddItemToArray(in_flight, flight);
    }
    add_failure(report, &survey->failure);

    char *json = memory_check(cJSON_PrintUnformatted(report));
    puts(json);
    free(json);
    cJSON_Delete(report);
}

PRINTF_LIKE(2, 3) static void print_line(const char *label, const char *format, ...)
{
    char raw[2 * REASON_SIZE];
    char shown[2 * REASON_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(raw, sizeof raw, format, values);
    va_end(values);
    text_escape(shown, sizeof shown, raw);
    printf("%-14s%s\n", label, shown);
}

static void print_consumer(const struct survey *survey)
{
    if (survey->consumer.pid)
        print_line("Consumer:", "running (pid %ld)", (long)survey->consumer.pid);
    else if (survey->consumer.exists)
        print_line("Consumer:", "running, on another machine or in another container");
    else
        print_line("Consumer:", "%s", *survey->failure.name ? "halted" : "not running");

    for (size_t i = 0; i < survey->flight_count; i++) {
        const struct handler_record *flight = &survey->flights[i];
        print_line("In flight:", "%s for %s (pid %ld%s)", flight->id,
                   units_duration(age(survey, flight->since)).text, (long)flight->session.leader,
                   survey->consumer.exists ? "" : ", left by a killed run");
    }
}

static void print_failure(const struct survey *survey, const struct spool *spool)
{
    const struct failure *failure = &survey->failure;
    print_line("Last failure:", "%s, %s ago", failure->name,
               units_duration(age(survey, failure->time)).text);
    print_line("", "%s", failure->reason);
    if (survey->consumer.exists)
        return;
    char *aside = advice_set_aside(spool, failure->name);
    print_line("Next step:", ADVICE_RUN_AGAIN ", or set the entry aside:");
    print_line("", "%s", aside);
    free(aside);
}

static void print_text(const struct survey *survey, const struct spool *spool)
{
    print_line("Directory:", "%s", spool->dir.path);
    print_consumer(survey);
    if (survey->pending) {
        print_line("Pending:", "%" PRId64 " payload%s, %s", survey->pending,
                   survey->pending == 1 ? "" : "s", units_size(survey->pending_bytes).text);
        print_line("Oldest:", "%s, published %s ago", survey->oldest_id,
                   units_duration(age(survey, survey->oldest_published)).text);
    } else {
        print_line("Pending:", "nothing");
    }
    if (*survey->failure.name)
        print_failure(survey, spool);
}

bool status_print(const struct spool *spool, bool as_json, struct outcome *outcome)
{
    struct survey survey;
    bool ok = survey_take(&survey, spool, outcome);
    if (ok && as_json)
        print_json(&survey);
    else if (ok)
        print_text(&survey, spool);
    survey_free(&survey);
    return ok;
}
