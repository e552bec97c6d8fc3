#include "config.h"

#include "handler/deploy.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "fs/events.h"
#include "handler/program.h"
#include "util/fd.h"
#include "util/message.h"
#include "util/text.h"

#define UNUSABLE_PATIENCE (10 * SECOND)
#define WRITER_PATIENCE MINUTE
#define LOOK_INTERVAL (20 * MILLISECOND)

void deploy_init(struct deploy *deploy, const struct command *command, bool uses_events)
{
    *deploy = (struct deploy){
        .uses_events = uses_events, .events = -1, .unusable_since = NEVER, .busy_since = NEVER};
    const char *paths[] = {command->program, command->script_file};
    for (size_t i = 0; command->mode != COMMAND_WORKER && i < 2 && paths[i]; i++)
        deploy->files[deploy->count++] = (struct handler_file){.path = paths[i], .fd = -1};
}

void deploy_end(struct deploy *deploy)
{
    while (deploy->count > 0)
        fd_close(&deploy->files[--deploy->count].fd);
    fd_close(&deploy->events);
}

static void note_write(struct deploy *deploy, const struct handler_file *file)
{
    deploy->writes++;
    deploy->last_written = file->path;
}

static void note_event(void *context, struct event event)
{
    struct deploy *deploy = context;
    for (struct handler_file *file = deploy->files; file < deploy->files + deploy->count; file++) {
        if (event.watch != file->watch || !event.name || strcmp(event.name, file->name) != 0)
            continue;
        file->is_being_written = !event.is_close;
        if (!event.is_close)
            note_write(deploy, file);
    }
}

/* Without a watch we only see less. A binary needs none: nobody can write it while it runs. */
static void follow(struct deploy *deploy, struct handler_file *file)
{
    fd_close(&file->fd);
    file->fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    file->volume = volume_of(file->fd);
    /* On a share, an open file can keep the deploy from replacing it. */
    if (file->volume != VOLUME_LOCAL)
        fd_close(&file->fd);
    bool is_binary =
        file == deploy->files && !program_is_shell_script(file->path) && file->status.st_size > 0;
    char *real = deploy->uses_events && !is_binary ? realpath(file->path, NULL) : NULL;
    if (real && deploy->events < 0)
        deploy->events = events_open();
    if (real) {
        text_copy(file->name, sizeof file->name, strrchr(real, '/') + 1);
        file->watch = events_watch(deploy->events, dirname(real), WATCH_WRITES);
    }
    free(real);
}

static bool has_writer(const struct handler_file *file)
{
    enum writers writers = volume_writers(file->fd, file->volume);
    return writers == WRITERS_UNKNOWN ? file->is_being_written : writers == WRITERS_SOME;
}

/* Returns whether the name exists. */
static bool look_at(struct deploy *deploy, struct handler_file *file)
{
    struct stat held;
    struct stat now;
    if (file->fd >= 0 && fstat(file->fd, &held) == 0 && !dir_same_contents(&held, &file->status)) {
        note_write(deploy, file);
        file->status = held;
    }
    if (stat(file->path, &now) != 0)
        return false;
    bool is_new = !dir_same_inode(&now, &file->status);
    bool was_written = !is_new && !dir_same_contents(&now, &file->status);
    file->status = now;
    if (is_new)
        follow(deploy, file);
    /* A file that was renamed into place is whole, but install writes it under its name. */
    if (was_written || (is_new && (now.st_size == 0 || has_writer(file))))
        note_write(deploy, file);
    return true;
}

/* Starts the count if need be, and returns true until it has run out. */
static bool has_patience(nanos *since, nanos patience)
{
    if (*since == NEVER)
        *since = clock_now();
    return clock_now() - *since < patience;
}

static bool waits_for_writer(struct deploy *deploy, const char *path)
{
    if (has_patience(&deploy->busy_since, WRITER_PATIENCE))
        return true;
    if (!deploy->has_given_up)
        message_warn("%s has been open for writing for a minute, so it is now run as it is", path);
    deploy->has_given_up = true;
    return false;
}

bool deploy_check(struct deploy *deploy, struct waitset *waitset, struct outcome *outcome)
{
    const char *busy = NULL;
    bool is_usable = true;
    (void)events_read(deploy->events, note_event, deploy);
    for (size_t i = 0; i < deploy->count; i++) {
        struct handler_file *file = &deploy->files[i];
        if (look_at(deploy, file) && has_writer(file))
            busy = file->path;
        is_usable =
            is_usable && program_check(file->path, i == 0, outcome) &&
            (file->status.st_size > 0 ||
             outcome_fail(outcome, OUTCOME_CANNOT_RUN, "cannot run %s: it is empty", file->path));
    }
    deploy->is_waiting = (busy && waits_for_writer(deploy, busy)) || clock_now() < deploy->retry_at;
    if (!busy && !deploy->retry_at) {
        deploy->busy_since = NEVER;
        deploy->has_given_up = false;
    }
    if (is_usable || deploy->is_waiting)
        deploy->unusable_since = NEVER;
    bool ok =
        is_usable || deploy->is_waiting || has_patience(&deploy->unusable_since, UNUSABLE_PATIENCE);
    deploy->is_waiting |= !is_usable;
    if (deploy->is_waiting)
        waitset_until(waitset, clock_now() + LOOK_INTERVAL);
    return ok;
}

bool deploy_awaits_writer(struct deploy *deploy, const struct outcome *ending)
{
    bool is_busy = ending->error == ETXTBSY && deploy->count > 0;
    deploy->retry_at = is_busy ? clock_now() + LOOK_INTERVAL : 0;
    return is_busy && has_patience(&deploy->busy_since, WRITER_PATIENCE);
}

const char *deploy_changed_file(struct deploy *deploy, int64_t writes, bool has_failed)
{
    (void)events_read(deploy->events, note_event, deploy);
    for (size_t i = 0; i < deploy->count; i++) {
        /* A file that has been removed does no harm to a handler that had opened it. */
        if (!look_at(deploy, &deploy->files[i]) && has_failed)
            return deploy->files[i].path;
    }
    return deploy->count > 0 && deploy->writes != writes ? deploy->last_written : NULL;
}
