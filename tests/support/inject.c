/*
 * A fault injector, preloaded into hm-consume. Its handlers do not inherit it.
 *
 *   INJECT_TRACE=FILE       append a line per call: its name and paths, with tabs between
 *   INJECT=CALL:N:ERRNO     fail the Nth call of that name, and trace it with a leading !
 *   INJECT=CALL:N:0         kill hm-consume just before that call
 *   INJECT=CALL:N:-SIGNAL   send that signal to the process group just before that call
 *   INJECT_PATH=TEXT        count only the calls whose paths hold that text
 *   INJECT_LIE=ERRNO        leave each p_* name that is removed or renamed, and fail, or for 0 not
 *   INJECT_SMB=1            say that every filesystem is SMB
 *   INJECT_POLLNVAL=1       answer a look at one descriptor as macOS does for /dev/null
 *   INJECT_BOOT=FILE        read the id of this boot from that file
 *   INJECT_RELEASE=TEXT     give that as the version of Linux
 *   INJECT_CLOCK=FILE       put the monotonic clock ahead by as many seconds as FILE has bytes
 *   INJECT_WALL=SECONDS     put the wall clock off by that much, and let FILE move it on too
 *   INJECT_WALL=/LINK       likewise, by the number that this symbolic link points to at the time
 *   INJECT_HOLD=FILE        begin the Nth syncfs once FILE has 2N-1 bytes, and end it at 2N
 *   INJECT_HOLD_WRITE=TEXT  hold a pwrite to a path with that text, until that FILE has a byte
 *   INJECT_UNKNOWN_ROOM=1   give -1 for the free blocks and inodes, as CephFS does for inodes
 *   INJECT_NO_DISK=1        trace syncs, but spare the disk the work
 */
#undef _FORTIFY_SOURCE
#include "config.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) (__extension__(__typeof__(&(name))) find_real(#name))
#define NONE (-1)

/* Above any descriptor that hm-consume hands to a child. */
#define TRACE_FD 200

static pid_t consumer; /* 0 while we are not at work */
static char chosen_call[32];
static const char *chosen_path = "";
static long chosen_number;
static int chosen_error;
static atomic_long *calls_seen; /* shared with children that have yet to exec */
static int signal_pipe = NONE;
static int clock_file = NONE;

/*
 * What a child calls before its exec is looked up beforehand. It shares our memory, in which a
 * thread that we have killed may hold dlsym's lock for good.
 */
static struct {
    const char *name;
    void *function;
} known[] = {{"dup2", NULL},  {"execve", NULL}, {"openat", NULL}, {"pwrite", NULL},
             {"pread", NULL}, {"setsid", NULL}, {"write", NULL}};

static void *find_real(const char *name)
{
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].function && strcmp(known[i].name, name) == 0)
            return known[i].function;
    }
    return dlsym(RTLD_NEXT, name);
}

__attribute__((constructor)) static void arm(void)
{
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        known[i].function = find_real(known[i].name);
    const char *trace = getenv("INJECT_TRACE");
    const char *plan = getenv("INJECT");
    int fd = trace ? REAL(open)(trace, O_WRONLY | O_CREAT | O_APPEND, 0644) : NONE;
    calls_seen =
        mmap(NULL, sizeof *calls_seen, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (calls_seen == MAP_FAILED || dup3(fd, TRACE_FD, O_CLOEXEC) < 0 || close(fd) != 0 ||
        unsetenv("LD_PRELOAD") != 0)
        abort();
    const char *clock = getenv("INJECT_CLOCK");
    if (clock && (clock_file = REAL(open)(clock, O_RDONLY | O_CLOEXEC)) < 0)
        abort();
    if (plan) {
        char *rest = strchr(plan, ':');
        snprintf(chosen_call, sizeof chosen_call, "%.*s", (int)(rest - plan), plan);
        chosen_number = strtol(rest + 1, &rest, 10);
        chosen_error = (int)strtol(rest + 1, NULL, 10);
    }
    const char *path = getenv("INJECT_PATH");
    chosen_path = path ? path : "";
    consumer = getpid();
}

static char *add_path(char *end, int fd, const char *name)
{
    char link[32];
    *end++ = '\t';
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = fd < 0 ? 0 : readlink(link, end, PATH_MAX);
    end += length > 0 ? length : 0;
    return name ? stpcpy(length > 0 ? stpcpy(end, "/") : end, name) : end;
}

__attribute__((noinline)) static bool strikes_pair(const char *call, int fd, const char *name,
                                                   int fd2, const char *name2)
{
    /* A coverage build writes its counts through the same calls, as it exits. */
    if (name && strstr(name, ".gcda"))
        consumer = 0;
    if (!consumer)
        return false;

    int saved = errno;
    char line[5 * PATH_MAX] = "!";
    char *end = add_path(add_path(stpcpy(line + 1, call), fd, name), fd2, name2);
    *end = '\0';
    bool chosen = strcmp(call, chosen_call) == 0 && strstr(line, chosen_path) &&
                  ++*calls_seen == chosen_number;
    const char *start = line + !chosen;
    *end++ = '\n';
    if (REAL(write)(TRACE_FD, start, (size_t)(end - start)) < 0)
        abort();
    /* A child lives on, as it would if its parent were killed at this instant. */
    if (chosen && !chosen_error)
        kill(consumer, SIGKILL);
    /* A stop for the whole process could let this thread run on for a while. */
    if (chosen && chosen_error == -SIGSTOP)
        raise(SIGSTOP);
    else if (chosen && chosen_error < 0)
        kill(0, -chosen_error);
    errno = chosen && chosen_error > 0 ? chosen_error : saved;
    return chosen && chosen_error > 0;
}

static bool strikes(const char *call, int fd, const char *name)
{
    return strikes_pair(call, fd, name, NONE, NULL);
}

/* The parameter names need not be libc's, and the macro's arguments are whole lists. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
#define WRAP(type, call, parameters, arguments, fd, name)                                          \
    type call parameters                                                                           \
    {                                                                                              \
        return strikes(#call, fd, name) ? -1 : REAL(call) arguments;                               \
    }

/* clang-format off */
WRAP(int, mkdirat, (int d, const char *n, mode_t m), (d, n, m), d, n)
WRAP(int, mknodat, (int d, const char *n, mode_t m, dev_t v), (d, n, m, v), d, n)
WRAP(int, symlinkat, (const char *t, int d, const char *n), (t, d, n), d, n)
WRAP(int, linkat, (int f, const char *o, int d, const char *n, int g), (f, o, d, n, g), d, n)
WRAP(int, sync_file_range, (int d, off_t o, off_t s, unsigned f), (d, o, s, f), d, NULL)
WRAP(int, unlink, (const char *n), (n), NONE, n)
WRAP(int, ftruncate, (int d, off_t s), (d, s), d, NULL)
WRAP(int, fchmod, (int d, mode_t m), (d, m), d, NULL)
WRAP(int, fchown, (int d, uid_t u, gid_t g), (d, u, g), d, NULL)
WRAP(int, futimens, (int d, const struct timespec t[2]), (d, t), d, NULL)
WRAP(int, utimensat, (int d, const char *n, const struct timespec t[2], int f), (d, n, t, f), d, n)
WRAP(ssize_t, pread, (int d, void *b, size_t s, off_t o), (d, b, s, o), d, NULL)
WRAP(ssize_t, read, (int d, void *b, size_t s), (d, b, s), d, NULL)
WRAP(int, stat, (const char *n, struct stat *s), (n, s), NONE, n)
WRAP(int, lstat, (const char *n, struct stat *s), (n, s), NONE, n)
WRAP(int, statx, (int d, const char *n, int f, unsigned m, struct statx *s), (d, n, f, m, s), d, n)
WRAP(int, fstat, (int d, struct stat *s), (d, s), d, NULL)
WRAP(int, fstatat, (int d, const char *n, struct stat *s, int f), (d, n, s, f), d, n)
WRAP(ssize_t, fgetxattr, (int d, const char *n, void *v, size_t s), (d, n, v, s), d, NULL)
WRAP(int, rmdir, (const char *n), (n), NONE, n)
WRAP(int, access, (const char *n, int m), (n, m), NONE, n)
WRAP(int, faccessat, (int d, const char *n, int m, int f), (d, n, m, f), d, n)
WRAP(int, inotify_init1, (int f), (f), NONE, NULL)
WRAP(int, inotify_add_watch, (int d, const char *n, uint32_t m), (d, n, m), NONE, n)
WRAP(int, dup2, (int a, int b), (a, b), NONE, NULL)
WRAP(pid_t, setsid, (void), (), NONE, NULL)
WRAP(pid_t, fork, (void), (), NONE, NULL)
WRAP(int, execve, (const char *n, char *const a[], char *const e[]), (n, a, e), NONE, n)
/* clang-format on */

/*
 * No function can return twice from the real vfork, so this one must jump there and leave no frame.
 * That takes -O2. A test checks that the real call is made.
 */
pid_t vfork(void)
{
    return strikes("fork", NONE, NULL) ? -1 : REAL(vfork)();
}

int fsync(int fd)
{
    if (strikes("fsync", fd, NULL))
        return -1;
    return getenv("INJECT_NO_DISK") ? 0 : REAL(fsync)(fd);
}

static void hold_for_next_byte(void)
{
    static off_t wanted;
    struct stat status;
    const char *path = getenv("INJECT_HOLD");
    for (wanted++; path && REAL(stat)(path, &status) == 0 && status.st_size < wanted;)
        usleep(1000);
}

static bool has_path(int fd, const char *text)
{
    char path[PATH_MAX + 2];
    *add_path(path, fd, NULL) = '\0';
    return text && strstr(path, text) != NULL;
}

/* Which further filesystems there are depends on the machine, so their flushes are named apart. */
static int sync_other(int fd)
{
    if (strikes("sync_other", fd, NULL))
        return -1;
    return getenv("INJECT_NO_DISK") ? 0 : REAL(syncfs)(fd);
}

void sync(void)
{
    if (!strikes("sync", NONE, NULL) && !getenv("INJECT_NO_DISK"))
        REAL(sync)();
}

int syncfs(int fd)
{
    if (!has_path(fd, getenv("T")) && !has_path(fd, getenv("FAR")))
        return sync_other(fd);
    if (strikes("syncfs", fd, NULL))
        return -1;
    if (getenv("INJECT_HOLD"))
        hold_for_next_byte();
    int result = getenv("INJECT_NO_DISK") ? 0 : REAL(syncfs)(fd);
    if (getenv("INJECT_HOLD") && strikes("synced", fd, NULL))
        return -1;
    if (getenv("INJECT_HOLD"))
        hold_for_next_byte();
    return result;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    const char *held = getenv("INJECT_HOLD_WRITE");
    if (strikes("pwrite", fd, NULL))
        return -1;
    if (has_path(fd, held))
        hold_for_next_byte();
    return REAL(pwrite)(fd, bytes, size, offset);
}

int fstatvfs(int fd, struct statvfs *space)
{
    int result = strikes("fstatvfs", fd, NULL) ? -1 : REAL(fstatvfs)(fd, space);
    if (result == 0 && getenv("INJECT_UNKNOWN_ROOM")) {
        space->f_bfree = space->f_bavail = (fsblkcnt_t)-1;
        space->f_ffree = space->f_favail = (fsfilcnt_t)-1;
    }
    return result;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return strikes("ioctl", fd, NULL) ? -1 : REAL(ioctl)(fd, request, argument);
}

static int open_in(int fd, const char *name, int flags, va_list rest)
{
    const char *boot = getenv("INJECT_BOOT");
    name = boot && strcmp(name, "/proc/sys/kernel/random/boot_id") == 0 ? boot : name;
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    return strikes(flags & O_CREAT ? "create" : "open", fd, name)
               ? -1
               : REAL(openat)(fd, name, flags, mode);
}

int openat(int fd, const char *name, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int opened = open_in(fd, name, flags, rest);
    va_end(rest);
    return opened;
}

int open(const char *name, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int opened = open_in(AT_FDCWD, name, flags, rest);
    va_end(rest);
    return opened;
}

int fcntl(int fd, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    bool locks = command == F_SETLK || command == F_SETLKW;
    return locks && strikes("lock", fd, NULL) ? -1 : REAL(fcntl)(fd, command, argument);
}

/* Sets errno to what the call is to fail with, or 0. */
static bool lies_about(const char *name)
{
    const char *error = getenv("INJECT_LIE");
    if (!error || strncmp(name, "p_", 2) != 0)
        return false;
    errno = (int)strtol(error, NULL, 10);
    return true;
}

int fstatfs(int fd, struct statfs *status)
{
    int result = REAL(fstatfs)(fd, status);
    if (getenv("INJECT_SMB"))
        status->f_type = (__typeof__(status->f_type))0xfe534d42;
    return result;
}

int unlinkat(int fd, const char *name, int flags)
{
    if (lies_about(name))
        return errno ? -1 : 0;
    return strikes("unlinkat", fd, name) ? -1 : REAL(unlinkat)(fd, name, flags);
}

int poll(struct pollfd *fds, nfds_t count, int timeout)
{
    if (count == 1 && timeout == 0 && getenv("INJECT_POLLNVAL")) {
        fds->revents = POLLNVAL;
        return 1;
    }
    return strikes("poll", NONE, NULL) ? -1 : REAL(poll)(fds, count, timeout);
}

int renameat(int from, const char *name, int to, const char *new_name)
{
    if (lies_about(name))
        return errno ? -1 : 0;
    return strikes_pair("rename", from, name, to, new_name)
               ? -1
               : REAL(renameat)(from, name, to, new_name);
}

int renameat2(int from, const char *name, int to, const char *new_name, unsigned flags)
{
    if (lies_about(name))
        return errno ? -1 : 0;
    return strikes_pair("rename", from, name, to, new_name)
               ? -1
               : REAL(renameat2)(from, name, to, new_name, flags);
}

struct dirent *readdir(DIR *stream)
{
    return strikes("readdir", dirfd(stream), NULL) ? NULL : REAL(readdir)(stream);
}

char *realpath(const char *name, char *resolved)
{
    return strikes("realpath", NONE, name) ? NULL : REAL(realpath)(name, resolved);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    return strikes("pthread_create", NONE, NULL)
               ? errno
               : REAL(pthread_create)(thread, attributes, run, argument);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    const char *shift = clock == CLOCK_REALTIME ? getenv("INJECT_WALL") : NULL;
    char target[32] = "";
    if (shift && *shift == '/' && readlink(shift, target, sizeof target - 1) > 0)
        shift = target;
    if (shift)
        time->tv_sec += strtol(shift, NULL, 10);
    if ((clock == CLOCK_MONOTONIC || shift) && clock_file != NONE)
        time->tv_sec += lseek(clock_file, 0, SEEK_END);
    return result;
}

int uname(struct utsname *system)
{
    const char *release = getenv("INJECT_RELEASE");
    int result = REAL(uname)(system);
    if (release)
        snprintf(system->release, sizeof system->release, "%s", release);
    return result;
}

int pipe(int ends[2])
{
    if (strikes("pipe", NONE, NULL) || REAL(pipe)(ends) != 0)
        return -1;
    if (signal_pipe == NONE)
        signal_pipe = ends[1];
    return 0;
}

/* Messages are what the sweep reads, and hm-consume's first pipe is written by signal handlers. */
ssize_t write(int fd, const void *bytes, size_t size)
{
    bool spared = fd == STDERR_FILENO || fd == signal_pipe;
    return !spared && strikes("write", fd, NULL) ? -1 : REAL(write)(fd, bytes, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
