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
    bool is_no_alias;
    /* The caller will flush the filesystem, so copies and duplicates need no sync. */
    bool defers_sync;
};

/* Where one entry goes. It starts as all zeroes. */
struct placement {
    unsigned backup;          /* if this is not 0, the entry is to be called NAME.~backup~ */
    bool had_namesake;        /* DEST had an entry of this name */
    bool is_duplicate;        /* DEST has it already */
    struct short_text staged; /* its unpublished copy, or "" */
};

struct placed_name {
    char text[NAME_SIZE + sizeof ".~4294967295~"];
};

/* Call transfer_end even on failure. DEST's lock, once it is taken, is held until then. */
bool transfer_begin(struct transfer *transfer, const struct dest *dest, struct lock_wait *wait,
                    struct outcome *outcome);
void transfer_end(struct transfer *transfer);

struct placed_name transfer_name(const char *name, unsigned backup);

/*
 * Sets `backup` and `is_duplicate`. If DEST has other bytes under that name, the better entry gets
 * it and the other becomes NAME.~1~. For a dead letter, it also writes the reason.
 */
bool transfer_make_room(struct transfer *transfer, struct payload *payload,
                        const struct dead_letter *letter, struct placement *placement,
                        struct outcome *outcome);

/* Copies the entry into DEST's staging directory, where nobody takes it for an entry. */
bool transfer_copy(struct transfer *transfer, const struct payload *payload,
                   struct placement *placement, struct outcome *outcome);

/* Gives the staged copy its name in DEST. The caller syncs DEST. */
bool transfer_publish(struct transfer *transfer, const struct payload *payload,
                      struct placement *placement, struct outcome *outcome);

/*
 * Removes a copy that was not published, if there is one, so that it cannot keep a full disk full.
 */
void transfer_drop(struct transfer *transfer, struct placement *placement);

/* For a DEST that is a stream. Changes nothing, but fails as a move onto a taken name would. */
bool transfer_foresee(const struct dest *dest, struct payload *payload, struct outcome *outcome);

/* Sets *found to whether DEST holds a sound entry of this name with the same payload bytes. */
bool transfer_find_repeat(const struct dest *dest, struct payload *payload, bool *found,
                          struct outcome *outcome);

#endif
