/*
 * The one step in which an entry leaves DIR, into the trash or into a DEST on the same mount.
 *
 * The entry is looked at just before, and stays unless it is still the payload that we opened. Its
 * name is looked up just after, so that a filesystem that only pretends cannot make us deliver it
 * again and again.
 */
#ifndef HM_COMMIT_DEPARTURE_H
#define HM_COMMIT_DEPARTURE_H

#include "commit/trash.h"

struct departure {
    struct payload *payload;
    enum presence presence; /* at the last look */
};

/* Where entries come from, and what is kept of them. */
struct route {
    const struct spool *source;
    struct trash *trash;   /* NULL to remove for good, and to note nothing */
    enum record_kind kind; /* of an entry that is discarded */
    bool is_noted;         /* entries that go to the DEST get a note */
    bool was_refused;      /* the last failure was the trash's, which cannot take that record */
};

/* Makes that note, if the route asks for one. */
bool departure_note(struct route *route, const char *name, const struct stat *archived,
                    struct outcome *outcome);

/* Takes our link away, and returns true if the entry may leave. */
bool departure_look(struct departure *departure, const struct spool *spool,
                    struct outcome *outcome);

/*
 * Looks, and then renames the entry, or discards it if `to` is NULL. What is left of a folder whose
 * payload was removed is always discarded. On a share this can wait for a few seconds.
 */
bool departure_leave(struct departure *departure, struct route *route, const struct dir *to,
                     const char *new_name, struct outcome *outcome);

#endif
