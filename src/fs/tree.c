#include "config.h"

#include "fs/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/create.h"
#include "util/fd.h"
#include "util/memory.h"

struct walk {
    const struct dir *here;
    const struct dir *target;     /* for a copy or a comparison */
    struct clone_options options; /* for a copy */
    int depth;
    const char *const *known; /* for a comparison */
    bool *is_covered;         /* likewise */
    struct usage *usage;      /* for a measurement */
    bool incomplete;          /* a removal has left something here */
};

static bool check_may_enter(const struct walk *walk, const struct dir *folder,
                            struct outcome *outcome)
{
    uint64_t outer;
    uint64_t inner;
    if (walk->depth >= TREE_DEEPEST)
        return outcome_fail(outcome, OUTCOME_SYSTEM, "folders are nested over %d deep at %s",
                            TREE_DEEPEST, folder->path);
    return dir_mount(walk->here, &outer, outcome) && dir_mount(folder, &inner, outcome) &&
           (inner == outer ||
            outcome_fail(outcome, OUTCOME_SYSTEM, "%s is a mount point", folder->path));
}

static bool descend(const struct walk *walk, const char *name, dir_visitor *visit,
                    const struct dir *target, struct outcome *outcome)
{
    struct dir folder;
    struct walk below = *walk;
    below.here = &folder;
    below.target = target;
    below.depth++;
    below.incomplete = false;
    bool ok = dir_open(&folder, walk->here, name, outcome) &&
              check_may_enter(walk, &folder, outcome) && dir_each(&folder, visit, &below, outcome);
    dir_close(&folder);
    return ok && !below.incomplete;
}

static bool copy_failed(const struct walk *walk, const char *name, struct outcome *outcome)
{
    return outcome_errno(outcome, "cannot copy %s/%s to %s", walk->here->path, name,
                         walk->target->path);
}

static bool copy_file(const struct walk *walk, const char *name, const char *new_name,
                      struct outcome *outcome)
{
    struct stat status;
    int source = dir_open_file(walk->here, name, &status, outcome);
    if (source < 0)
        return false;
    bool ok = clone_file(source, &status, walk->target, new_name, walk->options);
    fd_close(&source);
    return ok || copy_failed(walk, name, outcome);
}

static bool copy_link(const struct walk *walk, const char *name, const char *new_name)
{
    char *target = memory_zeroed(PATH_MAX + 1, 1);
    bool ok = readlinkat(walk->here->fd, name, target, PATH_MAX) >= 0 &&
              symlinkat(target, walk->target->fd, new_name) == 0;
    free(target);
    return ok;
}

static bool make_node(const struct dir *dir, const char *name, const struct stat *model)
{
#ifdef HAVE_MKNODAT
    return mknodat(dir->fd, name, model->st_mode, model->st_rdev) == 0;
#else
    char *path = memory_format("%s/%s", dir->path, name);
    bool ok = S_ISFIFO(model->st_mode) ? mkfifo(path, model->st_mode & 0777) == 0
                                       : mknod(path, model->st_mode, model->st_rdev) == 0;
    free(path);
    return ok;
#endif
}

static bool copy_special(const struct walk *walk, const char *name, const char *new_name,
                         const struct stat *status)
{
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    return (S_ISLNK(status->st_mode) ? copy_link(walk, name, new_name)
                                     : make_node(walk->target, new_name, status)) &&
           (utimensat(walk->target->fd, new_name, times, AT_SYMLINK_NOFOLLOW) == 0 ||
            create_is_refusal(errno));
}

static dir_visitor copy_child;

static bool copy_folder(const struct walk *walk, const char *name, const char *new_name,
                        const struct stat *status, struct outcome *outcome)
{
    if (mkdirat(walk->target->fd, new_name, 0700) != 0)
        return copy_failed(walk, name, outcome);
    struct dir copy;
    struct dir source = DIR_CLOSED;
    bool ok = dir_open(&copy, walk->target, new_name, outcome) &&
              descend(walk, name, copy_child, &copy, outcome) &&
              dir_open(&source, walk->here, name, outcome);
    if (ok && !clone_attributes(source.fd, status, copy.fd, walk->options))
        ok = copy_failed(walk, name, outcome);
    dir_close(&source);
    dir_close(&copy);
    return ok;
}

static bool copy_as(const struct walk *walk, const char *name, const char *new_name,
                    struct outcome *outcome)
{
    struct stat status;
    if (fstatat(walk->here->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return copy_failed(walk, name, outcome);
    if (S_ISREG(status.st_mode))
        return copy_file(walk, name, new_name, outcome);
    if (S_ISDIR(status.st_mode))
        return copy_folder(walk, name, new_name, &status, outcome);
    return copy_special(walk, name, new_name, &status) || copy_failed(walk, name, outcome);
}

static bool copy_child(void *walk, const char *name, struct outcome *outcome)
{
    return copy_as(walk, name, name, outcome);
}

bool tree_copy(const struct dir *from, const char *name, const struct dir *to, const char *new_name,
               struct clone_options options, struct outcome *outcome)
{
    return copy_as(&(struct walk){.here = from, .target = to, .options = options}, name, new_name,
                   outcome);
}

static bool sync_child(void *context, const char *name, struct outcome *outcome)
{
    const struct walk *walk = context;
    struct stat status;
    if (!dir_stat(walk->here, name, &status, outcome))
        return false;
    bool is_folder = S_ISDIR(status.st_mode);
    if (!is_folder && !S_ISREG(status.st_mode))
        return true;
    if (is_folder && !descend(walk, name, sync_child, NULL, outcome))
        return false;

    int fd = dir_open_file(walk->here, name, &status, outcome);
    bool ok = fd >= 0 && (fd_sync(fd) || dir_fail(walk->here, name, "sync", outcome));
    fd_close(&fd);
    return ok;
}

bool tree_sync(const struct dir *parent, const char *name, struct outcome *outcome)
{
    return sync_child(&(struct walk){.here = parent}, name, outcome);
}

static bool compare_files(const struct walk *walk, const char *name, struct outcome *outcome)
{
    struct stat status;
    int ours = dir_open_file(walk->here, name, &status, outcome);
    int theirs = ours < 0 ? -1 : dir_open_file(walk->target, name, &status, outcome);
    bool ok = theirs >= 0 && (fd_is_prefix(ours, theirs, walk->is_covered) ||
                              dir_fail(walk->here, name, "compare", outcome));
    fd_close(&ours);
    fd_close(&theirs);
    return ok;
}

/* Anything but a file or a folder counts as different. */
static bool compare_child(void *context, const char *name, struct outcome *outcome)
{
    const struct walk *walk = context;
    struct stat ours;
    struct stat theirs;
    if (!*walk->is_covered || *name == '.' ||
        (walk->depth == 0 &&
         (strcmp(name, walk->known[0]) == 0 || strcmp(name, walk->known[1]) == 0)))
        return true;
    if (!dir_stat(walk->here, name, &ours, outcome) ||
        !dir_stat(walk->target, name, &theirs, outcome))
        return false;
    if (S_ISREG(ours.st_mode) && S_ISREG(theirs.st_mode) && ours.st_size == theirs.st_size)
        return compare_files(walk, name, outcome);
    struct dir other = DIR_CLOSED;
    *walk->is_covered = S_ISDIR(ours.st_mode) && S_ISDIR(theirs.st_mode);
    bool ok = !*walk->is_covered || (dir_open(&other, walk->target, name, outcome) &&
                                     descend(walk, name, compare_child, &other, outcome));
    dir_close(&other);
    return ok;
}

bool tree_is_covered(const struct dir *dir, const struct dir *other, const char *const known[2],
                     bool *is_covered, struct outcome *outcome)
{
    *is_covered = true;
    return dir_each(
        dir, compare_child,
        &(struct walk){.here = dir, .target = other, .known = known, .is_covered = is_covered},
        outcome);
}

/* A handler may have unpacked read-only folders. */
static bool make_writable(const struct dir *parent, const char *name, const struct stat *status,
                          struct outcome *outcome)
{
    if ((status->st_mode & S_IRWXU) == S_IRWXU)
        return true;
    mode_t mode = (status->st_mode & 07777) | S_IRWXU;
    if (fchmodat(parent->fd, name, mode, AT_SYMLINK_NOFOLLOW) == 0 || create_is_refusal(errno))
        return true;
    return dir_fail(parent, name, "set the mode of", outcome);
}

bool tree_open_to_empty(struct dir *folder, const struct dir *parent, const char *name,
                        const struct stat *status, struct outcome *outcome)
{
    *folder = DIR_CLOSED;
    return make_writable(parent, name, status, outcome) && dir_open(folder, parent, name, outcome);
}

static dir_visitor remove_child;

static bool remove_one(const struct walk *walk, const char *name, struct outcome *outcome)
{
    int parent = walk->here->fd;
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;

    int error = errno;
    struct stat status;
    if (!dir_stat(walk->here, name, &status, outcome))
        return false;
    if (status.st_mode == 0)
        return true;
    errno = error;
    if (!S_ISDIR(status.st_mode))
        return dir_fail(walk->here, name, "remove", outcome);

    if (!make_writable(walk->here, name, &status, outcome))
        return false;
    return descend(walk, name, remove_child, NULL, outcome) &&
           (unlinkat(parent, name, AT_REMOVEDIR) == 0 ||
            dir_fail(walk->here, name, "remove", outcome));
}

static bool remove_child(void *context, const char *name, struct outcome *outcome)
{
    struct walk *walk = context;
    walk->incomplete |= !remove_one(walk, name, outcome);
    return true;
}

bool tree_remove(const struct dir *parent, const char *name, struct outcome *outcome)
{
    return remove_one(&(struct walk){.here = parent}, name, outcome);
}

bool tree_discard(const struct dir *parent, const char *name, const char *interim,
                  struct outcome *outcome)
{
    return unlinkat(parent->fd, name, 0) == 0 ||
           (dir_move(parent, name, parent, interim, outcome) &&
            tree_remove(parent, interim, outcome));
}

bool tree_empty(const struct dir *dir, struct outcome *outcome)
{
    struct walk walk = {.here = dir};
    return dir_each(dir, remove_child, &walk, outcome) && !walk.incomplete;
}

void tree_add_usage(struct usage *sum, struct usage part)
{
    sum->bytes += part.bytes;
    sum->inodes += part.inodes;
}

void tree_subtract_usage(struct usage *sum, struct usage part)
{
    sum->bytes -= part.bytes;
    sum->inodes -= part.inodes;
}

bool tree_exceeds(struct usage usage, struct usage limit)
{
    return usage.bytes > limit.bytes || usage.inodes > limit.inodes;
}

/* A file that cannot be opened is taken to have no holes. */
static int64_t count_data(const struct dir *parent, const char *name, off_t size)
{
    int fd = openat(parent->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return size;
    int64_t bytes = 0;
    for (off_t start = 0, end; fd_find_data(fd, size, &start, &end); start = end)
        bytes += end - start;
    fd_close(&fd);
    return bytes;
}

/* ZFS counts a new file's blocks only seconds later. So only a hole explains missing blocks. */
static int64_t bytes_of_file(const struct dir *parent, const char *name, const struct stat *status)
{
    if (!dir_lacks_blocks(status))
        return (int64_t)status->st_blocks * STAT_BLOCK;
    if (status->st_size <= (off_t)FD_CHUNK)
        return status->st_size;
    return count_data(parent, name, status->st_size);
}

struct usage tree_usage_of(const struct dir *parent, const char *name, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return (struct usage){(int64_t)status->st_blocks * STAT_BLOCK, status->st_mode != 0};
    int64_t links = status->st_nlink > 1 ? (int64_t)status->st_nlink : 1;
    return (struct usage){(bytes_of_file(parent, name, status) + links - 1) / links, 1};
}

static bool measure_child(void *context, const char *name, struct outcome *outcome)
{
    const struct walk *walk = context;
    struct stat status;
    (void)dir_stat(walk->here, name, &status, outcome);
    tree_add_usage(walk->usage, tree_usage_of(walk->here, name, &status));
    if (name && S_ISDIR(status.st_mode))
        (void)descend(walk, name, measure_child, NULL, outcome);
    return true;
}

struct usage tree_measure(const struct dir *parent, const char *name)
{
    struct usage usage = {0};
    (void)measure_child(&(struct walk){.here = parent, .usage = &usage}, name, OUTCOME_IGNORED);
    return usage;
}
