/*
 * Keeps what a run has committed: until a flush for the sake of power cuts, and then for --redo.
 *
 * Each commit leaves a record in the open generation; see spool/generation.h. Every few seconds a
 * round runs on another thread. It closes that generation, flushes, files what is closed and frees
 * what must go. So a commit counts as flushed only by a flush that began after it, and nothing is
 * freed before then.
 */
#ifndef HM_COMMIT_TRASH_H
#define HM_COMMIT_TRASH_H

#include "commit/flush.h"
#include "commit/tidy.h"
#include "util/thread_pool.h"
#include "util/waitset.h"

struct trash_setup {
    const char *archive; /* its path, or NULL */
    bool is_flushed;     /* a commit counts as flushed at once */
};

struct trash {
    const struct spool *spool;
    struct trash_setup setup;
    struct flush flush;

    /* For the loop's thread. */
    bool is_open, is_full;
    nanos round_at;
    struct thread_pool keeper;
    atomic_bool is_in_round, wants_room;

    pthread_mutex_t round_mutex; /* is held for a whole round, and guards `tidy` */
    struct tidy tidy;

    pthread_mutex_t mutex; /* is held briefly, and guards the rest */
    struct dir newest;     /* the generation that got the last record */
    bool is_newest_open;
    nanos opened_at;
    nanos latest; /* of the times that are recorded, which never go back */
    bool owes_flush, has_changed;
    struct usage in_open, unfiled, filed, limit;
};

void trash_init(struct trash *trash, const struct spool *spool, struct trash_setup setup);

/* Needs the spool's lock, and the archive must exist. */
bool trash_open(struct trash *trash, struct outcome *outcome);

/* These three record a commit, from any thread. The first renames the entry into the trash. */
bool trash_put(struct trash *trash, const struct payload *payload, enum record_kind kind,
               struct outcome *outcome);
/* Call this before the entry shows in the archive. `archived` is what will have its name there. */
bool trash_note(struct trash *trash, const char *name, const struct stat *archived,
                struct outcome *outcome);
/* For a commit that needs a flush, but may have no record. */
void trash_owe_flush(struct trash *trash);

/* Makes the notes so far durable. This waits for the disk. */
bool trash_sync_notes(struct trash *trash, struct outcome *outcome);

/* Flushes, and frees all that is flushed. This waits for the disk. */
void trash_make_room(struct trash *trash);

/* For an entry that the trash cannot take: flushes, and records that something is freed now. */
bool trash_bypass(struct trash *trash, struct outcome *outcome);

/* For the loop. Has a round do that while handlers wait, or returns false if there is nothing. */
bool trash_ask_for_room(struct trash *trash);

/* Call on every pass. Starts a round when one is due, and sets is_full if handlers must wait. */
void trash_advance(struct trash *trash, struct waitset *waitset);

/* Starts the last round, which has ended once `keeper` is idle. */
void trash_start_last_round(struct trash *trash);
void trash_close(struct trash *trash);

#endif
