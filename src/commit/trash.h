/*
 * Keeps what a run has committed: until a flush for the sake of power cuts, and then for --redo.
 *
 * Each commit leaves a record in the open generation; see spool/generation.h. Every few seconds a
 * round runs on another thread. A round closes the open generation, flushes, files what is closed
 * and frees what must go. So a commit counts as flushed only by a flush that began after it, and
 * nothing is freed before then.
 */
#ifndef HM_COMMIT_TRASH_H
#define HM_COMMIT_TRASH_H

#include "commit/flush.h"
#include "commit/tidy.h"
#include "util/thread_pool.h"

#define ROUND_INTERVAL (5 * SECOND)

struct trash_setup {
    const char *archive; /* its path, or NULL */
    bool is_flushed;     /* a commit counts as flushed at once */
};

struct trash {
    const struct spool *spool;
    struct trash_setup setup;
    struct flush flush;
    bool orders_names; /* a rename into the archive cannot survive a cut without its note */

    /* For the loop's thread. */
    bool is_open;
    bool is_full; /* no handler may start until the round has ended */
    nanos round_at;
    struct thread_pool keeper;
    atomic_bool is_in_round, wants_room;

    pthread_mutex_t round_mutex; /* is held for a whole round, and guards `tidy` */
    struct tidy tidy;

    pthread_mutex_t mutex; /* is held briefly, and guards the rest */
    struct dir newest;     /* the generation that got the last record */
    bool is_newest_open;   /* it may get further records */
    bool has_unsynced_notes;
    struct queue noted; /* the entries that it has notes of */
    nanos opened_at;
    struct moment latest;         /* the latest that has been given out */
    struct generations unflushed; /* those that no flush has covered yet */
    bool owes_flush;
    bool has_changed; /* since the room was last checked */
    struct usage in_open, unfiled, filed, limit;
};

void trash_init(struct trash *trash, const struct spool *spool, struct trash_setup setup);

/* Needs the spool's lock, and the archive must exist. */
bool trash_open(struct trash *trash, struct outcome *outcome);

/*
 * The next four record a commit, and any thread may call them. `is_repeat` says that the entry's
 * name may have been handled before, so that --redo must not take an earlier record for the latest.
 */

/* Renames the entry into the trash. */
bool trash_put(struct trash *trash, const struct payload *payload, enum record_kind kind,
               bool is_repeat, struct outcome *outcome);

/* Records that the entry goes to the archive. `archived` is what will have its name there. */
bool trash_note(struct trash *trash, const char *name, const struct stat *archived, bool is_repeat,
                struct outcome *outcome);

/* For a repeat that leaves no other record. On a full disk this is slow, and frees the trash. */
void trash_note_repeat(struct trash *trash, const char *name);

/* Makes the next round flush, even if the commit leaves no record. */
void trash_owe_flush(struct trash *trash);

/* Makes the notes so far durable. This waits for the disk. */
bool trash_sync_notes(struct trash *trash, struct outcome *outcome);

/* Flushes, and then frees all that may be freed. This waits for the disk. */
void trash_make_room(struct trash *trash);

/* Frees what was filed earlier, which needs no flush. For use while no round can run. */
void trash_free_filed(struct trash *trash);

/* For an entry that the trash cannot take: flushes, and records that something is freed now. */
bool trash_bypass(struct trash *trash, struct outcome *outcome);

/* Runs one round on the caller's thread. commit/rounds.h decides when that is due. */
void trash_run_round(struct trash *trash, bool frees_all);

/* Returns the size of all that could be freed. The caller holds the mutex. */
struct usage trash_size(const struct trash *trash);

/* Returns true if this is more than one generation should hold. The caller holds the mutex. */
bool trash_is_large(const struct trash *trash, struct usage size);

void trash_close(struct trash *trash);

#endif
