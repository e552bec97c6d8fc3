#include "config.h"

#include "fs/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifdef HAVE_SYS_STATFS_H
#include <sys/statfs.h>
#endif

#include "util/fd.h"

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
static uint32_t magic_of(int fd)
{
#ifdef HAVE_SYS_STATFS_H
    struct statfs status;
    if (fstatfs(fd, &status) == 0)
        return (uint32_t)status.f_type;
#endif
    (void)fd;
    return 0;
}

enum volume volume_of(int fd)
{
    switch (magic_of(fd)) {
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

/* A filesystem that does not tell reports a total of 0 or, as CephFS does, a free count of -1. */
static int64_t known_room(uint64_t total, uint64_t available, uint64_t unit)
{
    if (total == 0 || unit == 0 || available > UNKNOWN_ROOM / unit)
        return UNKNOWN_ROOM;
    return (int64_t)(available * unit);
}

int64_t volume_free_bytes(int fd)
{
    struct statvfs space;
    if (fstatvfs(fd, &space) != 0)
        return UNKNOWN_ROOM;
    fsblkcnt_t blocks = geteuid() == 0 ? space.f_bfree : space.f_bavail;
    return known_room(space.f_blocks, blocks, space.f_frsize);
}

struct usage volume_tenth(int fd, struct usage used)
{
    struct statvfs space;
    if (fstatvfs(fd, &space) != 0)
        space = (struct statvfs){0};
    int64_t bytes = known_room(space.f_blocks, space.f_bavail, space.f_frsize);
    int64_t inodes = known_room(space.f_files, space.f_favail, 1);
    return (struct usage){(bytes + used.bytes) / 10, (inodes + used.inodes) / 10};
}

struct usage volume_size(int fd)
{
    struct statvfs space;
    if (fstatvfs(fd, &space) != 0)
        space = (struct statvfs){0};
    return (struct usage){known_room(space.f_blocks, space.f_blocks, space.f_frsize),
                          known_room(space.f_files, space.f_files, 1)};
}

enum writers volume_writers(int fd, enum volume volume)
{
#ifdef HAVE_LEASES
    /* A read lease is refused while there is a writer. A share refuses it for other reasons too. */
    if (volume == VOLUME_LOCAL && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return fcntl(fd, F_SETLEASE, F_UNLCK) == 0 ? WRITERS_NONE : WRITERS_UNKNOWN;
    if (volume == VOLUME_LOCAL && errno == EAGAIN)
        return WRITERS_SOME;
#endif
    (void)fd, (void)volume;
    return WRITERS_UNKNOWN;
}

/* Before Linux 5.8, syncfs reported no errors. */
static bool reports_errors(void)
{
#ifdef HAVE_SYNCFS
    struct utsname system;
    char *rest;
    if (uname(&system) != 0)
        return false;
    long major = strtol(system.release, &rest, 10);
    return major > 5 || (major == 5 && *rest == '.' && strtol(rest + 1, NULL, 10) >= 8);
#else
    return false;
#endif
}

bool volume_honours_flush(const struct dir *dir)
{
    uint32_t magic = magic_of(dir->fd);
    return (magic == MAGIC_EXT4 || magic == MAGIC_XFS || magic == MAGIC_BTRFS) && reports_errors();
}

bool volume_orders_names(int fd)
{
#ifdef __APPLE__
    /* APFS and HFS+ both do. */
    (void)fd;
    return true;
#else
    uint32_t magic = magic_of(fd);
    return magic == MAGIC_EXT4 || magic == MAGIC_XFS || magic == MAGIC_ZFS || magic == MAGIC_TMPFS;
#endif
}

bool volume_flush(int fd)
{
#ifdef HAVE_SYNCFS
    return syncfs(fd) == 0;
#elif defined HAVE_FSYNC_VOLUME_NP
    errno = fsync_volume_np(fd, SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT);
    return errno == 0;
#else
    /* POSIX lets the first call return before the writes are done. The second waits for some. */
    sync();
    return fd_sync(fd);
#endif
}

bool volume_start_writing(int fd)
{
#ifdef HAVE_SYNC_FILE_RANGE
    /* Any other error only says that this system or filesystem refuses the call. */
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) == 0 ||
           (errno != EIO && errno != ENOSPC);
#else
    (void)fd;
    return true;
#endif
}

void volume_refresh(const struct dir *dir, const char *name)
{
#ifdef HAVE_STATX
    struct statx details;
    (void)statx(dir->fd, name ? name : ".", AT_STATX_FORCE_SYNC | AT_SYMLINK_NOFOLLOW,
                STATX_BASIC_STATS, &details);
#endif
    (void)dir;
    (void)name;
}

void volume_close_promptly(int fd)
{
    /* The client closes a file at once if anyone has asked about its locks, unless under nobrl. */
    struct flock query = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1};
    (void)fcntl(fd, F_GETLK, &query);
}
