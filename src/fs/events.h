/* Filesystem events, where the system has them. Failure is -1 or false, with errno set. */
#ifndef HM_FS_EVENTS_H
#define HM_FS_EVENTS_H

#include <stdbool.h>

/* The watch of the event which says that others were lost. */
#define EVENTS_LOST (-1)

enum watch_for {
    WATCH_ARRIVALS, /* a name appears in that directory, or the directory is moved */
    WATCH_WRITES,   /* a file in that directory is created, written, or closed by a writer */
    WATCH_REMOVAL,  /* that file's link count or mode changes */
    WATCH_OPEN,     /* that file is opened; the watch then ends */
};

struct event {
    int watch;
    const char *name; /* within a watched directory, or NULL */
    bool is_close;
};

/* Returns a descriptor that is readable while events wait. A build without them gives ENOSYS. */
int events_open(void);

/* Returns the number that its events will have. */
int events_watch(int fd, const char *path, enum watch_for what);
void events_unwatch(int fd, int watch);

/* Reports each event, oldest first. Never blocks, and an fd of -1 has none. */
bool events_read(int fd, void (*receive)(void *context, struct event event), void *context);

#endif
