/*
 * DIR itself, and the lock that admits one consumer to it.
 *
 * The lock is an fcntl lock, so it ends with its process and no handler inherits it. It is also
 * lost when its process closes any descriptor for that file: a holder must not call spool_probe.
 */
#ifndef HM_SPOOL_SPOOL_H
#define HM_SPOOL_SPOOL_H

#include <limits.h>

#include "fs/create.h"
#include "fs/volume.h"
#include "payload/payload.h"
#include "spool/queue.h"

/* Our directory inside DIR and inside each DEST. */
#define HIDDEN_DIRECTORY ".hm-consume"
#define SPOOL_LOCK_PATH HIDDEN_DIRECTORY "/lock"

/* What a folder is called while it is taken apart where it lies. */
#define SPOOL_LEAVING HIDDEN_DIRECTORY "-leaving"

struct spool {
    struct dir dir;    /* its path is absolute */
    const char *given; /* the path as the user wrote it */
    struct stat status;
    enum volume volume;
    struct dir hidden; /* open while we hold the lock */
    int lock;
    struct stat lock_status;
};

#define SPOOL_CLOSED ((struct spool){.dir = {.fd = -1}, .hidden = {.fd = -1}, .lock = -1})

struct lock_holder {
    bool exists;
    pid_t pid; /* 0 if it runs on another machine or in another container, or if SMB hides it */
};

/* Changes nothing. Call spool_close even on failure. */
bool spool_open(struct spool *spool, const char *path, struct outcome *outcome);
void spool_close(struct spool *spool);

/* Takes the lock without waiting. Fails with OUTCOME_LOCKED if another consumer has it. */
bool spool_lock(struct spool *spool, struct outcome *outcome);
void spool_unlock(struct spool *spool);

/* Asks who has the lock, without taking or creating it. */
bool spool_probe(const struct spool *spool, struct lock_holder *holder, struct outcome *outcome);

/*
 * Opens a file of the hidden directory. With the lock it is writable, and is created in place of
 * whatever else has its name. Without the lock, a missing one gives an *fd of -1.
 */
bool spool_open_file(const struct spool *spool, const char *name, int *fd, struct outcome *outcome);

/* Needs the lock. Removes the temporary files that a killed run has left, as far as it can. */
void spool_clear_debris(const struct spool *spool);

/* Keeps a path in a file of the hidden directory, durably. This needs the lock. */
bool spool_store_path(const struct spool *spool, const char *name, const char *path,
                      struct outcome *outcome);

/* The path is "" if none is stored. */
bool spool_read_path(const struct spool *spool, const char *name, char path[PATH_MAX],
                     struct outcome *outcome);

/* Returns true if DIR has this name, or if the lookup fails. The name "" gives false. */
bool spool_has_name(const struct spool *spool, const char *name);

/*
 * A directory of streams holds neither .hypermass nor an entry, but has subdirectories that hold
 * .hypermass. This adds their names to *streams, and adds none for any other directory.
 */
void spool_find_streams(const struct dir *dir, struct queue *streams);

void spool_warn_of_wrong_directory(const struct dir *dir);

/* Fails if DIR, or the lock that we hold, has been removed or replaced. */
bool spool_check(const struct spool *spool, struct outcome *outcome);

/* Fails if we would not be allowed to take this entry out of DIR. */
bool spool_check_removable(const struct spool *spool, const struct payload *payload,
                           struct outcome *outcome);

#endif
