#include "config.h"

#include "report/status.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/advice.h"
#include "report/json.h"
#include "report/table.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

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

static struct short_text age(const struct survey *survey, nanos then)
{
    return units_duration(survey_age(survey, then));
}

static void print_consumer(const struct survey *survey)
{
    const char *phase = state_phase_name(survey->phase);
    if (survey->consumer.pid)
        print_line("Consumer:", "running (pid %ld), %s", (long)survey->consumer.pid, phase);
    else if (survey->consumer.exists)
        print_line("Consumer:", "running, perhaps on another machine or in another container, %s",
                   phase);
    else
        print_line("Consumer:", "%s", survey->phase == PHASE_HALTED ? phase : "not running");
    if (survey->phase == PHASE_WAITING)
        print_line("", "for its output's reader, DEST's lock, a killed run's handler or a deploy");
    if (survey->retry.attempt)
        print_line("Retry:", "attempt %" PRId64 " in %s", survey->retry.attempt,
                   units_duration(survey_until_retry(survey)).text);

    for (size_t i = 0; i < survey->in_flight_count; i++) {
        const struct handler_record *handler = &survey->in_flight[i];
        print_line("In flight:", "%s for %s (pid %ld%s)", handler->id,
                   age(survey, handler->since).text, (long)handler->session.leader,
                   survey->consumer.exists ? "" : ", left by a killed run");
    }
}

static void print_entries(const struct survey *survey)
{
    if (survey->pending) {
        print_line("Pending:", "%" PRId64 " payload%s, %s", survey->pending,
                   survey->pending == 1 ? "" : "s", units_size(survey->pending_bytes).text);
        print_line("Oldest:", "%s, published %s ago", survey->oldest_id,
                   age(survey, survey->oldest_published).text);
    } else {
        print_line("Pending:", "nothing");
    }
    if (survey->dead_letters)
        print_line("Dead letters:", "%" PRId64 " in %s", survey->dead_letters,
                   survey->dead_letter_path);
    if (survey->set_aside)
        print_line("Set aside:", "%" PRId64 ", named " ADVICE_ASIDE_PREFIX "* in the directory",
                   survey->set_aside);
    if (*survey->success_id)
        print_line("Last success:", "%s, %s ago", survey->success_id,
                   age(survey, survey->success_time).text);
}

static void print_failure(const struct survey *survey)
{
    const struct failure *failure = &survey->failure;
    print_line("Last failure:", "%s, %s ago", failure->name, age(survey, failure->time).text);
    print_line("", "%s", failure->reason);
    /* It is escaped already, and keeps its tabs. */
    for (const char *line = survey->stderr_text; line && *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("%-14s| %.*s\n", line == survey->stderr_text ? "Its stderr:" : "", length, line);
        line += length;
    }
}

static void print_halt(const struct survey *survey)
{
    const struct failure *halt = &survey->halt;
    if (!survey->halted_on_failure) {
        print_line("Halted:", "%s%s%s ago", halt->name, *halt->name ? ", " : "",
                   age(survey, halt->time).text);
        print_line("", "%s", halt->reason);
    }
    print_line("Next step:", ADVICE_RUN_AGAIN "%s",
               survey->aside_command ? ", or set the entry aside:" : ".");
    if (survey->aside_command)
        print_line("", "%s", survey->aside_command);
}

static void print_text(const struct survey *survey)
{
    print_line("Directory:", "%s", survey->directory);
    print_consumer(survey);
    print_entries(survey);
    if (*survey->failure.name)
        print_failure(survey);
    if (survey->phase == PHASE_HALTED)
        print_halt(survey);
}

bool status_print_one(const char *path, bool as_json, struct outcome *outcome)
{
    struct survey survey;
    bool ok = survey_gather(&survey, path, outcome);
    if (ok)
        (as_json ? json_print : print_text)(&survey);
    survey_free(&survey);
    return ok;
}

bool status_print_many(char *const *paths, size_t count, bool as_json)
{
    struct survey *surveys = memory_zeroed(count, sizeof *surveys);
    bool read_all = true;
    for (size_t i = 0; i < count; i++) {
        read_all &= survey_gather(&surveys[i], paths[i], OUTCOME_IGNORED);
        if (as_json)
            json_print(&surveys[i]);
    }
    if (!as_json)
        table_print(surveys, count);
    for (size_t i = 0; i < count; i++)
        survey_free(&surveys[i]);
    free(surveys);
    return read_all;
}
