/*
 * Takes entries out of DIR in one atomic step, and frees their space later on other threads.
 *
 * A file is unlinked; its blocks are freed by our last close. A folder is renamed into
 * DIR/.hm-consume/trash and taken apart there, so a kill never leaves half of one under its name.
 * The next run clears whatever is in that directory, so it also serves for temporary files.
 */
#ifndef HM_COMMIT_TRASH_H
#define HM_COMMIT_TRASH_H

#include <stdatomic.h>

#include "spool/spool.h"
#include "util/thread_pool.h"
#include "util/waitset.h"

struct trash {
    const struct spool *spool;
    struct dir dir;
    struct thread_pool pool;
    struct disposal *held; /* not yet given to the threads */
    size_t held_count;
    nanos free_at;
    atomic_size_t descriptors; /* that wait to be closed */
};

/* What trash_remove_entry has left to be freed. All zeroes if it has unlinked the entry. */
struct remains {
    struct short_text name;
    bool is_in_dir; /* it lies hidden in DIR itself */
};

void trash_init(struct trash *trash, const struct spool *spool);

/* Needs the spool's lock. Starts to clear what earlier runs left. */
bool trash_open(struct trash *trash, struct outcome *outcome);

/* Takes the entry out of DIR in one step. Any thread may call this. */
bool trash_remove_entry(struct trash *trash, const struct payload *payload, struct remains *remains,
                        struct outcome *outcome);

/* Takes over a payload, whatever became of its entry. `remains` may be NULL. */
void trash_release(struct trash *trash, struct payload *payload, const struct remains *remains);

/* Takes over the descriptor of an unnamed file, unless it is -1, and sets it to -1. */
void trash_release_file(struct trash *trash, int *fd);

/*
 * Starts to free what was released, once enough has gathered or it has waited long enough. Call it
 * on every pass, but not just before a handler starts. Until its exec a child shares our
 * descriptors, and if we closed ours first, the child would have to do the slow freeing.
 */
void trash_free_when_due(struct trash *trash, struct waitset *waitset);

/* Starts to free it all now. */
void trash_flush(struct trash *trash);

/* Waits until all is freed. */
void trash_close(struct trash *trash);

#endif
