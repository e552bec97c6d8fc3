/*
 * Compares a payload with the entry that a DEST holds under the same name. This reads both, so it
 * belongs on the mover thread. It changes nothing.
 */
#ifndef HM_COMMIT_NAMESAKE_H
#define HM_COMMIT_NAMESAKE_H

#include "payload/payload.h"

enum likeness {
    NAMESAKE_ABSENT,
    NAMESAKE_DUPLICATE, /* it is sound, and has the same bytes */
    NAMESAKE_POORER,    /* likewise, but only ours has a metadata.json, which is sound too */
    NAMESAKE_DIFFERENT, /* or damaged */
    NAMESAKE_SOUNDER,   /* it is sound, while ours is damaged or is only the start of it */
};

struct namesake {
    struct payload *payload;
    enum likeness likeness;
    bool has_same_bytes; /* whether or not either is damaged */
};

/* The caller closes namesake->payload, also on failure. */
bool namesake_compare(const struct dir *dest_dir, struct payload *payload,
                      struct namesake *namesake, struct outcome *outcome);

#endif
