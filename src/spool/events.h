/* Filesystem events, where the system has them. They only save time: listings find all the rest. */
#ifndef HM_SPOOL_EVENTS_H
#define HM_SPOOL_EVENTS_H

#include "spool/spool.h"

/*
 * Returns a descriptor that becomes readable when a name appears in DIR, or DIR or our lock goes.
 * Returns -1 in a build without events and, after a warning, when the system refuses.
 */
int events_open(const struct spool *spool);

/* Reports each new name, oldest event first, and NULL where events were lost. Never blocks. */
bool events_read(int fd, void (*appeared)(void *context, const char *name), void *context);

#endif
