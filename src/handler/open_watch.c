#include "config.h"

#include "handler/open_watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fs/events.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"

static void warn_unchecked(void)
{
    static bool has_warned;
    if (!has_warned && errno != ENOSYS)
        message_warn("cannot check that the handler reads each batch to its end: %s",
                     strerror(errno));
    has_warned = true;
}

void open_watch_init(struct open_watch *watch, bool wanted)
{
    *watch = (struct open_watch){.fd = wanted ? events_open() : -1};
    if (wanted && watch->fd < 0)
        warn_unchecked();
}

void open_watch_free(struct open_watch *watch)
{
    fd_close(&watch->fd);
    free(watch->files);
}

void open_watch_add(struct open_watch *watch, const char *path, bool *was_opened)
{
    int number = watch->fd < 0 ? -1 : events_watch(watch->fd, path, WATCH_OPEN);
    if (number >= 0) {
        watch->files = memory_grow(watch->files, watch->count, sizeof *watch->files);
        watch->files[watch->count++] = (struct watched_file){number, was_opened};
        return;
    }
    if (watch->fd >= 0 && errno != ENOENT)
        warn_unchecked();
    *was_opened = true;
}

/* The end of a watch counts as an open too. */
static void note_opened(void *context, struct event event)
{
    const struct open_watch *watch = context;
    for (size_t i = 0; i < watch->count; i++)
        *watch->files[i].was_opened |=
            event.watch == EVENTS_LOST || watch->files[i].number == event.watch;
}

void open_watch_finish(struct open_watch *watch, const bool *was_opened)
{
    if (watch->count == 0)
        return;
    if (!events_read(watch->fd, note_opened, watch))
        note_opened(watch, (struct event){.watch = EVENTS_LOST});

    for (size_t i = watch->count; i-- > 0;) {
        if (watch->files[i].was_opened != was_opened)
            continue;
        events_unwatch(watch->fd, watch->files[i].number);
        watch->files[i] = watch->files[--watch->count];
    }
}
