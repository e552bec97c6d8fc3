/*
 * The steps that put entries into a DEST when a plain rename will not do. They can take long, so
 * they belong on the mover thread. None touches the entry in DIR. Killed at any instant, they leave
 * no partial entry under a p_ name and lose no payload.
 */
#ifndef HM_COMMIT_TRANSFER_H
#define HM_COMMIT_TRANSFER_H

#include "commit/letters.h"

struct transfer {
    const struct dest *dest;
    struct lock_wait *wait;
    struct dir dir; /* DEST */
    struct staging staging;
    bool is_proven_apart;

    /* Of the current entry. */
    char name[NAME_SIZE + sizeof ".~4294967295~"]; /* what it is to be called in DEST */
    bool is_duplicate;                             /* DEST has it already */
    struct short_text staged;                      /* its unpublished copy, or "" */
};

/* Call transfer_end even on failure. */
bool transfer_begin(struct transfer *transfer, const struct dest *dest, struct lock_wait *wait,
                    struct outcome *outcome);
void transfer_end(struct transfer *transfer);

/*
 * Sets `name` and `is_duplicate`. If the name is taken by other bytes, the sounder entry gets it
 * and the other becomes NAME.~1~. A duplicate's contents are durable on return.
 */
bool transfer_choose_name(struct transfer *transfer, struct payload *payload,
                          struct outcome *outcome);

/* Comes before the entry moves, so that no dead letter is ever without its reason. */
bool transfer_write_reason(struct transfer *transfer, struct dead_letter letter,
                           struct outcome *outcome);

/* Makes a durable copy out of sight, and then gives it its name. The caller syncs DEST. */
bool transfer_copy(struct transfer *transfer, const struct payload *payload,
                   struct outcome *outcome);
bool transfer_publish(struct transfer *transfer, struct outcome *outcome);

/* Does DEST hold a sound entry of this name with the same payload bytes? */
bool transfer_find_repeat(const struct dest *dest, struct payload *payload, bool *found,
                          struct outcome *outcome);

#endif
