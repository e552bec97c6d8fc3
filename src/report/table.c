#include "config.h"

#include "report/table.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

#define WIDTH 80
#define WIDEST_NAME 20
#define CELLS " %-8s %7s %6s %7s  "
#define CELLS_WIDTH 34
#define MARK_WIDTH 2
#define ELLIPSIS ".."

/* Returns the columns of the first character of printable UTF-8, and sets *length to its bytes. */
static size_t columns_of(const char *text, size_t *length)
{
    wchar_t character;
    int bytes = mbtowc(&character, text, (size_t)MB_CUR_MAX);
    int columns = bytes > 0 ? wcwidth(character) : -1;
    *length = bytes > 0 ? (size_t)bytes : 1;
    return columns < 0 ? 1 : (size_t)columns;
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (size_t length; *text; text += length)
        width += columns_of(text, &length);
    return width;
}

/* Prints it escaped. If it is too wide, it keeps `tail` columns of its end. Returns the width. */
static size_t print_fitted(const char *raw, size_t width, size_t tail)
{
    char *text = text_escaped(raw);
    const char *at = text;
    size_t used = 0;
    size_t length;
    if (width_of(text) > width) {
        for (; used + columns_of(at, &length) <= width - tail - strlen(ELLIPSIS); at += length)
            used += columns_of(at, &length);
        printf("%.*s" ELLIPSIS, (int)(at - text), text);
        used += strlen(ELLIPSIS);
        for (size_t rest = width_of(at); rest > tail; at += length)
            rest -= columns_of(at, &length);
    }
    fputs(at, stdout);
    used += width_of(at);
    free(text);
    return used;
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

static void print_row(const struct survey *survey, size_t prefix, size_t name_width)
{
    char cells[4 * sizeof(struct short_text)];
    char *note = survey->trouble ? memory_string(survey->trouble) : remark(survey);
    format_cells(survey, cells, sizeof cells);
    fputs(survey->trouble ? "! " : "  ", stdout);
    size_t used = print_fitted(survey->directory + prefix, name_width, name_width * 3 / 5);
    printf("%*s%.*s", (int)(name_width - used), "", note ? CELLS_WIDTH : CELLS_WIDTH - 2, cells);
    if (note)
        print_fitted(note, WIDTH - MARK_WIDTH - name_width - CELLS_WIDTH, 0);
    putchar('\n');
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

void table_print(const struct survey *surveys, size_t count, bool only_marked)
{
    /*
     * Names are UTF-8 whatever the user's locale. Without this one, each byte counts as a column.
     */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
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
    for (size_t i = 0; i < count; i++) {
        needy += surveys[i].trouble != NULL;
        if (surveys[i].trouble || !only_marked)
            print_row(&surveys[i], prefix, name_width);
    }
    if (needy == 0)
        puts("No stream needs a person.");
    else
        printf("%zu of %zu need%s a person (!). Give --status one DIR alone for its details.\n",
               needy, count, needy == 1 ? "s" : "");
}
