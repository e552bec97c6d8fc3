/*
 * Hands out workdirs and takes them back, and owns the thread that fills and removes them. Only the
 * loop's thread may come here.
 *
 * While a handler runs, the thread can copy the entries of the next attempt. That changes no
 * result: such a copy is used only if workdir_holds accepts it at the entry's turn, and a failure
 * that is found ahead is found again then.
 */
#ifndef HM_SPOOL_COPIER_H
#define HM_SPOOL_COPIER_H

#include "spool/workdir.h"
#include "util/thread_pool.h"

struct copier {
    struct workplace place;
    bool is_temporary; /* all its workdirs are, since nothing may be written in DIR */
    struct thread_pool thread;
    struct workdir *spares; /* empty ones */

    struct workdir *ahead;       /* for the next attempt, or NULL */
    char ahead_first[NAME_SIZE]; /* the first entry that it is meant to hold */
    atomic_int jobs_ahead;       /* how many the thread has yet to finish */
};

void copier_init(struct copier *copier, const struct spool *spool, bool is_temporary);

/* Has the thread remove the workdirs of earlier runs. This needs the spool's lock. */
void copier_clear_debris(struct copier *copier);

/* Returns the room for one more attempt's copies, if those of the others take `in_flight`. */
struct usage copier_room(struct copier *copier, struct usage in_flight);

/* Starts to copy the entries of this list ahead of their turn, as many as there is room for. */
void copier_start_ahead(struct copier *copier, const struct payload *first, size_t count,
                        struct usage in_flight);

/* Gives up what was copied ahead, unless it starts with this entry. `name` may be NULL. */
void copier_expect(struct copier *copier, const char *name);

/*
 * Returns the workdir for an attempt that starts with this entry, or NULL. While copier_is_busy,
 * only a task on the copier's thread may use it.
 */
struct workdir *copier_take(struct copier *copier, const char *name, bool is_temporary,
                            struct outcome *outcome);
bool copier_is_busy(const struct copier *copier);

/* Takes a workdir back, with all that it holds, unless *workdir is NULL. Sets *workdir to NULL. */
void copier_release(struct copier *copier, struct workdir **workdir);

/* Has the thread remove the remaining workdirs. Wait for the thread, and then call copier_free. */
void copier_start_closing(struct copier *copier);
void copier_free(struct copier *copier);

#endif
