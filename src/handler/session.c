#include "config.h"

#include "handler/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/dir.h"
#include "fs/io.h"
#include "util/text.h"
#include "util/units.h"

/* Empty when /proc cannot be used. */
static char pid_scope[PID_SCOPE_SIZE];

struct census {
    const struct session *session;
    int signal; /* for members that have left the leader's process group, or 0 */
    bool living, zombie, pid_reused;
};

#ifdef HAVE_PROCFS

/* Columns of /proc/PID/stat, as proc(5) numbers them. */
enum {
    COLUMN_STATE = 3,
    COLUMN_GROUP = 5,
    COLUMN_SESSION = 6,
    COLUMN_THREADS = 20,
    COLUMN_START = 22,
};

static bool read_text(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : io_read_at(fd, text, size - 1, 0);
    fd_close(&fd);
    text[got < 0 ? 0 : got] = '\0';
    return got > 0;
}

void session_init(void)
{
    char self[32] = "";
    char space[40] = "";
    char boot[40];
    /* A /proc that was mounted for another pid namespace speaks of other processes. */
    if (readlink("/proc/self", self, sizeof self - 1) > 0 &&
        strcmp(self, units_count(getpid()).text) == 0 &&
        readlink("/proc/self/ns/pid", space, sizeof space - 1) > 0 &&
        read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot))
        snprintf(pid_scope, sizeof pid_scope, "%.36s %s", boot, space);
}

static bool read_columns(pid_t pid, char *state, long long columns[COLUMN_START + 1])
{
    char path[48];
    char text[1024];
    snprintf(path, sizeof path, "/proc/%ld/stat", (long)pid);
    /* The command's name comes before, in brackets, and may hold anything. */
    char *rest = read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!rest || strlen(rest) < strlen(") S "))
        return false;
    *state = rest[2];
    rest += strlen(") S");
    for (int column = COLUMN_STATE + 1; column <= COLUMN_START; column++)
        columns[column] = strtoll(rest, &rest, 10);
    return true;
}

static bool count_process(void *context, const char *name, struct outcome *outcome)
{
    (void)outcome;
    struct census *census = context;
    pid_t leader = census->session->leader;
    int64_t pid;
    char state;
    long long columns[COLUMN_START + 1];
    if (!units_parse_count(name, 1, INT32_MAX, &pid) || !read_columns((pid_t)pid, &state, columns))
        return true;

    if (pid == leader &&
        columns[COLUMN_START] * (SECOND / sysconf(_SC_CLK_TCK)) > census->session->born_by)
        census->pid_reused = true;
    if (columns[COLUMN_SESSION] != leader)
        return true;
    if (state == 'Z' && columns[COLUMN_THREADS] <= 1)
        census->zombie = true;
    else
        census->living = true;
    if (census->signal && columns[COLUMN_GROUP] != leader)
        (void)kill((pid_t)pid, census->signal);
    return true;
}

static void take_census(struct census *census)
{
    struct outcome unused;
    struct dir proc;
    if (!*pid_scope || !dir_open_path(&proc, "/proc", &unused))
        return;
    /* Part of a census must not declare the session dead. */
    if (!dir_each(&proc, count_process, census, &unused))
        census->zombie = false;
    dir_close(&proc);
}

#else

void session_init(void)
{
}

static void take_census(struct census *census)
{
    (void)census;
}

#endif

void session_describe(struct session *session, pid_t leader)
{
    /* Reading the true start time from /proc would cost more than the rest of a commit. */
    session->leader = leader;
    session->born_by = clock_uptime();
    text_copy(session->pid_scope, sizeof session->pid_scope, pid_scope);
}

bool session_is_alive(const struct session *session)
{
    bool elsewhere =
        *pid_scope && *session->pid_scope && strcmp(pid_scope, session->pid_scope) != 0;
    bool rebooted = clock_uptime() < session->born_by;
    if (session->leader <= 1 || elsewhere || rebooted)
        return false;

    struct census census = {.session = session};
    take_census(&census);
    if (census.pid_reused || census.living || census.zombie)
        return census.living && !census.pid_reused;
    return kill(-session->leader, 0) == 0 || errno == EPERM;
}

void session_signal(const struct session *session, int number)
{
    (void)kill(-session->leader, number);
    /* timeout(1), for one, moves its command to a process group of its own. */
    take_census(&(struct census){.session = session, .signal = number});
}
