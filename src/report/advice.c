#include "config.h"

#include "report/advice.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "payload/name.h"
#include "spool/byproducts.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"
#include "util/units.h"

/* Leaves room in a name for what we put before it. */
#define ASIDE_NAME_LONGEST 230

/* Enough for our directories and files in DIR, besides a KiB for each job. */
#define WORKING_ROOM_KIB 64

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

/* What was made from a finished entry, as by gzip, needs no turn of its own. */
static const char *lowest_to_do(const struct queue *names, const struct queue *done,
                                const char *lowest)
{
    for (const char *name = ""; (name = queue_after(names, name));) {
        if ((!lowest || name_compare_ids(name, lowest) < 0) && !byproducts_is_built_on(name, done))
            lowest = name;
    }
    return lowest;
}

/* Finds the highest finished id that lies below everything still to do, or else "". */
static void find_resume_point(const struct halt *halt, const struct arrivals *arrivals,
                              char id[NAME_SIZE])
{
    struct queue done = {0};
    for (const char *name = ""; (name = queue_after(&arrivals->popped, name));) {
        if (!queue_contains(&halt->unfinished, name))
            queue_add(&done, name);
    }
    const char *lowest =
        lowest_to_do(&arrivals->waiting, &done, lowest_to_do(&halt->unfinished, &done, NULL));
    const char *after = arrivals->setup.selection.after.id;
    name_id(after ? after : "", id);
    for (const char *name = ""; (name = queue_after(&done, name));) {
        if ((!lowest || name_compare_ids(name, lowest) < 0) && name_compare_ids(name, id) > 0)
            name_id(name, id);
    }
    queue_clear(&done);
}

static void advise_resuming(const struct halt *halt, const struct arrivals *arrivals)
{
    char id[NAME_SIZE];
    find_resume_point(halt, arrivals, id);
    char *word = text_quote(id);
    message_error("halted. Every entry is kept. " ADVICE_RUN_AGAIN "%s%s",
                  *id ? " with --after " : ".", *id ? word : "");
    free(word);
}

static const char *next_step(const struct failure *failure, const struct halt *halt)
{
    if (halt->count > 1 && failure->kind == OUTCOME_FAILED)
        return halt->timed_out ? "Lower --batch or raise --timeout, and run again"
                               : "To find the payload at fault, run again with --batch 1";
    return failure->kind == OUTCOME_BYPRODUCT ? "Move the by-product away and run again"
                                              : ADVICE_RUN_AGAIN;
}

/* Takes the command over. */
static void show(char *command)
{
    message_command(command);
    free(command);
}

static void tell_what_waits(const struct halt *halt, size_t others)
{
    const char *kept = halt->count > 1 ? "batch" : "entry";
    if (others == 0)
        message_error("halted. The %s is kept, and it is the last one waiting.", kept);
    else
        message_error("halted. The %s is kept, and %s more %s waiting.", kept,
                      units_count((int64_t)others).text, others == 1 ? "entry is" : "entries are");
}

static void advise_on_entry(const struct failure *failure, const struct halt *halt,
                            const struct spool *spool, size_t others)
{
    tell_what_waits(halt, others);
    if (halt->is_at_limit) {
        message_error("So many failures in a row suggest that the payloads are not to blame.");
        message_error("If they really are all bad, raise --dead-letter-limit.");
        message_error(
            "Otherwise fix the cause, requeue the dead letters with this command, and run again:");
        show(advice_requeue(spool->dir.path));
        return;
    }
    message_error("%s%s", next_step(failure, halt),
                  failure->is_suspect ? ", or set the entry aside:" : ".");
    if (failure->is_suspect)
        show(advice_set_aside(spool, failure->name));
}

static void advise_fetching(const char *name, const char *replay, const struct spool *spool)
{
    message_error(
        "a replay can fetch this payload again. It also downloads every later payload, which");
    message_error(
        "counts against your allowance. If the allowance runs out, no new payloads arrive.");
    if (!replay) {
        message_error("Set the entry aside and run hypermass replay STREAM_ID -p ID, where ID is "
                      "the id of the payload before it.");
        return;
    }
    char *aside = advice_set_aside(spool, name);
    message_error("To ask for a replay, run this while hypermass sync is running:");
    show(memory_format("%s && %s", aside, replay));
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
        message_error("the filesystem of %s is full, and hm-consume needs room for its own files. "
                      "Please free %zu KiB and 8 inodes there. You can move some waiting entries "
                      "elsewhere for a while",
                      spool->dir.path, needed);
}

void advice_print(const struct failure *failure, const struct halt *halt,
                  const struct arrivals *arrivals, const struct spool *spool, size_t jobs)
{
    bool keeps = arrivals->setup.entries_stay;
    if (failure->error == ENOSPC)
        advise_on_room(spool, jobs);
    if (outcome_traits(failure->kind)->can_be_fetched && *failure->name && !halt->is_at_limit &&
        !keeps)
        advise_fetching(failure->name, halt->replay, spool);
    if (failure->kind == OUTCOME_MISMATCH)
        message_error("to deliver the payload as it is, run once with --no-verify --count 1");

    if (failure->kind == OUTCOME_LOCKED)
        message_error("nothing was delivered. Run again when the other process has ended, or see "
                      "--if-locked.");
    else if (keeps)
        advise_resuming(halt, arrivals);
    else if (*failure->name)
        advise_on_entry(failure, halt, spool,
                        arrivals->waiting.length + halt->unfinished.length - halt->count);
    else
        message_error("halted. " ADVICE_RUN_AGAIN ".");
}
