#include "config.h"

#include "handler/open_watch.h"

#include <stdlib.h>

#include "util/fd.h"

void open_watch_free(struct open_watch *watch)
{
    fd_close(&watch->fd);
    free(watch->files);
}

#ifdef HAVE_INOTIFY

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "util/memory.h"
#include "util/message.h"

/* This is also the number in the event that reports lost events. */
#define EVERY_FILE (-1)

static void warn_unchecked(void)
{
    static bool has_warned;
    if (!has_warned)
        message_warn("cannot check that the handler reads each batch to its end: %s",
                     strerror(errno));
    has_warned = true;
}

void open_watch_init(struct open_watch *watch, bool wanted)
{
    *watch = (struct open_watch){.fd = wanted ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1};
    if (wanted && watch->fd < 0)
        warn_unchecked();
}

void open_watch_add(struct open_watch *watch, const char *path, bool *was_opened)
{
    const uint32_t events = IN_OPEN | IN_ONESHOT | IN_DONT_FOLLOW;
    int number = watch->fd < 0 ? -1 : inotify_add_watch(watch->fd, path, events);
    if (number >= 0) {
        watch->files = memory_grow(watch->files, watch->count, sizeof *watch->files);
        watch->files[watch->count++] = (struct watched_file){number, was_opened};
        return;
    }
    if (watch->fd >= 0 && errno != ENOENT)
        warn_unchecked();
    *was_opened = true;
}

static void note_opened(struct open_watch *watch, int number)
{
    for (size_t i = 0; i < watch->count; i++)
        *watch->files[i].was_opened |= number == EVERY_FILE || watch->files[i].number == number;
}

void open_watch_finish(struct open_watch *watch, const bool *was_opened)
{
    if (watch->count == 0)
        return;
    /*
     * Each event has a fixed size, since one on a file carries no name. The end of a watch counts
     * as an open too.
     */
    struct inotify_event event;
    while (read(watch->fd, &event, sizeof event) == sizeof event)
        note_opened(watch, event.wd);
    if (errno != EAGAIN)
        note_opened(watch, EVERY_FILE);

    for (size_t i = watch->count; i-- > 0;) {
        if (watch->files[i].was_opened != was_opened)
            continue;
        /* This fails if the watch has fired, and so has ended by itself. */
        (void)inotify_rm_watch(watch->fd, watch->files[i].number);
        watch->files[i] = watch->files[--watch->count];
    }
}

#else

void open_watch_init(struct open_watch *watch, bool wanted)
{
    (void)wanted;
    *watch = (struct open_watch){.fd = -1};
}

void open_watch_add(struct open_watch *watch, const char *path, bool *was_opened)
{
    (void)watch;
    (void)path;
    *was_opened = true;
}

void open_watch_finish(struct open_watch *watch, const bool *was_opened)
{
    (void)watch;
    (void)was_opened;
}

#endif
