#include "config.h"

#include "report/advice.h"

#include <stdlib.h>
#include <string.h>

#include "payload/name.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"
#include "util/units.h"

/* Leaves room in a name for what we put before it. */
#define ASIDE_NAME_LONGEST 230

void advice_note_unfinished(struct halt *halt, const char *name)
{
    if (halt->unfinished++ == 0 || name_compare_ids(name, halt->lowest_unfinished) < 0)
        text_copy(halt->lowest_unfinished, sizeof halt->lowest_unfinished, name);
}

static bool exists(const struct dir *dir, const char *name)
{
    struct stat status;
    struct outcome unused;
    return dir_stat(dir, name, &status, &unused) && status.st_mode != 0;
}

static char *quote_path(const struct dir *dir, const char *name)
{
    char *path = memory_format("%s/%s", dir->path, name);
    char *word = text_quote(path);
    free(path);
    return word;
}

char *advice_set_aside(const struct dir *dir, const char *name)
{
    /* A free name, or mv would overwrite what was set aside before a replay. */
    char *aside = memory_format("aside-%.*s", ASIDE_NAME_LONGEST, name);
    for (int number = 2; exists(dir, aside); number++) {
        free(aside);
        aside = memory_format("aside%d-%.*s", number, ASIDE_NAME_LONGEST, name);
    }
    char *from = quote_path(dir, name);
    char *to = quote_path(dir, aside);
    char *command = memory_format("mv %s %s", from, to);
    free(from);
    free(to);
    free(aside);
    return command;
}

/* The highest id taken that lies below everything still to do, or NULL. */
static const char *resume_point(const struct halt *halt, const struct arrivals *arrivals)
{
    const char *lowest = halt->unfinished ? halt->lowest_unfinished : NULL;
    for (const char *name = ""; (name = queue_after(&arrivals->waiting, name));) {
        if (!lowest || name_compare_ids(name, lowest) < 0)
            lowest = name;
    }
    const char *point = arrivals->setup.after;
    for (const char *name = ""; (name = queue_after(&arrivals->taken, name));) {
        if ((!lowest || name_compare_ids(name, lowest) < 0) &&
            (!point || name_compare_ids(name, point) > 0))
            point = name;
    }
    return point;
}

static void advise_resuming(const struct halt *halt, const struct arrivals *arrivals)
{
    const char *point = resume_point(halt, arrivals);
    if (!point) {
        message_error("halted before any entry was done. " ADVICE_RUN_AGAIN ".");
        return;
    }
    char id[NAME_SIZE];
    name_id(point, id);
    char *word = text_quote(id);
    message_error("halted; every entry is kept. " ADVICE_RUN_AGAIN " with --after %s", word);
    free(word);
}

static void advise_on_entry(const struct halt *halt, const struct dir *dir, size_t others)
{
    const char *step = ADVICE_RUN_AGAIN;
    if (halt->kind == OUTCOME_BYPRODUCT)
        step = "Make the handler write elsewhere, move the by-product away and run again";
    bool entry_is_suspect = halt->kind != OUTCOME_SYSTEM && halt->kind != OUTCOME_CANNOT_RUN &&
                            halt->kind != OUTCOME_NOT_FOUND;
    char *aside = entry_is_suspect ? advice_set_aside(dir, halt->name) : NULL;
    message_error("halted; the entry is kept and %s more wait%s. %s%s%s",
                  others ? units_count((int64_t)others).text : "no", others == 1 ? "s" : "", step,
                  aside ? ", or set the entry aside: " : ".", aside ? aside : "");
    free(aside);
}

void advice_print(const struct halt *halt, const struct dir *dir, const struct arrivals *arrivals)
{
    if (halt->kind == OUTCOME_MISMATCH)
        message_error(
            "to fetch the payload afresh, remove the entry and run `hypermass replay`; to "
            "deliver it as it is, run once with --no-verify --count 1");

    size_t left = arrivals->waiting.length + halt->unfinished;
    if (halt->kind == OUTCOME_LOCKED)
        message_error("nothing was delivered. Run again when that has ended, or see --if-locked.");
    else if (arrivals->setup.entries_stay)
        advise_resuming(halt, arrivals);
    else if (*halt->name && exists(dir, halt->name))
        advise_on_entry(halt, dir, left - 1);
    else
        message_error("halted. " ADVICE_RUN_AGAIN ".");
}
