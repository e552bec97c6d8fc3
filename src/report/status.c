#include "config.h"

#include "report/status.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "payload/name.h"
#include "report/advice.h"
#include "report/json.h"
#include "report/table.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

struct streams {
    char **paths;
    size_t count;
    bool has_expanded; /* some came from a directory of streams */
};

PRINTF_LIKE(2, 3) static void print_line(const char *label, const char *format, ...)
{
    char *raw = NULL;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&raw, format, values);
    va_end(values);
    char *shown = text_escaped(memory_check(length < 0 ? NULL : raw));
    printf("%-14s%s\n", label, shown);
    free(shown);
    free(raw);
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

static void print_dead_letters(const struct survey *survey)
{
    print_line("Dead letters:", "%" PRId64 " in %s", survey->dead_letters,
               survey->dead_letter_path);
    for (size_t i = 0; i < SURVEY_LETTERS && survey->oldest_letters[i].name; i++) {
        const struct letter_summary *letter = &survey->oldest_letters[i];
        print_line("", "%s: %s", letter->name, letter->reason);
        if (*letter->error)
            print_line("", "| %s", letter->error);
    }
    char *command = advice_requeue(survey->directory);
    print_line("After a fix:", "%s", command);
    free(command);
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
        print_dead_letters(survey);
    if (survey->set_aside)
        print_line("Set aside:", "%" PRId64 ", named " ASIDE_PREFIX "* in the directory",
                   survey->set_aside);
    if (*survey->success_id)
        print_line("Last success:", "%s, %s ago", survey->success_id,
                   age(survey, survey->success_time).text);
    if (survey->redoable_since != NEVER)
        print_line("Trash:", "%s; --redo reaches back %s", units_size(survey->trash_bytes).text,
                   age(survey, survey->redoable_since).text);
}

static void print_failure(const struct survey *survey)
{
    const struct failure *failure = &survey->failure;
    print_line("Last failure:", "%s, %s ago", failure->name, age(survey, failure->time).text);
    print_line("", "%s", failure->reason);
    if (survey->lacks_stderr)
        print_line("Its stderr:", "not kept; --capture-stderr would show it here");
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
    if (survey->trouble && survey->phase != PHASE_HALTED)
        print_line("Attention:", "%s", survey->trouble);
    print_consumer(survey);
    print_entries(survey);
    if (*survey->failure.name)
        print_failure(survey);
    if (survey->phase == PHASE_HALTED)
        print_halt(survey);
}

static bool report_one(const char *path, struct criteria criteria, bool as_json,
                       struct outcome *outcome)
{
    struct survey survey;
    bool ok = survey_gather(&survey, path, criteria, outcome);
    if (ok)
        (as_json ? json_print : print_text)(&survey);
    survey_free(&survey);
    return ok;
}

static enum exit_status report_many(const struct streams *streams, struct criteria criteria,
                                    bool as_json)
{
    struct survey *surveys = memory_zeroed(streams->count, sizeof *surveys);
    bool read_all = true;
    bool needs_person = false;
    for (size_t i = 0; i < streams->count; i++) {
        read_all &= survey_gather(&surveys[i], streams->paths[i], criteria, OUTCOME_IGNORED);
        needs_person |= surveys[i].trouble != NULL;
        if (as_json)
            json_print(&surveys[i]);
    }
    if (!as_json && (needs_person || !criteria.is_check))
        table_print(surveys, streams->count, criteria.is_check);
    for (size_t i = 0; i < streams->count; i++)
        survey_free(&surveys[i]);
    free(surveys);
    if (criteria.is_check)
        return needs_person ? STATUS_NEEDS_PERSON : STATUS_DONE;
    return read_all ? STATUS_DONE : STATUS_SYSTEM;
}

static void add_path(struct streams *streams, char *path)
{
    streams->paths = memory_grow(streams->paths, streams->count, sizeof *streams->paths);
    streams->paths[streams->count++] = path;
}

static void add_streams(struct streams *streams, const char *path)
{
    struct dir dir;
    struct queue names = {0};
    if (dir_open_path(&dir, path, OUTCOME_IGNORED))
        spool_find_streams(&dir, &names);
    dir_close(&dir);
    if (names.length == 0)
        add_path(streams, memory_string(path));
    for (const char *name = ""; (name = queue_after(&names, name));)
        add_path(streams,
                 memory_format("%s%s%s", path, text_ends_with(path, "/") ? "" : "/", name));
    streams->has_expanded |= names.length > 0;
    queue_clear(&names);
}

bool status_report(char *const *paths, size_t count, struct criteria criteria, bool as_json,
                   enum exit_status *status, struct outcome *outcome)
{
    struct streams streams = {0};
    const char *home = getenv("HOME");
    char *usual = memory_format("%s/hypermass/subscriptions", home ? home : "~");
    for (size_t i = 0; i == 0 || i < count; i++)
        add_streams(&streams, count > 0 ? paths[i] : usual);
    free(usual);

    bool is_one = streams.count == 1 && !streams.has_expanded && !criteria.is_check;
    *status = is_one ? STATUS_DONE : report_many(&streams, criteria, as_json);
    bool ok = !is_one || report_one(streams.paths[0], criteria, as_json, outcome);
    for (size_t i = 0; i < streams.count; i++)
        free(streams.paths[i]);
    free(streams.paths);
    return ok;
}
