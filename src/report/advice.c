#include "config.h"

#include "report/advice.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "payload/name.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"
#include "util/units.h"

/* Leaves room in a name for what we put before it. */
#define ASIDE_NAME_LONGEST 230

/* Enough for our directories and files in DIR, besides a KiB for each job. */
#define WORKING_ROOM_KIB 64

void advice_note_unfinished(struct halt *halt, const char *name)
{
    if (halt->unfinished++ == 0 || name_compare_ids(name, halt->lowest_unfinished) < 0)
        text_copy(halt->lowest_unfinished, sizeof halt->lowest_unfinished, name);
}

static char *quote_path(const struct dir *dir, const char *name)
{
    char *path = memory_format("%s/%s", dir->path, name);
    char *word = text_quote(path);
    free(path);
    return word;
}

static bool exists(const struct dir *dir, const char *name)
{
    struct stat status;
    return dir_stat(dir, name, &status, OUTCOME_IGNORED) && status.st_mode != 0;
}

char *advice_set_aside(const struct spool *spool, const char *name)
{
    const struct dir *dir = &spool->dir;
    /* We choose a free name, or mv would overwrite what was set aside before a replay. */
    char *aside = memory_format(ASIDE_PREFIX "-%.*s", ASIDE_NAME_LONGEST, name);
    for (int number = 2; exists(dir, aside); number++) {
        free(aside);
        aside = memory_format(ASIDE_PREFIX "%d-%.*s", number, ASIDE_NAME_LONGEST, name);
    }
    char *from = quote_path(dir, name);
    char *to = quote_path(dir, aside);
    char *command = memory_format("mv %s %s", from, to);
    free(from);
    free(to);
    free(aside);
    return command;
}

/* Unless it is configured otherwise, Hypermass names the directory after the stream. */
static const char *stream_of(const struct spool *spool, const struct payload *payload)
{
    const char *name = strrchr(spool->dir.path, '/') + 1;
    if (payload->metadata.stream_id)
        return payload->metadata.stream_id;
    bool looks_like_id = *name == '_' && name[1];
    for (const char *at = name + 1; looks_like_id && *at; at++)
        looks_like_id = isalnum((unsigned char)*at);
    return looks_like_id ? name : NULL;
}

char *advice_replay(const struct spool *spool, const struct payload *payload, const char *id_before)
{
    const char *stream = stream_of(spool, payload);
    if (!stream || *stream == '-' || strlen(stream) >= NAME_SIZE)
        return NULL;
    char *stream_word = text_quote(stream);
    char *id_word = text_quote(id_before);
    char *command = memory_format("hypermass replay %s -p %s", stream_word, id_word);
    free(stream_word);
    free(id_word);
    return command;
}

char *advice_requeue(const char *directory)
{
    char *word = text_quote(directory);
    char *command = memory_format("hm-consume --requeue %s", word);
    free(word);
    return command;
}

/* Returns the highest finished name that lies below everything still to do, or NULL. */
static const char *resume_point(const struct halt *halt, const struct arrivals *arrivals)
{
    const char *lowest = halt->unfinished ? halt->lowest_unfinished : NULL;
    for (const char *name = ""; (name = queue_after(&arrivals->waiting, name));) {
        if (!lowest || name_compare_ids(name, lowest) < 0)
            lowest = name;
    }
    const char *point = arrivals->setup.selection.after.id;
    for (const char *name = ""; (name = queue_after(&arrivals->popped, name));) {
        if ((!lowest || name_compare_ids(name, lowest) < 0) &&
            (!point || name_compare_ids(name, point) > 0))
            point = name;
    }
    return point;
}

static void advise_resuming(const struct halt *halt, const struct arrivals *arrivals)
{
    const char *point = resume_point(halt, arrivals);
    if (halt->next_step)
        message_error("%s.", halt->next_step);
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

static const char *next_step(const struct halt *halt)
{
    if (halt->next_step)
        return halt->next_step;
    if (halt->count > 1 && halt->kind == OUTCOME_FAILED)
        return "To find the payload at fault, run again with --batch 1";
    return halt->kind == OUTCOME_BYPRODUCT && halt->is_suspect
               ? "Move the by-product away and run again"
               : ADVICE_RUN_AGAIN;
}

static void advise_on_entry(const struct halt *halt, const struct spool *spool, size_t others)
{
    message_error("halted; the %s kept and %s more wait%s.",
                  halt->count > 1 ? "batch is" : "entry is",
                  others ? units_count((int64_t)others).text : "no", others == 1 ? "s" : "");
    if (halt->is_at_limit) {
        char *command = advice_requeue(spool->dir.path);
        message_error("So many failures in a row suggest a cause outside the payloads.");
        message_error("If they really are all bad, raise --dead-letter-limit.");
        message_error(ADVICE_RUN_AGAIN ", then return the dead letters:");
        message_command(command);
        free(command);
        return;
    }
    message_error("%s%s", next_step(halt), halt->is_suspect ? ", or set the entry aside:" : ".");
    if (!halt->is_suspect)
        return;
    char *aside = advice_set_aside(spool, halt->name);
    message_command(aside);
    free(aside);
}

static void advise_fetching(const struct halt *halt, const struct spool *spool)
{
    if (!halt->replay) {
        message_error(
            "to fetch the payload afresh, set it aside and run hypermass replay STREAM_ID -p ID, "
            "with the id of the payload before this one");
        return;
    }
    char *aside = advice_set_aside(spool, halt->name);
    char *command = memory_format("%s && %s", aside, halt->replay);
    message_error("while hypermass sync runs, this fetches it afresh, with all after it:");
    message_command(command);
    free(command);
    free(aside);
}

static void advise_on_room(const struct spool *spool, size_t jobs)
{
    struct statvfs space;
    size_t needed = WORKING_ROOM_KIB + jobs;
    if (fstatvfs(spool->dir.fd, &space) != 0)
        return;
    uint64_t room = (uint64_t)space.f_bavail * space.f_frsize;
    if (room < (uint64_t)needed * 1024 || (space.f_files > 0 && space.f_favail == 0))
        message_error(
            "the filesystem of %s is full; free %zu KiB and 8 inodes there for the state, as by "
            "moving waiting entries elsewhere for a while",
            spool->dir.path, needed);
}

void advice_print(const struct halt *halt, const struct spool *spool,
                  const struct arrivals *arrivals, size_t jobs)
{
    bool has_entry = *halt->name && exists(&spool->dir, halt->name);
    if (halt->error == ENOSPC)
        advise_on_room(spool, jobs);
    if (halt->may_be_fetched && has_entry && !halt->is_at_limit && !arrivals->setup.entries_stay)
        advise_fetching(halt, spool);
    if (halt->kind == OUTCOME_MISMATCH)
        message_error("to deliver it as it is, run once with --no-verify --count 1");

    if (halt->kind == OUTCOME_LOCKED)
        message_error("nothing was delivered. Run again when that has ended, or see --if-locked.");
    else if (arrivals->setup.entries_stay)
        advise_resuming(halt, arrivals);
    else if (has_entry)
        advise_on_entry(halt, spool, arrivals->waiting.length + halt->unfinished - halt->count);
    else
        message_error("halted. " ADVICE_RUN_AGAIN ".");
}
