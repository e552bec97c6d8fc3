#include "config.h"

#include "spool/copier.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"

/* The thread opens these entries for itself, so that it shares no payload with the loop. */
struct job_ahead {
    struct copier *copier;
    struct workdir *workdir;
    struct queue names;
    struct usage in_flight;
};

void copier_init(struct copier *copier, const struct spool *spool, bool is_temporary)
{
    *copier = (struct copier){.place = {.spool = spool, .temporary = DIR_CLOSED},
                              .is_temporary = is_temporary};
    thread_pool_init(&copier->thread, 1);
}

static void clear_debris(void *place)
{
    workplace_clear_debris(place);
}

void copier_clear_debris(struct copier *copier)
{
    if (workplace_has_debris(&copier->place))
        thread_pool_post(&copier->thread, clear_debris, &copier->place);
}

/* The path is made absolute, because a handler may change its working directory. */
static bool open_temporary(struct copier *copier, struct outcome *outcome)
{
    struct dir *temporary = &copier->place.temporary;
    if (temporary->fd >= 0)
        return true;
    char *tmpdir = realpath(create_tmpdir(), NULL);
    if (!tmpdir)
        return outcome_errno(outcome, "cannot make a directory in TMPDIR, %s", create_tmpdir());
    char *path = memory_format("%s/" PACKAGE "-XXXXXX", tmpdir);
    if (!mkdtemp(path))
        outcome_errno(outcome, "cannot make a directory in TMPDIR, %s", tmpdir);
    else if (!dir_open_path(temporary, path, outcome))
        (void)rmdir(path);
    free(path);
    free(tmpdir);
    return temporary->fd >= 0;
}

struct usage copier_room(struct copier *copier, struct usage in_flight)
{
    const struct dir *dir = &copier->place.spool->dir;
    if (copier->is_temporary && open_temporary(copier, OUTCOME_IGNORED))
        dir = &copier->place.temporary;
    struct usage room = volume_tenth(dir->fd, in_flight);
    tree_subtract_usage(&room, in_flight);
    return room;
}

static struct workdir *take_empty(struct copier *copier, bool is_temporary, struct outcome *outcome)
{
    for (struct workdir **link = &copier->spares; *link; link = &(*link)->next) {
        struct workdir *spare = *link;
        if (spare->is_temporary == is_temporary) {
            *link = spare->next;
            return spare;
        }
    }
    if (is_temporary && !open_temporary(copier, outcome))
        return NULL;
    return workdir_new(&copier->place, is_temporary);
}

static bool add_ahead(struct workdir *workdir, const char *name)
{
    struct outcome outcome;
    struct payload *payload = payload_open(&workdir->place->spool->dir, name, &outcome);
    bool is_added = false;
    if (outcome.kind == OUTCOME_OK && workdir_has_room(workdir, payload))
        is_added = workdir_add(workdir, payload, &outcome);
    payload_close(payload);
    return is_added && workdir->copies[workdir->count - 1].can_be_matched;
}

/* On the copier's thread. */
static void copy_ahead(void *argument)
{
    struct job_ahead *job = argument;
    bool goes_on = workdir_begin(job->workdir, job->in_flight, OUTCOME_IGNORED);
    for (const char *name = ""; goes_on && (name = queue_after(&job->names, name));)
        goes_on = add_ahead(job->workdir, name);
    workdir_end(job->workdir);
    job->copier->jobs_ahead--;
    queue_clear(&job->names);
    free(job);
}

void copier_start_ahead(struct copier *copier, const struct payload *first, size_t count,
                        struct usage in_flight)
{
    ASSERT(!copier->ahead);
    copier->ahead = take_empty(copier, copier->is_temporary, OUTCOME_IGNORED);
    if (!copier->ahead)
        return;
    text_copy(copier->ahead_first, sizeof copier->ahead_first, first->name);

    struct job_ahead *job = memory_alloc(sizeof *job);
    *job = (struct job_ahead){.copier = copier, .workdir = copier->ahead, .in_flight = in_flight};
    for (const struct payload *payload = first; count-- > 0; payload = payload->next)
        queue_add(&job->names, payload->name);
    copier->jobs_ahead++;
    thread_pool_post(&copier->thread, copy_ahead, job);
}

/* On the copier's thread. */
static void discard(void *workdir)
{
    workdir_discard(workdir);
    workdir_free(workdir);
}

static void start_discarding(struct copier *copier, struct workdir *workdir)
{
    workdir->cancel = true;
    thread_pool_post(&copier->thread, discard, workdir);
}

void copier_expect(struct copier *copier, const char *name)
{
    if (!copier->ahead || (name && strcmp(name, copier->ahead_first) == 0))
        return;
    start_discarding(copier, copier->ahead);
    copier->ahead = NULL;
}

struct workdir *copier_take(struct copier *copier, const char *name, bool is_temporary,
                            struct outcome *outcome)
{
    copier_expect(copier, is_temporary == copier->is_temporary ? name : NULL);
    struct workdir *ahead = copier->ahead;
    copier->ahead = NULL;
    return ahead ? ahead : take_empty(copier, is_temporary, outcome);
}

bool copier_is_busy(const struct copier *copier)
{
    return copier->jobs_ahead > 0;
}

void copier_release(struct copier *copier, struct workdir **workdir)
{
    struct workdir *released = *workdir;
    *workdir = NULL;
    if (!released)
        return;
    if (released->cancel || !workdir_is_empty(released)) {
        start_discarding(copier, released);
        return;
    }
    released->next = copier->spares;
    copier->spares = released;
}

void copier_start_closing(struct copier *copier)
{
    copier_expect(copier, NULL);
    while (copier->spares) {
        struct workdir *spare = copier->spares;
        copier->spares = spare->next;
        start_discarding(copier, spare);
    }
}

void copier_free(struct copier *copier)
{
    struct dir *temporary = &copier->place.temporary;
    thread_pool_finish(&copier->thread);
    if (temporary->fd < 0)
        return;
    /* It stays if it holds leftovers. */
    if (rmdir(temporary->path) != 0 && errno != ENOTEMPTY && errno != EEXIST && errno != ENOENT)
        message_warn("cannot remove %s: %s", temporary->path, strerror(errno));
    dir_close(temporary);
}
