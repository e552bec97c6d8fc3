/*
 * The directory of one attempt, which holds copies of its entries and nothing else.
 *
 * It lies in DIR/.hm-consume/work or, if it is temporary, in a directory of ours in TMPDIR. Each
 * attempt gets a new directory. We reach it only by its name, so a handler that moves it away keeps
 * it. One thread at a time may use a workdir. Nothing here is ever synced.
 */
#ifndef HM_SPOOL_WORKDIR_H
#define HM_SPOOL_WORKDIR_H

#include "payload/copy.h"
#include "spool/spool.h"

#define WORK_DIRECTORY "work"
#define LEFTOVERS_DIRECTORY "leftovers"

/* The length of the longest path of a workdir, counted from DIR or from TMPDIR. */
#define WORKDIR_PATH_LENGTH 48

/* What the workdirs of a run share. */
struct workplace {
    const struct spool *spool;
    struct dir temporary; /* closed until it is first needed */
    atomic_bool has_told_of_leftovers, has_told_of_debris;
};

struct workdir {
    struct workdir *next; /* for a list of its owner */
    struct workplace *place;
    bool is_temporary;
    atomic_bool cancel; /* any thread may set this, to end the copying */

    char *path;         /* NULL while the directory does not exist */
    char id[NAME_SIZE]; /* of its first entry */
    struct copy *copies;
    size_t count;
    struct usage size;
    int stand_in;         /* for the first copy, or -1; see handler/input.h */
    struct traces traces; /* set by workdir_clear */

    struct dir dir;    /* open between workdir_begin and workdir_end */
    struct usage room; /* for its copies */
};

struct workdir *workdir_new(struct workplace *place, bool is_temporary);

/* Frees the struct, and leaves the directory as it is. */
void workdir_free(struct workdir *workdir);

/*
 * Opens the directory for copying. If it holds no copies, a new one takes its place.
 * `in_flight` is what the copies of other attempts take. Call workdir_end even on failure.
 */
bool workdir_begin(struct workdir *workdir, struct usage in_flight, struct outcome *outcome);
bool workdir_has_room(const struct workdir *workdir, const struct payload *payload);
bool workdir_add(struct workdir *workdir, const struct payload *payload, struct outcome *outcome);

/* Removes all copies but the first `count`. */
bool workdir_truncate(struct workdir *workdir, size_t count, struct outcome *outcome);
void workdir_end(struct workdir *workdir);

/* Returns true if the copy at that index exists, and will do for this payload. */
bool workdir_holds(const struct workdir *workdir, size_t index, const struct payload *payload);

/* Call this once the handler has ended. It removes the names that we made, and sets `traces`. */
void workdir_clear(struct workdir *workdir);

/* Returns true if workdir_clear will take no noticeable time. */
bool workdir_is_quick_to_clear(const struct workdir *workdir);

/* Returns true if it holds nothing. The struct can then serve another attempt. */
bool workdir_is_empty(const struct workdir *workdir);

/* Moves the directory, with what a successful handler has left in it, to its lasting place. */
bool workdir_keep_leftovers(struct workdir *workdir, struct outcome *outcome);

/* Removes the directory with all that it holds. A failure gives at most a warning. */
void workdir_discard(struct workdir *workdir);

/* These two concern the workdirs that earlier runs have left, and need the spool's lock. */
bool workplace_has_debris(const struct workplace *place);
void workplace_clear_debris(struct workplace *place);

#endif
