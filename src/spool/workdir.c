#include "config.h"

#include "spool/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

/* A handler's `$(dirname "$1").out` lies beside its workdir, so our names have an exact form. */
#define NAME_PREFIX "attempt-"
#define NAME_DIGITS 16

/* Leaves room in a name for ".~N~". */
#define LONGEST_ID 240

/* Removing a file of this size takes well under a millisecond. */
#define QUICK_BYTES ((int64_t)1024 * 1024)

static struct short_text new_name(void)
{
    static _Atomic uint64_t number;
    struct short_text name;
    uint64_t unset = 0;
    /* Numbers count on from the time of the first, so those of an earlier run are lower. */
    atomic_compare_exchange_strong(&number, &unset, (uint64_t)clock_wall());
    snprintf(name.text, sizeof name.text, NAME_PREFIX "%0*" PRIx64, NAME_DIGITS, number++);
    return name;
}

static bool is_workdir_name(const char *name)
{
    if (!text_starts_with(name, NAME_PREFIX))
        return false;
    const char *digits = name + strlen(NAME_PREFIX);
    return strlen(digits) == NAME_DIGITS && strspn(digits, "0123456789abcdef") == NAME_DIGITS;
}

static const char *name_of(const struct workdir *workdir)
{
    return strrchr(workdir->path, '/') + 1;
}

struct workdir *workdir_new(struct workplace *place, bool is_temporary)
{
    struct workdir *workdir = memory_zeroed(1, sizeof *workdir);
    workdir->place = place;
    workdir->is_temporary = is_temporary;
    workdir->stand_in = -1;
    workdir->dir = DIR_CLOSED;
    return workdir;
}

static void forget_copies(struct workdir *workdir)
{
    for (size_t i = 0; i < workdir->count; i++)
        copy_free(&workdir->copies[i]);
    free(workdir->copies);
    workdir->copies = NULL;
    workdir->count = 0;
    workdir->size = (struct usage){0};
    fd_close(&workdir->stand_in);
}

static void forget_directory(struct workdir *workdir)
{
    dir_close(&workdir->dir);
    forget_copies(workdir);
    free(workdir->path);
    workdir->path = NULL;
    workdir->traces.has_leftovers = false;
    workdir->traces.has_debris = false;
}

void workdir_free(struct workdir *workdir)
{
    forget_directory(workdir);
    free(workdir);
}

/* A handler or a person may remove work/ at any time, so we open it anew for each use. */
static bool open_parent(const struct workdir *workdir, struct dir *parent, struct outcome *outcome)
{
    if (workdir->is_temporary)
        return dir_reopen(parent, &workdir->place->temporary, outcome);
    return dir_open(parent, &workdir->place->spool->hidden, WORK_DIRECTORY, outcome);
}

static bool create_parent(const struct workdir *workdir, struct dir *parent,
                          struct outcome *outcome)
{
    if (open_parent(workdir, parent, outcome))
        return true;
    if (workdir->is_temporary || outcome->error != ENOENT)
        return false;
    const struct spool *spool = workdir->place->spool;
    return create_directory_like(parent, &spool->hidden, WORK_DIRECTORY, &spool->status, outcome);
}

static void tell_of_leftovers(const struct workdir *workdir, const struct dir *to, const char *name)
{
    if (!atomic_exchange(&workdir->place->has_told_of_leftovers, true))
        message_warn("%s: the handler left files beside its input. They are kept in %s/%s. Such "
                     "files of later payloads are kept next to that directory, without a warning",
                     workdir->id, to->path, name);
}

/* Names the directory after its first entry: ID, or else the first free one of ID.~1~ and so on. */
static bool move_leftovers(const struct workdir *workdir, const struct dir *parent,
                           const struct dir *to, struct outcome *outcome)
{
    char name[NAME_SIZE];
    text_copy(name, sizeof name, workdir->id);
    for (unsigned number = 1; !dir_move(parent, name_of(workdir), to, name, outcome); number++) {
        if (outcome->error != EEXIST)
            return false;
        snprintf(name, sizeof name, "%.*s.~%u~", LONGEST_ID, workdir->id, number);
    }
    tell_of_leftovers(workdir, to, name);
    return true;
}

static bool move_into_dir(const struct workdir *workdir, const struct dir *parent,
                          struct outcome *outcome)
{
    struct dir leftovers;
    if (!create_directory(&leftovers, &workdir->place->spool->dir, LEFTOVERS_DIRECTORY, outcome))
        return false;
    bool ok = move_leftovers(workdir, parent, &leftovers, outcome);
    dir_close(&leftovers);
    return ok;
}

bool workdir_keep_leftovers(struct workdir *workdir, struct outcome *outcome)
{
    struct dir parent;
    struct outcome attempt;
    if (!open_parent(workdir, &parent, outcome))
        return false;
    bool is_kept = !workdir->is_temporary && move_into_dir(workdir, &parent, &attempt);
    /* Under any other name than a workdir's they are safe where they are, and halt nothing. */
    if (!is_kept)
        is_kept = move_leftovers(workdir, &parent, &parent, outcome);
    dir_close(&parent);
    if (is_kept)
        forget_directory(workdir);
    return is_kept;
}

/*
 * Removes a directory that was empty when its handler ended. If a background process has written to
 * it since, what it wrote is kept.
 */
static void retire_empty(struct workdir *workdir, const struct dir *parent)
{
    bool is_removed = unlinkat(parent->fd, name_of(workdir), AT_REMOVEDIR) == 0;
    if (!is_removed && (errno == ENOTEMPTY || errno == EEXIST))
        (void)workdir_keep_leftovers(workdir, OUTCOME_IGNORED);
    forget_directory(workdir);
}

static bool create(struct workdir *workdir, const struct dir *parent, struct outcome *outcome)
{
    struct short_text name = new_name();
    workdir->path = memory_format("%s/%s", parent->path, name.text);
    return create_directory(&workdir->dir, parent, name.text, outcome);
}

static bool open_in(struct workdir *workdir, const struct dir *parent, struct outcome *outcome)
{
    if (workdir->path && workdir->count > 0) {
        if (dir_open(&workdir->dir, parent, name_of(workdir), outcome))
            return true;
        if (outcome->error != ENOENT)
            return false;
        forget_directory(workdir);
    }
    /* Even an empty directory is not used again, since a process may still be working in it. */
    if (workdir->path)
        retire_empty(workdir, parent);
    return create(workdir, parent, outcome);
}

bool workdir_begin(struct workdir *workdir, struct usage in_flight, struct outcome *outcome)
{
    struct dir parent;
    if (workdir->traces.has_debris)
        workdir_discard(workdir);
    workdir->traces = (struct traces){0};
    if (!create_parent(workdir, &parent, outcome))
        return false;
    bool ok = open_in(workdir, &parent, outcome);
    dir_close(&parent);
    if (!ok)
        return false;

    struct usage used = in_flight;
    tree_add_usage(&used, workdir->size);
    workdir->room = volume_tenth(workdir->dir.fd, used);
    tree_subtract_usage(&workdir->room, in_flight);
    outcome_clear(outcome);
    return true;
}

bool workdir_has_room(const struct workdir *workdir, const struct payload *payload)
{
    struct usage size = copy_estimate(payload);
    tree_add_usage(&size, workdir->size);
    return !tree_exceeds(size, workdir->room);
}

bool workdir_add(struct workdir *workdir, const struct payload *payload, struct outcome *outcome)
{
    struct copy copy;
    if (!copy_make(&copy, payload, &workdir->dir, &workdir->cancel, outcome)) {
        workdir->traces.has_debris |= !tree_remove(&workdir->dir, payload->name, OUTCOME_IGNORED);
        return false;
    }
    if (workdir->count == 0)
        text_copy(workdir->id, sizeof workdir->id, payload->id);
    workdir->copies = memory_grow(workdir->copies, workdir->count, sizeof copy);
    workdir->copies[workdir->count++] = copy;
    tree_add_usage(&workdir->size, copy.size);
    return true;
}

bool workdir_truncate(struct workdir *workdir, size_t count, struct outcome *outcome)
{
    while (workdir->count > count) {
        struct copy *last = &workdir->copies[workdir->count - 1];
        if (!tree_remove(&workdir->dir, last->made.name, outcome)) {
            workdir->traces.has_debris = true;
            return false;
        }
        tree_subtract_usage(&workdir->size, last->size);
        copy_free(last);
        workdir->count--;
    }
    return true;
}

void workdir_end(struct workdir *workdir)
{
    dir_close(&workdir->dir);
}

bool workdir_holds(const struct workdir *workdir, size_t index, const struct payload *payload)
{
    return index < workdir->count && !workdir->traces.has_debris &&
           copy_matches(&workdir->copies[index], payload, workdir->path);
}

/* Fails with ENOENT if the handler has moved or removed the directory. */
static bool open_to_clear(const struct workdir *workdir, struct dir *dir, struct outcome *outcome)
{
    struct dir parent;
    struct stat status;
    if (!open_parent(workdir, &parent, outcome))
        return false;
    bool ok = dir_stat(&parent, name_of(workdir), &status, outcome);
    if (ok && status.st_mode == 0) {
        errno = ENOENT;
        ok = dir_fail(&parent, name_of(workdir), "open", outcome);
    }
    if (ok)
        ok = tree_open_to_empty(dir, &parent, name_of(workdir), &status, outcome);
    dir_close(&parent);
    return ok;
}

void workdir_clear(struct workdir *workdir)
{
    struct dir dir;
    struct outcome outcome;
    if (open_to_clear(workdir, &dir, &outcome)) {
        copy_remove_all(workdir->copies, workdir->count, &dir, &workdir->traces);
        dir_close(&dir);
    } else if (outcome.error == ENOENT) {
        forget_directory(workdir);
    } else {
        workdir->traces.has_leftovers = true;
    }
    forget_copies(workdir);
}

bool workdir_is_quick_to_clear(const struct workdir *workdir)
{
    bool is_local = workdir->is_temporary || workdir->place->spool->volume == VOLUME_LOCAL;
    bool is_small = workdir->count == 1 && workdir->size.bytes <= QUICK_BYTES;
    return is_local && is_small && !workdir->copies->has_extras;
}

bool workdir_is_empty(const struct workdir *workdir)
{
    return workdir->count == 0 && !workdir->traces.has_leftovers && !workdir->traces.has_debris;
}

static void remove_workdir(struct workplace *place, const struct dir *parent, const char *name)
{
    struct outcome outcome;
    if (tree_remove(parent, name, &outcome))
        return;
    /* A share keeps a file for as long as any program has it open, which needs no word. */
    if (volume_of(parent->fd) == VOLUME_LOCAL && !atomic_exchange(&place->has_told_of_debris, true))
        message_warn("%s; this affects only a handler's copy, so delivery goes on", outcome.reason);
}

void workdir_discard(struct workdir *workdir)
{
    struct dir parent;
    if (workdir->path && open_parent(workdir, &parent, OUTCOME_IGNORED)) {
        if (workdir_is_empty(workdir))
            retire_empty(workdir, &parent);
        else
            remove_workdir(workdir->place, &parent, name_of(workdir));
        dir_close(&parent);
    }
    forget_directory(workdir);
}

struct sweep {
    struct workplace *place; /* NULL to remove nothing */
    struct dir work;
    bool has_found_one;
};

static bool sweep_name(void *context, const char *name, struct outcome *outcome)
{
    struct sweep *sweep = context;
    (void)outcome;
    if (!is_workdir_name(name))
        return true;
    sweep->has_found_one = true;
    if (sweep->place)
        remove_workdir(sweep->place, &sweep->work, name);
    return true;
}

/* If work/ cannot be read, the next copy reports that, or the next run tries again. */
static void sweep_work(const struct spool *spool, struct sweep *sweep)
{
    if (dir_open(&sweep->work, &spool->hidden, WORK_DIRECTORY, OUTCOME_IGNORED))
        (void)dir_each(&sweep->work, sweep_name, sweep, OUTCOME_IGNORED);
    dir_close(&sweep->work);
}

bool workplace_has_debris(const struct workplace *place)
{
    struct sweep sweep = {0};
    sweep_work(place->spool, &sweep);
    return sweep.has_found_one;
}

void workplace_clear_debris(struct workplace *place)
{
    sweep_work(place->spool, &(struct sweep){.place = place});
}
