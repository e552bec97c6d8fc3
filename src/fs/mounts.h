/* The table of mounts. Reading it touches none of them, so a dead one delays nothing. */
#ifndef HM_FS_MOUNTS_H
#define HM_FS_MOUNTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define MOUNT_ID_UNKNOWN (-1)

struct mount {
    char *path;
    int64_t id;
    dev_t device; /* the same for every mount of one filesystem */
    enum {
        MOUNT_DISK,    /* a local filesystem that can be written */
        MOUNT_INERT,   /* it needs no flush, and always answers: it is in memory, or read-only */
        MOUNT_FOREIGN, /* it may never answer: a network, FUSE, autofs or unknown mount */
    } kind;
};

struct mounts {
    struct mount *items;
    size_t count;
};

/* Returns false if the system does not tell. Call mounts_free either way. */
bool mounts_list(struct mounts *mounts);
void mounts_free(struct mounts *mounts);

/* Returns true if the way to this mount leads through a foreign one, or a foreign one hides it. */
bool mounts_is_behind_foreign(const struct mounts *mounts, const struct mount *mount);

/* Returns the id of the mount that an open file lies on, or MOUNT_ID_UNKNOWN. */
int64_t mounts_id_of(int fd);

#endif
