#include "config.h"

#include "spool/events.h"

#ifdef HAVE_INOTIFY

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/memory.h"
#include "util/message.h"

/* More than the kernel queues by default, yet a bound on what a flood of events can cost. */
#define MOST_READS 512

/*
 * While we hold DIR open, its removal sends no event. The removal of the lock inside it does, as a
 * change in the lock's link count.
 */
static bool watch_lock(int fd, const struct spool *spool)
{
    char *path = memory_format("%s/" SPOOL_LOCK_PATH, spool->dir.path);
    bool ok = spool->lock < 0 || inotify_add_watch(fd, path, IN_ATTRIB) >= 0;
    free(path);
    return ok;
}

int events_open(const struct spool *spool)
{
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd < 0 ||
        inotify_add_watch(fd, spool->dir.path, IN_MOVED_TO | IN_CREATE | IN_MOVE_SELF) < 0 ||
        !watch_lock(fd, spool)) {
        message_warn("cannot watch %s: %s; polling instead. Raise the fs.inotify limits, or add "
                     "--poll",
                     spool->dir.path, strerror(errno));
        fd_close(&fd);
    }
    return fd;
}

bool events_read(int fd, void (*appeared)(void *context, const char *name), void *context)
{
    alignas(struct inotify_event) char buffer[16 * 1024];
    ssize_t got = 0;
    for (int reads = 0; reads < MOST_READS && (got = read(fd, buffer, sizeof buffer)) > 0;
         reads++) {
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(buffer + at);
            /* A change to DIR or the lock has no name. Listing again checks on both. */
            appeared(context, event->len > 0 ? event->name : NULL);
            at += sizeof *event + event->len;
        }
    }
    return got >= 0 || errno == EAGAIN;
}

#else

int events_open(const struct spool *spool)
{
    (void)spool;
    return -1;
}

bool events_read(int fd, void (*appeared)(void *context, const char *name), void *context)
{
    (void)fd;
    (void)appeared;
    (void)context;
    return true;
}

#endif
