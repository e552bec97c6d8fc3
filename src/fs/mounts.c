#include "config.h"

#include "fs/mounts.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/memory.h"
#include "util/text.h"

#if defined HAVE_PROCFS && defined HAVE_SYNCFS

#include <sys/sysmacros.h>

/* The local filesystems that the table shows without a block device. */
#define DISKS_WITHOUT_DEVICE " aufs bcachefs btrfs ecryptfs overlay ubifs zfs "
/* Those with a block device that depend on a daemon or on other machines. */
#define FOREIGN_WITH_DEVICE " fuseblk gfs2 ocfs2 "
/* Those in memory, below which a disk can be mounted. */
#define IN_MEMORY " devtmpfs ramfs rootfs tmpfs "

/* The columns of /proc/self/mountinfo that we read, as proc(5) lists them, counted from 0. */
enum {
    COLUMN_ID = 0,
    COLUMN_DEVICE = 2,
    COLUMN_PATH = 4,
    FIXED_COLUMNS = 5,
};

/* A subtype, as in fuseblk.ntfs, makes no difference. */
static bool is_among(const char *type, const char *types)
{
    char *word = memory_format(" %.*s ", (int)strcspn(type, "."), type);
    bool is_listed = strstr(types, word) != NULL;
    free(word);
    return is_listed;
}

static void classify(struct mount *mount, const char *type, const char *options)
{
    bool has_device = major(mount->device) != 0;
    bool is_disk =
        has_device ? !is_among(type, FOREIGN_WITH_DEVICE) : is_among(type, DISKS_WITHOUT_DEVICE);
    if (is_disk)
        mount->kind = text_starts_with(options, "rw") ? MOUNT_DISK : MOUNT_INERT;
    else
        mount->kind = is_among(type, IN_MEMORY) ? MOUNT_INERT : MOUNT_FOREIGN;
}

/* The table writes a space, a tab, a newline or a backslash as \ and three octal digits. */
static char *unescaped(const char *text)
{
    char *plain = memory_string(text);
    for (char *at = plain; (at = strchr(at, '\\')) && strspn(at + 1, "01234567") >= 3; at++) {
        *at = (char)strtol((char[]){at[1], at[2], at[3], '\0'}, NULL, 8);
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return plain;
}

/* After the fixed columns come optional ones, a dash, the type, the source and the options. */
static bool parse_line(char *line, struct mount *mount)
{
    char *columns[FIXED_COLUMNS];
    for (size_t i = 0; i < FIXED_COLUMNS; i++)
        columns[i] = strsep(&line, " ");
    char *rest = line ? strstr(line, " - ") : NULL;
    if (!rest)
        return false;
    rest += strlen(" - ");
    const char *type = strsep(&rest, " ");
    (void)strsep(&rest, " ");
    if (!rest)
        return false;

    char *colon;
    unsigned device_major = (unsigned)strtoul(columns[COLUMN_DEVICE], &colon, 10);
    unsigned device_minor = *colon ? (unsigned)strtoul(colon + 1, NULL, 10) : 0;
    *mount = (struct mount){.path = unescaped(columns[COLUMN_PATH]),
                            .id = strtoll(columns[COLUMN_ID], NULL, 10),
                            .device = makedev(device_major, device_minor)};
    classify(mount, type, rest);
    return true;
}

bool mounts_list(struct mounts *mounts)
{
    *mounts = (struct mounts){0};
    FILE *table = fopen("/proc/self/mountinfo", "re");
    if (!table)
        return false;
    char *line = NULL;
    size_t size = 0;
    for (struct mount mount; getline(&line, &size, table) > 0;) {
        if (!parse_line(line, &mount))
            continue;
        mounts->items = memory_grow(mounts->items, mounts->count, sizeof mount);
        mounts->items[mounts->count++] = mount;
    }
    bool is_whole = feof(table) && mounts->count > 0;
    free(line);
    (void)fclose(table);
    return is_whole;
}

#elif defined HAVE_FSYNC_VOLUME_NP

#include <sys/mount.h>

static struct mount describe(const struct statfs *status)
{
    struct mount mount = {.path = memory_string(status->f_mntonname),
                          .id = MOUNT_ID_UNKNOWN,
                          .device = status->f_fsid.val[0],
                          .kind = MOUNT_FOREIGN};
    bool is_local = (status->f_flags & MNT_LOCAL) && !strstr(status->f_fstypename, "fuse");
    bool is_inert = (status->f_flags & MNT_RDONLY) || strcmp(status->f_fstypename, "devfs") == 0;
    if (is_local)
        mount.kind = is_inert ? MOUNT_INERT : MOUNT_DISK;
    return mount;
}

bool mounts_list(struct mounts *mounts)
{
    *mounts = (struct mounts){0};
    int count = getfsstat(NULL, 0, MNT_NOWAIT);
    if (count <= 0)
        return false;
    struct statfs *table = memory_zeroed((size_t)count, sizeof *table);
    mounts->items = memory_zeroed((size_t)count, sizeof *mounts->items);
    count = getfsstat(table, count * (int)sizeof *table, MNT_NOWAIT);
    for (int i = 0; i < count; i++)
        mounts->items[mounts->count++] = describe(&table[i]);
    free(table);
    return count > 0;
}

#else

bool mounts_list(struct mounts *mounts)
{
    *mounts = (struct mounts){0};
    return false;
}

#endif

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++)
        free(mounts->items[i].path);
    free(mounts->items);
}

/* The path "/" is no prefix here, since every run depends on the root anyway. */
static bool is_at_or_below(const char *path, const char *directory)
{
    if (strcmp(directory, "/") == 0 || !text_starts_with(path, directory))
        return false;
    char next = path[strlen(directory)];
    return next == '/' || next == '\0';
}

bool mounts_is_behind_foreign(const struct mounts *mounts, const struct mount *mount)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *other = &mounts->items[i];
        if (other->kind == MOUNT_FOREIGN && is_at_or_below(mount->path, other->path))
            return true;
    }
    return false;
}

int64_t mounts_id_of(int fd)
{
#ifdef HAVE_STRUCT_STATX_STX_MNT_ID
    struct statx details;
    int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
    if (statx(fd, "", flags, STATX_MNT_ID, &details) == 0 && (details.stx_mask & STATX_MNT_ID))
        return (int64_t)details.stx_mnt_id;
#endif
    (void)fd;
    return MOUNT_ID_UNKNOWN;
}
