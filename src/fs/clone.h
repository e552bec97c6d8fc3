/*
 * Copies one regular file. The copy is a clone where the filesystem can make one, and keeps the
 * holes of a sparse file. These functions fail with errno set, and the caller adds the paths.
 */
#ifndef HM_FS_CLONE_H
#define HM_FS_CLONE_H

#include <stdatomic.h>

#include "fs/dir.h"

struct clone_options {
    bool sync;                 /* the copy is durable on return */
    bool limits_readers;       /* nobody may read the copy who cannot read the original */
    const atomic_bool *cancel; /* may be NULL; once it is set, the copy fails with ECANCELED */
};

/*
 * Creates `name`, which must not exist, with the bytes and the attributes of `source`, which
 * `status` describes. This moves the offset of `source`. A failure can leave part of the copy.
 */
bool clone_file(int source, const struct stat *status, const struct dir *to, const char *name,
                struct clone_options options);

/* Gives an empty file the bytes of `source`, and nothing else. `cancel` may be NULL. */
bool clone_bytes(int source, const struct stat *status, int copy, const atomic_bool *cancel);

/* Gives a file or a folder the owner, mode and times of `source`, as far as we may. */
bool clone_attributes(int source, const struct stat *status, int copy,
                      struct clone_options options);

#endif
