/*
 * Moves entries back into DIR. --requeue, --redo and the recovery after a power cut all do that
 * here, each from a source of its own: the dead letters, an archive or a generation of the trash.
 *
 * The move is a commit whose DEST is DIR, so each entry appears whole and a kill leaves it in one
 * place or both. No entry in DIR is changed, and DIR's lock is not needed.
 */
#ifndef HM_COMMIT_RESTORE_H
#define HM_COMMIT_RESTORE_H

#include "commit/staging.h"

struct restore {
    struct spool source; /* the caller opens and closes this */
    bool dry_run;        /* changes nothing, but gives the same results */
    bool syncs_each;     /* or else the caller makes the moves durable */
    struct dest home;
    struct staging lock;
    struct lock_wait wait;
};

#define RESTORE_CLOSED ((struct restore){.source = SPOOL_CLOSED, .lock = STAGING_CLOSED})

enum restored {
    RESTORED_MOVED,
    RESTORED_WAITING, /* DIR had it already */
    RESTORED_MISSING, /* the source does not have it */
    RESTORED_REFUSED, /* it stays, and the outcome says why */
};

/* Call this once the source is open. */
bool restore_begin(struct restore *restore, const struct spool *home, struct outcome *outcome);

/*
 * If the source is a DEST, hold its lock while an entry is moved. Without the lock, a consumer
 * could drop DIR's copy as a duplicate just before we drop the source's.
 */
bool restore_lock(struct restore *restore, struct outcome *outcome);
void restore_unlock(struct restore *restore);

/* Moves what the source calls `stored` to `name` in DIR, or with `keep` copies it. */
bool restore_entry(struct restore *restore, const char *stored, const char *name, bool keep,
                   enum restored *result, struct outcome *outcome);

/* Prints the name at once, so that a kill leaves a true list. `time` may be NULL. */
bool restore_print(const char *time, const char *name, struct outcome *outcome);

#endif
