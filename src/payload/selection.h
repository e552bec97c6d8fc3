/* Which entries the command line has chosen: by id, by time of publication, or one alone. */
#ifndef HM_PAYLOAD_SELECTION_H
#define HM_PAYLOAD_SELECTION_H

#include "fs/dir.h"

struct bound {
    const char *id; /* NULL if none was given */
    bool has_time;
    nanos time;
};

/* All zeroes chooses every entry. */
struct selection {
    struct bound after, before;
    const char *only; /* the name of a lone entry, or NULL */
};

bool selection_has_times(const struct selection *selection);
bool selection_takes_id(const struct selection *selection, const char *name);

/* This looks at the entry. One that cannot be examined is taken, so that its turn tells why. */
bool selection_takes_time(const struct selection *selection, const struct dir *dir,
                          const char *name);

/*
 * If the path names an entry and no DIR, this splits it in place: *path becomes the directory, and
 * `only` the name.
 */
void selection_find_lone_entry(struct selection *selection, char **path);

#endif
