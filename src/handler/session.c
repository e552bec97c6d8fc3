#include "config.h"

#include "handler/session.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/dir.h"
#include "fs/record.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

/* Empty when /proc cannot be used. */
static char pid_scope[PID_SCOPE_SIZE];
static char boot_id[BOOT_ID_SIZE];

static struct process_table {
    struct process {
        pid_t pid, session;
    } * processes;
    size_t count;
    bool is_listed, is_whole;
} table;

struct process_details {
    bool is_zombie;
    nanos started; /* as an uptime */
};

#ifdef HAVE_PROCFS

/* Columns of /proc/PID/stat, as proc(5) numbers them. */
enum {
    COLUMN_STATE = 3,
    COLUMN_THREADS = 20,
    COLUMN_START = 22,
};

void session_init(void)
{
    char self[32] = "";
    char space[40] = "";
    (void)fd_read_path("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id);
    boot_id[strspn(boot_id, "0123456789abcdefghijklmnopqrstuvwxyz-")] = '\0';
    /* A /proc that was mounted for another pid namespace speaks of other processes. */
    if (readlink("/proc/self", self, sizeof self - 1) > 0 &&
        strcmp(self, units_count(getpid()).text) == 0 &&
        readlink("/proc/self/ns/pid", space, sizeof space - 1) > 0 && *boot_id)
        snprintf(pid_scope, sizeof pid_scope, "%s %s", boot_id, space);
}

static bool read_details(pid_t pid, struct process_details *details)
{
    long long columns[COLUMN_START + 1];
    char path[48];
    char text[1024];
    snprintf(path, sizeof path, "/proc/%ld/stat", (long)pid);
    /* The command's name comes before, in brackets, and may hold anything. */
    char *rest = fd_read_path(path, text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    if (!rest || strlen(rest) < strlen(") S "))
        return false;
    char state = rest[2];
    rest += strlen(") S");
    for (int column = COLUMN_STATE + 1; column <= COLUMN_START; column++)
        columns[column] = strtoll(rest, &rest, 10);
    details->is_zombie = state == 'Z' && columns[COLUMN_THREADS] <= 1;
    details->started = columns[COLUMN_START] * (SECOND / sysconf(_SC_CLK_TCK));
    return true;
}

#else

void session_init(void)
{
}

static bool read_details(pid_t pid, struct process_details *details)
{
    (void)pid;
    (void)details;
    return false;
}

#endif

const char *session_boot_id(void)
{
    return boot_id;
}

/* getsid is far cheaper than a file of /proc, and an unrelated process cannot make it block. */
static bool add_process(void *context, const char *name, struct outcome *outcome)
{
    (void)context;
    (void)outcome;
    int64_t pid;
    if (units_parse_count(name, 1, INT32_MAX, &pid)) {
        table.processes = memory_grow(table.processes, table.count, sizeof *table.processes);
        table.processes[table.count++] = (struct process){(pid_t)pid, getsid((pid_t)pid)};
    }
    return true;
}

static void list_processes(void)
{
    struct dir proc;
    if (table.is_listed || !*pid_scope || !dir_open_path(&proc, "/proc", OUTCOME_IGNORED))
        return;
    table.is_listed = true;
    table.is_whole = dir_each(&proc, add_process, NULL, OUTCOME_IGNORED);
    dir_close(&proc);
}

void session_forget_processes(void)
{
    free(table.processes);
    table = (struct process_table){0};
}

void session_describe(struct session *session, pid_t leader)
{
    /* Reading the true start time from /proc would cost more than the rest of a commit. */
    session->leader = leader;
    session->born_by = clock_uptime();
    text_copy(session->pid_scope, sizeof session->pid_scope, pid_scope);
}

bool session_can_tell_reuse(void)
{
    return *pid_scope != '\0';
}

static bool pid_is_reused(const struct session *session)
{
    struct process_details details;
    /* 0 is no error: it stands for a session that is led from outside our pid namespace. */
    pid_t current = getsid(session->leader);
    return current >= 0 &&
           (current != session->leader || (*pid_scope && read_details(session->leader, &details) &&
                                           details.started > session->born_by));
}

bool session_is_alive(const struct session *session)
{
    bool elsewhere =
        *pid_scope && *session->pid_scope && strcmp(pid_scope, session->pid_scope) != 0;
    bool rebooted = clock_uptime() < session->born_by;
    if (session->leader <= 1 || elsewhere || rebooted || pid_is_reused(session))
        return false;

    bool has_zombie = false;
    list_processes();
    for (size_t i = 0; i < table.count; i++) {
        struct process_details details;
        if (table.processes[i].session != session->leader ||
            !read_details(table.processes[i].pid, &details))
            continue;
        if (!details.is_zombie)
            return true;
        has_zombie = true;
    }
    /* kill finds zombies too, but it also finds what /proc hides from us. */
    return !(has_zombie && table.is_whole) && (kill(-session->leader, 0) == 0 || errno == EPERM);
}

void session_signal(const struct session *session, int number)
{
    (void)kill(-session->leader, number);
    /* timeout(1), for one, moves its command to a process group of its own. */
    list_processes();
    for (size_t i = 0; i < table.count; i++) {
        pid_t pid = table.processes[i].pid;
        if (table.processes[i].session != session->leader || getsid(pid) != session->leader)
            continue;
        /* A signal to a group also reaches the child that a member is forking just now. */
        pid_t group = getpgid(pid);
        if (group > 1 && group != session->leader)
            (void)kill(number == SIGKILL ? -group : pid, number);
    }
}

_Static_assert(sizeof(struct handler_record) + 3 * RECORD_NUMBER_ROOM <= RECORD_ROOM, "it fits");

bool handler_record_write(struct record_slot slot, const struct handler_record *record)
{
    struct short_text leader = units_count(record->session.leader);
    struct short_text born_by = units_count(record->session.born_by);
    struct short_text since = units_count(record->since);
    const char *fields[] = {leader.text, born_by.text, record->session.pid_scope, record->id,
                            since.text};
    return record_write(slot.fd, slot.index, fields, record->session.leader ? COUNT_OF(fields) : 0);
}

bool handler_record_read(struct record_slot slot, struct handler_record *record, bool *is_garbled,
                         struct outcome *outcome)
{
    struct record stored;
    if (!record_read(slot.fd, slot.index, 5, &stored))
        return outcome_errno(outcome, "cannot read %s", slot.path);
    *is_garbled |= stored.is_garbled;
    record->session.leader = (pid_t)record_number(stored.fields[0], INT32_MAX);
    record->session.born_by = record_number(stored.fields[1], INT64_MAX);
    text_copy(record->session.pid_scope, sizeof record->session.pid_scope, stored.fields[2]);
    text_copy(record->id, sizeof record->id, stored.fields[3]);
    record->since = record_number(stored.fields[4], INT64_MAX);
    return true;
}

bool handler_record_is_live(const struct handler_record *record)
{
    return (session_can_tell_reuse() || clock_wall() - record->since < HANDLER_RECORD_DOUBT) &&
           session_is_alive(&record->session);
}
