#include "config.h"

#include "report/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

#define WIDTH 80
#define WIDEST_NAME 20
#define CELLS " %-8s %7s %6s %7s  "
#define CELLS_WIDTH 34
#define MARK_WIDTH 2
#define ELLIPSIS ".."

/* Between two runs of cron a stream is stopped too, and that is no cause for alarm. */
#define LONGEST_REST HOUR

/* Of one byte of printable UTF-8. From U+1000 on, a character is taken to be a wide one. */
static size_t columns_of(char byte)
{
    unsigned char code = (unsigned char)byte;
    if (code < 0x80 || code >= 0xc0)
        return code > 0xe0 ? 2 : 1;
    return 0;
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += columns_of(*text);
    return width;
}

/* Prints it escaped. If it is too wide, it keeps `tail` columns of its end. Returns the width. */
static size_t print_fitted(const char *raw, size_t width, size_t tail)
{
    char text[REASON_SIZE];
    text_escape(text, sizeof text, raw);
    size_t rest = width_of(text);
    size_t used = 0;
    const char *at = text;
    if (rest > width) {
        for (; used + columns_of(*at) <= width - tail - strlen(ELLIPSIS); at++)
            used += columns_of(*at);
        printf("%.*s" ELLIPSIS, (int)(at - text), text);
        for (rest -= used; *at && (rest > tail || columns_of(*at) == 0); at++)
            rest -= columns_of(*at);
        used += strlen(ELLIPSIS);
    }
    fputs(at, stdout);
    return used + rest;
}

/* The largest unit alone, as 3d or 45s. */
static struct short_text brief(nanos duration)
{
    struct short_text text = units_duration(duration / SECOND * SECOND);
    text.text[strcspn(text.text, " ")] = '\0';
    return duration < SECOND ? (struct short_text){"0s"} : text;
}

/* The word that has "error" in it, as in KeyError, if this line has one. */
static const char *find_error_word(const char *line)
{
    for (const char *at = line; *at && *at != '\n'; at++) {
        if (strncasecmp(at, "error", strlen("error")) != 0)
            continue;
        while (at > line && isalpha((unsigned char)at[-1]))
            at--;
        return at;
    }
    return NULL;
}

/* The last line that speaks of an error, or else the last that is not indented. May be NULL. */
static const char *telling_line(const char *text)
{
    const char *last = NULL;
    const char *last_error = NULL;
    for (const char *line = text; line && *line; line += *line == '\n') {
        if (!strchr(" \t\n", *line))
            last = line;
        const char *error = find_error_word(line);
        if (error)
            last_error = error;
        line += strcspn(line, "\n");
    }
    return last_error ? last_error : last;
}

/* There is room only for the handler's own words, or for the cause at a system error's end. */
static char *gist(const char *reason, const char *stderr_text)
{
    const char *last = telling_line(stderr_text);
    if (last)
        return memory_format("%.*s", (int)strcspn(last, "\n"), last);
    if (!text_starts_with(reason, "cannot "))
        return memory_string(reason);
    int length = (int)strcspn(reason, ";");
    const char *cause = reason;
    for (const char *at = reason; (at = strstr(at, ": ")) && at < reason + length; at++)
        cause = at + strlen(": ");
    return memory_format("%.*s", length - (int)(cause - reason), cause);
}

static bool is_neglected(const struct survey *survey)
{
    return survey->phase == PHASE_STOPPED && survey->pending > 0 &&
           survey_age(survey, survey->oldest_published) > LONGEST_REST &&
           survey_age(survey, survey->success_time) > LONGEST_REST;
}

/* Why the stream needs a person, or NULL. The caller frees it. */
static char *trouble(const struct survey *survey)
{
    int64_t dead = survey->dead_letters;
    if (survey->error)
        return gist(survey->error, NULL);
    if (survey->phase == PHASE_HALTED)
        return gist(survey->halt.reason, survey->halted_on_failure ? survey->stderr_text : NULL);
    if (dead && survey->set_aside)
        return memory_format("%" PRId64 " dead, %" PRId64 " set aside", dead, survey->set_aside);
    if (dead)
        return memory_format("%" PRId64 " dead letter%s", dead, dead == 1 ? "" : "s");
    if (survey->set_aside)
        return memory_format("%" PRId64 " set aside", survey->set_aside);
    return is_neglected(survey) ? memory_string("nothing consumes it") : NULL;
}

static char *remark(const struct survey *survey)
{
    nanos longest = 0;
    for (size_t i = 0; i < survey->in_flight_count; i++) {
        nanos age = survey_age(survey, survey->in_flight[i].since);
        longest = age > longest ? age : longest;
    }
    if (survey->retry.attempt)
        return memory_format("attempt %" PRId64 " in %s", survey->retry.attempt,
                             brief(survey_until_retry(survey)).text);
    return longest >= SECOND ? memory_format("a handler has run %s", brief(longest).text) : NULL;
}

static void format_cells(const struct survey *survey, char *cells, size_t size)
{
    if (survey->error) {
        snprintf(cells, size, CELLS, "error", "-", "-", "-");
        return;
    }
    struct short_text pending = units_count(survey->pending);
    if (survey->pending > 9999999)
        snprintf(pending.text, sizeof pending.text, "%" PRId64 "M", survey->pending / 1000000);
    snprintf(cells, size, CELLS, state_phase_name(survey->phase), pending.text,
             survey->pending ? brief(survey_age(survey, survey->oldest_published)).text : "-",
             *survey->success_id ? brief(survey_age(survey, survey->success_time)).text : "-");
}

/* Returns whether the stream needs a person. */
static bool print_row(const struct survey *survey, size_t prefix, size_t name_width)
{
    char cells[4 * sizeof(struct short_text)];
    char *note = trouble(survey);
    bool needs_person = note != NULL;
    if (!note)
        note = remark(survey);
    format_cells(survey, cells, sizeof cells);
    fputs(needs_person ? "! " : "  ", stdout);
    size_t used = print_fitted(survey->directory + prefix, name_width, name_width * 3 / 5);
    printf("%*s%.*s", (int)(name_width - used), "", note ? CELLS_WIDTH : CELLS_WIDTH - 2, cells);
    if (note)
        print_fitted(note, WIDTH - MARK_WIDTH - name_width - CELLS_WIDTH, 0);
    putchar('\n');
    free(note);
    return needs_person;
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

static void print_heading(const char *directory, size_t prefix, size_t name_width)
{
    if (prefix > 0) {
        char *parent = memory_format("Streams in %.*s:", (int)prefix - 1, directory);
        print_fitted(parent, WIDTH, WIDTH / 2);
        putchar('\n');
        free(parent);
    }
    printf("  %-*s" CELLS "NOTE\n", (int)name_width, "STREAM", "STATE", "PENDING", "OLDEST",
           "LAST OK");
}

void table_print(const struct survey *surveys, size_t count)
{
    size_t prefix = common_prefix(surveys, count);
    size_t name_width = strlen("STREAM");
    for (size_t i = 0; i < count; i++) {
        char name[REASON_SIZE];
        text_escape(name, sizeof name, surveys[i].directory + prefix);
        if (width_of(name) > name_width)
            name_width = width_of(name) < WIDEST_NAME ? width_of(name) : WIDEST_NAME;
    }
    print_heading(surveys[0].directory, prefix, name_width);
    size_t needy = 0;
    for (size_t i = 0; i < count; i++)
        needy += print_row(&surveys[i], prefix, name_width);
    if (needy == 0)
        puts("No stream needs a person.");
    else
        printf("%zu of %zu need%s a person (!). Give --status one DIR alone for its details.\n",
               needy, count, needy == 1 ? "s" : "");
}
