#include "config.h"

#include "fs/events.h"

#include <errno.h>

#ifdef HAVE_INOTIFY

#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

/* More than the kernel queues by default, yet a bound on what a flood of events can cost. */
#define MOST_READS 512

int events_open(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

int events_watch(int fd, const char *path, enum watch_for what)
{
    static const uint32_t masks[] = {[WATCH_ARRIVALS] = IN_MOVED_TO | IN_CREATE | IN_MOVE_SELF,
                                     [WATCH_WRITES] = IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE,
                                     [WATCH_REMOVAL] = IN_ATTRIB,
                                     [WATCH_OPEN] = IN_OPEN | IN_ONESHOT | IN_DONT_FOLLOW};
    return inotify_add_watch(fd, path, masks[what]);
}

void events_unwatch(int fd, int watch)
{
    /* This fails only if the watch has ended by itself. */
    (void)inotify_rm_watch(fd, watch);
}

bool events_read(int fd, void (*receive)(void *context, struct event event), void *context)
{
    alignas(struct inotify_event) char buffer[16 * 1024];
    ssize_t got = 0;
    for (int i = 0; fd >= 0 && i < MOST_READS && (got = read(fd, buffer, sizeof buffer)) > 0; i++) {
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(buffer + at);
            receive(context, (struct event){event->wd, event->len > 0 ? event->name : NULL,
                                            (event->mask & IN_CLOSE_WRITE) != 0});
            at += sizeof *event + event->len;
        }
    }
    return got >= 0 || errno == EAGAIN;
}

#else

int events_open(void)
{
    errno = ENOSYS;
    return -1;
}

int events_watch(int fd, const char *path, enum watch_for what)
{
    (void)fd, (void)path, (void)what;
    return events_open();
}

void events_unwatch(int fd, int watch)
{
    (void)fd, (void)watch;
}

bool events_read(int fd, void (*receive)(void *context, struct event event), void *context)
{
    (void)fd, (void)receive, (void)context;
    return true;
}

#endif
