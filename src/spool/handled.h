/*
 * The entries whose handler succeeded but whose commit failed, so that no later run repeats the
 * handler. DIR/.hm-consume/handled/NAME holds the SHA-256 of that payload, in base64. A record that
 * is lost or cut short only means a redelivery.
 *
 * An empty record is a demand. It matches no payload, so even --skip-archived delivers that entry.
 */
#ifndef HM_SPOOL_HANDLED_H
#define HM_SPOOL_HANDLED_H

#include "spool/queue.h"
#include "spool/spool.h"

struct handled {
    const struct spool *spool;
    struct queue names; /* the records that we know of; for the loop's thread */
};

/* Needs the spool's lock. Drops the records of entries that have gone, except new demands. */
bool handled_load(struct handled *handled, struct outcome *outcome);

/* Call whenever an entry has left DIR, so that a replay of it is delivered. */
bool handled_forget(struct handled *handled, const char *name, struct outcome *outcome);

/* Stores a demand for an entry that is about to come back. This needs no lock. */
bool handled_demand(const struct dir *hidden, const char *name, struct outcome *outcome);

/* Returns true, and adds the name, if --redo has stored a record for it since the run began. */
bool handled_look_up(struct handled *handled, const char *name);

/* These two read the whole payload, so call them on the mover thread. */
bool handled_remember(const struct spool *spool, struct payload *payload, struct outcome *outcome);
bool handled_matches(const struct spool *spool, const struct payload *payload, bool *matches,
                     struct outcome *outcome);

#endif
