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
#include "spool/workdir.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

#define ROW "%-2s%-*s %-8s %7s %6s %7s"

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
    printf("%-*s%s\n", label ? 14 : 0, label ? label : "", shown);
    free(shown);
    free(raw);
}

static struct short_text age(const struct survey *survey, nanos then)
{
    return units_duration(survey_age(survey, then));
}

static void print_consumer(const struct survey *survey)
{
    const char *phase = state_phase_name(survey->activity.phase);
    if (survey->consumer.pid)
        print_line("Consumer:", "running (pid %ld), %s", (long)survey->consumer.pid, phase);
    else if (survey->consumer.exists)
        print_line("Consumer:", "running, perhaps on another machine or in another container, %s",
                   phase);
    else
        print_line("Consumer:", "%s",
                   survey->activity.phase == PHASE_HALTED ? phase : "not running");
    if (survey->activity.phase == PHASE_WAITING)
        print_line("", "for a reader, a writer, a lock, a killed run's handler or room");
    if (survey->activity.retry_attempt)
        print_line("Retry:", "attempt %" PRId64 " in %s", survey->activity.retry_attempt,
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

static void print_trash(const struct survey *survey)
{
    const struct trash_summary *trash = &survey->trash;
    bool has_only_notes = trash->entries.inodes == 0;
    print_line("Trash:", "%s%s; --redo reaches back %s",
               units_size(trash->entries.bytes + trash->notes.bytes).text,
               has_only_notes ? " of notes on what was archived, and no payloads" : "",
               age(survey, trash->since).text);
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
    if (survey->leftovers)
        print_line("Leftovers:", "%" PRId64 " in %s/" LEFTOVERS_DIRECTORY, survey->leftovers,
                   survey->directory);
    if (*survey->activity.success_id)
        print_line("Last success:", "%s, %s ago", survey->activity.success_id,
                   age(survey, survey->activity.success_time).text);
    if (survey->trash.since > 0)
        print_trash(survey);
}

static void print_failure(const struct survey *survey)
{
    const struct failure *failure = &survey->failure;
    print_line("Last failure:", "%s, %s ago", failure->name, age(survey, failure->time).text);
    print_line("", "%s", failure->reason);
    if (failure->lacks_stderr)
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
    if (!*survey->failure.name) {
        print_line("Halted:", "%s ago", age(survey, survey->failure.time).text);
        print_line("", "%s", survey->failure.reason);
    }
    /* Letters that come back only after the next run would be out of order. */
    print_line("Next step:", "%s%s",
               survey->dead_letters && survey->follows_letter
                   ? "Fix the cause, requeue, and then run again"
                   : ADVICE_RUN_AGAIN,
               survey->aside_command ? ", or set the entry aside:" : ".");
    if (survey->aside_command)
        print_line("", "%s", survey->aside_command);
}

static void print_text(const struct survey *survey)
{
    print_line("Directory:", "%s", survey->directory);
    if (survey->trouble && survey->activity.phase != PHASE_HALTED)
        print_line("Attention:", "%s", survey->trouble);
    print_consumer(survey);
    print_entries(survey);
    if (*survey->failure.name)
        print_failure(survey);
    if (survey->activity.phase == PHASE_HALTED)
        print_halt(survey);
}

/* The largest unit alone, as 3d or 45s. */
static struct short_text brief(nanos duration)
{
    struct short_text text = units_duration(duration / SECOND * SECOND);
    text.text[strcspn(text.text, " ")] = '\0';
    return duration < SECOND ? (struct short_text){"0s"} : text;
}

static char *remark(const struct survey *survey)
{
    nanos longest = 0;
    for (size_t i = 0; i < survey->in_flight_count; i++) {
        nanos running = survey_age(survey, survey->in_flight[i].since);
        longest = running > longest ? running : longest;
    }
    if (survey->trouble)
        return text_escaped(survey->trouble);
    if (survey->activity.retry_attempt)
        return memory_format("attempt %" PRId64 " in %s", survey->activity.retry_attempt,
                             brief(survey_until_retry(survey)).text);
    return longest >= SECOND ? memory_format("a handler has run %s", brief(longest).text) : NULL;
}

static void print_row(const struct survey *survey, size_t prefix, int name_width)
{
    const struct activity *activity = &survey->activity;
    char *name = text_escaped(survey->directory + prefix);
    char *note = remark(survey);
    printf(ROW "%s%s\n", survey->trouble ? "!" : "", name_width, name,
           survey->error ? "error" : state_phase_name(activity->phase),
           survey->error ? "-" : units_count(survey->pending).text,
           survey->pending ? brief(survey_age(survey, survey->oldest_published)).text : "-",
           *activity->success_id ? brief(survey_age(survey, activity->success_time)).text : "-",
           note ? "  " : "", note ? note : "");
    free(name);
    free(note);
}

/* The length of the directory that holds them all, with its last slash. */
static size_t common_prefix(const struct survey *surveys, size_t count)
{
    const char *first = surveys[0].directory;
    size_t prefix = 0;
    for (size_t at = 0; first[at]; at++) {
        for (size_t i = 0; i < count; i++) {
            if (surveys[i].directory[at] != first[at] || !surveys[i].directory[at + 1])
                return prefix;
        }
        if (first[at] == '/' && at > 0)
            prefix = at + 1;
    }
    return prefix;
}

static void print_table(const struct survey *surveys, size_t count, size_t needy, bool only_marked)
{
    size_t prefix = common_prefix(surveys, count);
    int width = (int)strlen("STREAM");
    for (size_t i = 0; i < count; i++) {
        int length = (int)strlen(surveys[i].directory + prefix);
        width = length > width ? length : width;
    }
    if (prefix > 0)
        print_line(NULL, "Streams in %.*s:", (int)prefix - 1, surveys[0].directory);
    printf(ROW "  NOTE\n", "", width, "STREAM", "STATE", "PENDING", "OLDEST", "LAST OK");
    for (size_t i = 0; i < count; i++) {
        if (surveys[i].trouble || !only_marked)
            print_row(&surveys[i], prefix, width);
    }
    if (needy == 0)
        puts("No stream needs a person.");
    else
        printf("%zu of %zu need%s a person (!). Give --status one DIR alone for its details.\n",
               needy, count, needy == 1 ? "s" : "");
}

static bool report_one(const char *path, struct criteria criteria, bool as_json,
                       struct outcome *outcome)
{
    struct survey survey;
    bool ok = survey_gather(&survey, path, criteria.stuck_after, outcome);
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
    size_t needy = 0;
    for (size_t i = 0; i < streams->count; i++) {
        read_all &=
            survey_gather(&surveys[i], streams->paths[i], criteria.stuck_after, OUTCOME_IGNORED);
        needy += surveys[i].trouble != NULL;
        if (as_json)
            json_print(&surveys[i]);
    }
    if (!as_json && (needy > 0 || !criteria.is_check))
        print_table(surveys, streams->count, needy, criteria.is_check);
    for (size_t i = 0; i < streams->count; i++)
        survey_free(&surveys[i]);
    free(surveys);
    if (criteria.is_check)
        return needy > 0 ? STATUS_NEEDS_PERSON : STATUS_DONE;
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
