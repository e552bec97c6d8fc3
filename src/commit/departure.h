/*
 * Takes one entry out of its directory. Nothing else does.
 *
 * The entry is looked at just before it leaves, and stays if it is no longer the payload that we
 * opened. Its name is looked up again just after, so that a filesystem that only pretends to remove
 * it cannot make us deliver it again and again.
 */
#ifndef HM_COMMIT_DEPARTURE_H
#define HM_COMMIT_DEPARTURE_H

#include "commit/trash.h"

/* One entry on its way out. */
struct departure {
    struct payload *payload;
    bool is_repeat;         /* the trash has yet to learn that it outdates an earlier version */
    enum presence presence; /* at the last look */
    bool is_recorded;       /* the trash has it, or a note of it, for --redo */
};

/* Where entries come from, and what is kept of them. */
struct route {
    const struct spool *source;
    struct trash *trash;   /* NULL to remove for good, and to note nothing */
    enum record_kind kind; /* under which the trash keeps an entry that goes to no DEST */
    bool is_handled;       /* the entries were handled, so --redo is to find them */
    bool bypasses_trash;   /* for now, the trash is to get no entry and no note */
    bool was_refused;      /* the last failure was the trash's, which cannot take that record */
};

/* Returns true if an entry that goes to a DEST by this route gets a note. */
bool route_makes_notes(const struct route *route);

/*
 * Looks at the entry. Succeeds if it is unchanged or has gone, which `presence` then tells. A
 * payload that has a digest is hashed at each look, which can take long.
 */
bool departure_check(struct departure *departure, const struct route *route,
                     struct outcome *outcome);

/*
 * Records that the entry is archived, so that --redo can find it. `archived` is what DEST will
 * have. Of a dead letter it records only that earlier versions are outdated.
 */
bool departure_note(struct departure *departure, struct route *route, const struct stat *archived,
                    struct outcome *outcome);

/*
 * Renames the entry into `to`, with a note unless it has one. If `to` is NULL, the entry goes to
 * the trash or is removed. On a share this can wait for a few seconds.
 */
bool departure_leave(struct departure *departure, struct route *route, const struct dir *to,
                     const char *new_name, struct outcome *outcome);

#endif
