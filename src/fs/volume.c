#include "config.h"

#include "fs/volume.h"

#include <fcntl.h>

#ifdef HAVE_SYS_STATFS_H
#include <sys/statfs.h>
#endif

/* The numbers that statfs(2) lists. Not every system has a header with all of them. */
#define MAGIC_BTRFS 0x9123683e
#define MAGIC_CIFS 0xff534d42
#define MAGIC_EXT4 0xef53
#define MAGIC_F2FS 0xf2f52010
#define MAGIC_OVERLAY 0x794c7630
#define MAGIC_SMB2 0xfe534d42
#define MAGIC_TMPFS 0x01021994
#define MAGIC_XFS 0x58465342
#define MAGIC_ZFS 0x2fc12fc1

/* Returns 0 if we cannot tell. */
static uint32_t magic_of(const struct dir *dir)
{
#ifdef HAVE_SYS_STATFS_H
    struct statfs status;
    if (fstatfs(dir->fd, &status) == 0)
        return (uint32_t)status.f_type;
#endif
    (void)dir;
    return 0;
}

enum volume volume_of(const struct dir *dir)
{
    switch (magic_of(dir)) {
    case MAGIC_BTRFS:
    case MAGIC_EXT4:
    case MAGIC_F2FS:
    case MAGIC_OVERLAY:
    case MAGIC_TMPFS:
    case MAGIC_XFS:
    case MAGIC_ZFS:
        return VOLUME_LOCAL;
    case MAGIC_CIFS:
    case MAGIC_SMB2:
        return VOLUME_SMB;
    default:
        return VOLUME_OTHER;
    }
}

void volume_refresh(const struct dir *dir, const char *name)
{
#ifdef HAVE_STRUCT_STATX_STX_MNT_ID
    struct statx details;
    (void)statx(dir->fd, name ? name : ".", AT_STATX_FORCE_SYNC | AT_SYMLINK_NOFOLLOW,
                STATX_BASIC_STATS, &details);
#endif
    (void)dir;
    (void)name;
}
