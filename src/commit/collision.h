/*
 * Compares a payload with the entry that a DEST holds under the same name. This reads both, so it
 * belongs on the mover thread. It changes nothing.
 *
 * A copy counts as a duplicate only if the other copy has each of its files. Hidden files do not
 * count.
 */
#ifndef HM_COMMIT_COLLISION_H
#define HM_COMMIT_COLLISION_H

#include "payload/payload.h"

struct collision {
    struct payload *existing;
    enum {
        EXISTING_IS_ABSENT,
        EXISTING_IS_DUPLICATE,
        EXISTING_LACKS_METADATA, /* it lacks only our metadata.json, and is sound */
        EXISTING_IS_BETTER,      /* it is sound, while ours is damaged or is only the start of it */
        EXISTING_IS_DIFFERENT,
    } kind;
    bool has_payload; /* it is sound, and its payload has the same bytes */
};

/* The caller closes collision->existing, also on failure. */
bool collision_classify(const struct dir *dest_dir, struct payload *payload,
                        struct collision *collision, struct outcome *outcome);

#endif
