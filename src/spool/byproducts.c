#include "config.h"

#include "spool/byproducts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "payload/name.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

#define WATCHED_FILE "watched"

/* Room for the names of a few million entries. Only a garbled file is larger. */
#define LARGEST_FILE ((off_t)128 * 1024 * 1024)

static bool has_id(const struct queue *entries, const char *id)
{
    if (queue_contains(entries, id))
        return true;
    char stem[NAME_SIZE + 1];
    stpcpy(stpcpy(stem, id), ".");
    const char *next = queue_after(entries, stem);
    return next && text_starts_with(next, stem);
}

bool byproducts_is_built_on(const char *name, const struct queue *entries)
{
    if (entries->length == 0)
        return false;
    char id[NAME_SIZE];
    name_id(name, id);
    for (size_t length = strlen(id); length > strlen(ENTRY_PREFIX); length--) {
        if (isalnum((unsigned char)name[length]))
            continue;
        id[length] = '\0';
        if (has_id(entries, id))
            return true;
    }
    return false;
}

static void warn_once(struct byproducts *byproducts, const struct outcome *outcome)
{
    if (!byproducts->has_warned)
        message_warn("%s; a later run may take a handler's file in DIR for a payload",
                     outcome->reason);
    byproducts->has_warned = true;
}

void byproducts_init(struct byproducts *byproducts, const struct spool *spool)
{
    *byproducts = (struct byproducts){.spool = spool, .fd = -1};
}

static bool read_names(struct byproducts *byproducts)
{
    struct stat status;
    if (fstat(byproducts->fd, &status) != 0)
        return false;
    size_t size = (size_t)(status.st_size < LARGEST_FILE ? status.st_size : LARGEST_FILE);
    /* Two more NULs end the last name and the list, even if the file was cut short. */
    char *bytes = memory_zeroed(size + 2, 1);
    bool ok = fd_read_at(byproducts->fd, bytes, size, 0) >= 0;
    const char *name = bytes;
    for (; name_is_entry(name); name += strlen(name) + 1) {
        queue_add(&byproducts->watched, name);
        queue_add(&byproducts->ended, name);
        byproducts->stored_count++;
    }
    byproducts->stored_size = name - bytes;
    free(bytes);
    return ok;
}

void byproducts_load(struct byproducts *byproducts)
{
    struct outcome outcome;
    if (!spool_open_file(byproducts->spool, WATCHED_FILE, &byproducts->fd, &outcome)) {
        warn_once(byproducts, &outcome);
    } else if (!read_names(byproducts)) {
        dir_fail(&byproducts->spool->hidden, WATCHED_FILE, "read", &outcome);
        warn_once(byproducts, &outcome);
    }
}

static bool append_names(struct byproducts *byproducts, const struct queue *names)
{
    size_t size = 0;
    for (const char *name = ""; (name = queue_after(names, name));)
        size += strlen(name) + 1;
    char *bytes = memory_zeroed(size + 1, 1);
    char *end = bytes;
    for (const char *name = ""; (name = queue_after(names, name));)
        end = stpcpy(end, name) + 1;

    bool ok = fd_write_at(byproducts->fd, bytes, size + 1, byproducts->stored_size);
    free(bytes);
    if (ok) {
        byproducts->stored_size += (off_t)size;
        byproducts->stored_count += names->length;
    }
    return ok;
}

/* Writes every watched name with `anew`, and otherwise adds those that the file lacks. */
static void write_names(struct byproducts *byproducts, bool anew)
{
    struct outcome outcome;
    if (anew) {
        byproducts->stored_size = 0;
        byproducts->stored_count = 0;
    }
    const struct queue *names = anew ? &byproducts->watched : &byproducts->unstored;
    if (byproducts->fd >= 0 && !append_names(byproducts, names)) {
        dir_fail(&byproducts->spool->hidden, WATCHED_FILE, "write", &outcome);
        warn_once(byproducts, &outcome);
    }
    queue_clear(&byproducts->unstored);
}

void byproducts_store(struct byproducts *byproducts)
{
    size_t still_watched = byproducts->watched.length - byproducts->unstored.length;
    bool is_mostly_stale = byproducts->stored_count > 2 * still_watched;
    if (is_mostly_stale || byproducts->unstored.length > 0)
        write_names(byproducts, is_mostly_stale);
}

/* Returns true if DIR holds another entry that is not watched, and is built on this one's id. */
static bool has_namesake(const struct byproducts *byproducts, const char *entry,
                         const struct queue *waiting)
{
    char id[NAME_SIZE];
    name_id(entry, id);
    const char *name = queue_contains(waiting, id) ? id : queue_after(waiting, id);
    for (; name && text_starts_with(name, id); name = queue_after(waiting, name)) {
        bool is_built_on_id = !isalnum((unsigned char)name[strlen(id)]);
        if (!is_built_on_id || strcmp(name, entry) == 0)
            continue;
        if (!queue_contains(&byproducts->watched, name) && spool_has_name(byproducts->spool, name))
            return true;
    }
    return false;
}

void byproducts_watch(struct byproducts *byproducts, const char *entry,
                      const struct arrivals *arrivals)
{
    queue_remove(&byproducts->ended, entry);
    if (queue_contains(&byproducts->watched, entry))
        return;
    /* A namesake that was there before the attempt is a payload, and must not seem a by-product. */
    if (has_namesake(byproducts, entry, &arrivals->waiting))
        return;
    queue_add(&byproducts->watched, entry);
    queue_add(&byproducts->unstored, entry);
}

void byproducts_note_end(struct byproducts *byproducts, const char *entry,
                         const struct arrivals *arrivals)
{
    if (!queue_contains(&byproducts->watched, entry))
        return;
    queue_add(&byproducts->ended, entry);
    byproducts->listings_at_end = arrivals->listings;
}

/* Returns true if `arrivals` knows every name that DIR had when the last attempt ended. */
static bool has_seen_all(const struct byproducts *byproducts, const struct arrivals *arrivals)
{
    if (arrivals->state != ARRIVALS_KNOWN)
        return false;
    return arrivals->events >= 0 || arrivals->listings > byproducts->listings_at_end;
}

void byproducts_review(struct byproducts *byproducts, const struct arrivals *arrivals)
{
    if (byproducts->ended.length == 0 || !has_seen_all(byproducts, arrivals))
        return;
    for (const char *entry; (entry = queue_first(&byproducts->ended));) {
        if (!has_namesake(byproducts, entry, &arrivals->waiting))
            queue_remove(&byproducts->watched, entry);
        queue_remove(&byproducts->ended, entry);
    }
    /* If more entries wait, the next start stores the change. */
    if (arrivals->waiting.length == 0)
        byproducts_store(byproducts);
}

bool byproducts_check(const struct byproducts *byproducts, const struct payload *payload,
                      struct outcome *outcome)
{
    const struct queue *watched = &byproducts->watched;
    if (queue_contains(watched, payload->name) || !byproducts_is_built_on(payload->name, watched))
        return true;
    /* After a change of layout, a replay brings a folder with the id of a file. */
    if (payload->is_folder && payload->was_opened && has_id(watched, payload->name))
        return true;
    return outcome_fail(outcome, OUTCOME_BYPRODUCT,
                        "%s/%s appeared while a handler worked on that id, so it looks like the "
                        "handler's by-product and not like a payload",
                        payload->home->path, payload->name);
}

/* If DIR cannot be listed, the entries stay watched for the next run. */
static void review_last(struct byproducts *byproducts, struct arrivals *arrivals)
{
    do {
        if (arrivals->state == ARRIVALS_KNOWN && !has_seen_all(byproducts, arrivals))
            arrivals_list_anew(arrivals);
        if (!arrivals_update(arrivals, false, OUTCOME_IGNORED))
            return;
    } while (!has_seen_all(byproducts, arrivals));
    byproducts_review(byproducts, arrivals);
}

void byproducts_close(struct byproducts *byproducts, struct arrivals *arrivals)
{
    bool has_started = arrivals->spool != NULL;
    if (byproducts->fd >= 0 && has_started && byproducts->ended.length > 0)
        review_last(byproducts, arrivals);
    if (byproducts->stored_count > byproducts->watched.length)
        write_names(byproducts, true);
    fd_close(&byproducts->fd);
    queue_clear(&byproducts->watched);
    queue_clear(&byproducts->ended);
    queue_clear(&byproducts->unstored);
}
