#include "config.h"

#include "fs/clone.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef HAVE_LINUX_FS_H
#include <linux/fs.h>
#include <sys/ioctl.h>
#endif
#ifdef HAVE_LINUX_XATTR_H
#include <sys/xattr.h>
#endif

#include "fs/create.h"
#include "fs/volume.h"
#include "util/fd.h"
#include "util/memory.h"

/* A file up to this size takes one block, and is copied faster than it is cloned. */
#define ONE_BLOCK 4096

#define ACCESS_ACL "system.posix_acl_access"

struct pump {
    int source, copy;
    char *buffer;
    size_t buffer_size;
    const atomic_bool *cancel;
};

static bool share_blocks(int source, int copy)
{
#ifdef FICLONE
    return ioctl(copy, FICLONE, source) == 0;
#else
    (void)source, (void)copy;
    return false;
#endif
}

/* Copies from *offset up to `end`, or to the end of the file if that comes first. */
static bool pump_range(const struct pump *pump, off_t *offset, off_t end)
{
    while (*offset < end) {
        if (pump->cancel && *pump->cancel) {
            errno = ECANCELED;
            return false;
        }
        size_t wanted = pump->buffer_size;
        if (end - *offset < (off_t)wanted)
            wanted = (size_t)(end - *offset);
        ssize_t got = fd_read_at(pump->source, pump->buffer, wanted, *offset);
        if (got < 0 || !fd_write_at(pump->copy, pump->buffer, (size_t)got, *offset))
            return false;
        *offset += got;
        if ((size_t)got < wanted)
            break;
    }
    return true;
}

static bool pump_around_holes(const struct pump *pump, off_t size)
{
    off_t offset = 0;
    off_t end;
    while (fd_find_data(pump->source, size, &offset, &end)) {
        if (!pump_range(pump, &offset, end))
            return false;
        /* The file has ended early, and the copy must not be padded to look whole. */
        if (offset < end)
            return true;
    }
    return ftruncate(pump->copy, size) == 0;
}

bool clone_bytes(int source, const struct stat *status, int copy, const atomic_bool *cancel)
{
    off_t size = status->st_size;
    if (size > ONE_BLOCK && share_blocks(source, copy))
        return true;
    bool has_holes = size > ONE_BLOCK && dir_lacks_blocks(status);
    /* A copy that is bound to fail would fill the disk for the producer too. */
    bool is_large = size > (off_t)FD_CHUNK;
    if (is_large && !has_holes && volume_free_bytes(copy) < size) {
        errno = ENOSPC;
        return false;
    }

    struct pump pump = {.source = source, .copy = copy, .cancel = cancel};
    pump.buffer_size = size < ONE_BLOCK ? ONE_BLOCK : FD_CHUNK;
    pump.buffer = memory_aligned(pump.buffer_size);
    off_t offset = 0;
    bool ok = has_holes ? pump_around_holes(&pump, size) : pump_range(&pump, &offset, INT64_MAX);
    free(pump.buffer);
    return ok;
}

/* A user who may not give a file away may still give it any of their own groups. */
static bool try_chown(int copy, const struct stat *status)
{
    if (fchown(copy, status->st_uid, status->st_gid) == 0)
        return true;
    if (!create_is_refusal(errno))
        return false;
    return fchown(copy, (uid_t)-1, status->st_gid) == 0 || create_is_refusal(errno);
}

/* Sets *made to the copy's status afterwards. */
static bool copy_owner(int copy, const struct stat *status, struct stat *made)
{
    if (fstat(copy, made) != 0)
        return false;
    if (made->st_uid == status->st_uid && made->st_gid == status->st_gid)
        return true;
    return try_chown(copy, status) && fstat(copy, made) == 0;
}

/*
 * Replaces any ACL that the copy has inherited with that of the source. Returns false if their ACLs
 * may still differ. An ACL names the owning group too, so it fits only a copy of the same group.
 */
static bool copy_acl(int source, int copy, bool has_same_group)
{
#ifdef HAVE_LINUX_XATTR_H
    ssize_t size = fgetxattr(source, ACCESS_ACL, NULL, 0);
    if (size < 0 && errno != ENODATA && errno != ENOTSUP)
        return false;
    if (size <= 0) {
        bool has_inherited_one = fgetxattr(copy, ACCESS_ACL, NULL, 0) > 0;
        return !has_inherited_one || fremovexattr(copy, ACCESS_ACL) == 0;
    }
    if (!has_same_group)
        return false;
    char *acl = memory_alloc((size_t)size);
    size = fgetxattr(source, ACCESS_ACL, acl, (size_t)size);
    bool is_copied = size > 0 && fsetxattr(copy, ACCESS_ACL, acl, (size_t)size, 0) == 0;
    free(acl);
    return is_copied;
#else
    (void)source, (void)copy, (void)has_same_group;
    return true;
#endif
}

/* Returns a mode that admits nobody to the copy whom the source keeps out. */
static mode_t limit_readers(int source, const struct stat *status, int copy,
                            const struct stat *made)
{
    mode_t mode = status->st_mode & 0777;
    bool has_same_group = made->st_gid == status->st_gid;
    if (!has_same_group) {
        mode_t everyone = mode & (mode >> 3) & S_IRWXO;
        mode = (mode & S_IRWXU) | (mode_t)(everyone << 3) | everyone;
    }
    if (!copy_acl(source, copy, has_same_group))
        mode &= S_IRWXU;
    /* We have read the source as someone else than its owner, and must be able to read the copy. */
    if (made->st_uid != status->st_uid)
        mode |= S_IRUSR;
    return mode;
}

bool clone_attributes(int source, const struct stat *status, int copy, struct clone_options options)
{
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    struct stat made;
    if (!copy_owner(copy, status, &made))
        return false;
    mode_t mode = status->st_mode & 0777;
    if (options.limits_readers)
        mode = limit_readers(source, status, copy, &made);
    if (fchmod(copy, mode) != 0 && !create_is_refusal(errno))
        return false;
    if (futimens(copy, times) != 0 && !create_is_refusal(errno))
        return false;
    return !options.sync || fd_sync(copy);
}

bool clone_file(int source, const struct stat *status, const struct dir *to, const char *name,
                struct clone_options options)
{
    int copy = openat(to->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return false;
    if (!clone_bytes(source, status, copy, options.cancel) ||
        !clone_attributes(source, status, copy, options)) {
        fd_close(&copy);
        return false;
    }
    /* A network filesystem may report a failed write only now. */
    return close(copy) == 0;
}
