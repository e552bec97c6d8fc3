#include "config.h"

#include "handler/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "handler/program.h"
#include "util/inherit.h"
#include "util/memory.h"
#include "util/signals.h"
#include "util/text.h"

#ifndef HAVE_VFORK
#define vfork fork
#endif

/* What a shell exits with when a command cannot be run, or is not found. */
#define SHELL_CANNOT_RUN 126
#define SHELL_NOT_FOUND 127

/* No event tells us when a grandchild ends, so we look this often. */
#define PROBE_INTERVAL (25 * MILLISECOND)

/* How long we go on killing what will not die, such as a process of another user. */
#define KILL_PATIENCE (5 * SECOND)

/* Why a child never reached its program. It lives in shared memory, which costs no call to read. */
struct exec_error {
    enum {
        FAILED_NONE,
        FAILED_SETUP,
        FAILED_RECORD,
        FAILED_EXEC
    } step;
    int error;
};

void child_init(struct child *child, const struct command *command, struct record_slot slot)
{
    void *shared = mmap(NULL, sizeof(struct exec_error), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *child = (struct child){.command = command,
                            .slot = slot,
                            .exec_error = memory_check(shared == MAP_FAILED ? NULL : shared)};
}

void child_free(struct child *child)
{
    (void)munmap(child->exec_error, sizeof *child->exec_error);
}

static bool redirect(int from, int to)
{
    return from < 0 || dup2(from, to) == to;
}

static bool set_up(struct child_streams streams, pid_t parent)
{
    /*
     * If our parent died before our record was written, the next run may have missed the record and
     * started already. Then we must not run.
     */
    errno = ESRCH;
    return getppid() == parent && redirect(streams.input, STDIN_FILENO) &&
           redirect(streams.output, STDOUT_FILENO) && redirect(streams.errors, STDERR_FILENO) &&
           redirect(streams.reply, WORKER_REPLY_FD) && inherit_restore_limit();
}

/* Returns only on failure, with errno set. */
static void exec_program(const struct command *command)
{
    execve(command->program, command->argv, command->envp);
    if (errno != ENOEXEC)
        return;
    if (program_is_shell_script(command->program))
        execve(command->shell_argv[0], command->shell_argv, command->envp);
    else
        errno = ENOEXEC;
}

/*
 * Runs in the child, on the parent's memory, so it makes only async-signal-safe calls. Signals are
 * blocked until it has its own session. A Ctrl-Z that came meanwhile is then discarded, where it
 * would have stopped the child and left the parent stuck in vfork.
 */
static _Noreturn void become_handler(const struct child *child, struct child_streams streams,
                                     pid_t parent, const sigset_t *mask)
{
    struct handler_record record = child->record;
    /* Under gVisor, setsid returns 0 and not our pid. */
    bool has_session = setsid() >= 0;
    session_describe(&record.session, getpid());
    if (has_session && !handler_record_write(child->slot, &record)) {
        child->exec_error->step = FAILED_RECORD;
    } else if (!has_session || !set_up(streams, parent)) {
        child->exec_error->step = FAILED_SETUP;
    } else {
        signals_restore(mask);
        exec_program(child->command);
        child->exec_error->step = FAILED_EXEC;
    }
    child->exec_error->error = errno;
    _exit(SHELL_CANNOT_RUN);
}

static pid_t fork_handler(const struct child *child, struct child_streams streams)
{
    pid_t parent = getpid();
    sigset_t mask = signals_block();
    /* posix_spawn is slower, and cannot write the record between the fork and the exec. */
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0)
        become_handler(child, streams, parent, &mask); /* NOLINT(clang-analyzer-unix.Vfork) */
    signals_restore(&mask);
    return pid;
}

static void describe_work(struct child *child, const char *id)
{
    text_copy(child->record.id, sizeof child->record.id, id);
    child->record.since = clock_wall();
}

bool child_spawn(struct child *child, const char *id, struct child_streams streams,
                 struct outcome *outcome)
{
    child->exec_error->step = FAILED_NONE;
    child->reaped = false;
    child->stage = CHILD_RUNNING;
    describe_work(child, id);
    pid_t pid = fork_handler(child, streams);
    if (pid < 0)
        return outcome_errno(outcome, "cannot start %s", child->command->program);
    session_describe(&child->record.session, pid);
    return true;
}

bool child_record(struct child *child, const char *id, struct outcome *outcome)
{
    describe_work(child, id);
    return handler_record_write(child->slot, &child->record) ||
           outcome_errno(outcome, "cannot write %s", child->slot.path);
}

void child_offer_exit(struct child *child, pid_t pid, int wait_status)
{
    if (child->record.session.leader != pid || child->reaped)
        return;
    child->reaped = true;
    child->wait_status = wait_status;
}

void child_stop(struct child *child, nanos grace)
{
    if (child->stage != CHILD_RUNNING)
        return;
    child->stage = CHILD_TERMINATED;
    child->kill_at = clock_now() + grace;
    session_signal(&child->record.session, SIGTERM);
    /* A stopped process acts on TERM only once it runs again. */
    session_signal(&child->record.session, SIGCONT);
}

bool child_is_over(struct child *child)
{
    if (child->stage == CHILD_RUNNING)
        return child->reaped;
    if (child->reaped && !session_is_alive(&child->record.session))
        return true;
    nanos now = clock_now();
    if (now < child->kill_at)
        return false;
    if (child->stage != CHILD_KILLED)
        child->kill_at = now;
    child->stage = CHILD_KILLED;
    /* On every pass, because a process that is forking can get a child past one round. */
    session_signal(&child->record.session, SIGKILL);
    return child->reaped && now >= child->kill_at + KILL_PATIENCE;
}

void child_watch(const struct child *child, struct waitset *waitset)
{
    /* A worker's exit can come together with its last answer, and then no further event will. */
    if (child->stage == CHILD_RUNNING && child->reaped)
        waitset_hurry(waitset);
    if (child->stage == CHILD_TERMINATED)
        waitset_until(waitset, child->kill_at);
    if (child->stage != CHILD_RUNNING && child->reaped)
        waitset_until(waitset, clock_now() + PROBE_INTERVAL);
}

static void explain_exec_error(const struct child *child, struct outcome *outcome)
{
    errno = child->exec_error->error;
    if (child->exec_error->step == FAILED_EXEC)
        program_explain_exec(child->command->program, errno, outcome);
    else if (child->exec_error->step == FAILED_RECORD)
        outcome_errno(outcome, "cannot write %s", child->slot.path);
    else
        outcome_errno(outcome, "cannot set up a process for %s", child->command->program);
}

static void explain_exit(const struct command *command, int status, struct outcome *outcome)
{
    enum outcome_kind kind = status == EX_TEMPFAIL ? OUTCOME_TEMPFAIL : OUTCOME_FAILED;
    if (status == SHELL_CANNOT_RUN || status == SHELL_NOT_FOUND)
        kind = OUTCOME_BAD_HANDLER;
    outcome_fail(outcome, kind, "%s exited with status %d", command->name, status);
    if (kind == OUTCOME_TEMPFAIL)
        outcome_append(outcome, " (temporary failure)");
    /* Under #!/usr/bin/env the exec succeeds, and such damage shows only as an exit status. */
    else if (!program_explain_damage(command->program, outcome) && kind == OUTCOME_BAD_HANDLER)
        outcome_append(outcome, " (a command was not found, or could not be run)");
}

struct child_exit child_finish(struct child *child, struct outcome *outcome)
{
    int status = child->wait_status;
    child->record.session.leader = 0;
    if (child->exec_error->step != FAILED_NONE) {
        explain_exec_error(child, outcome);
        return (struct child_exit){0};
    }
    if (WIFSIGNALED(status))
        outcome_fail(outcome, OUTCOME_FAILED, "%s was killed by signal %d (%s)",
                     child->command->name, WTERMSIG(status), strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != 0)
        explain_exit(child->command, WEXITSTATUS(status), outcome);
    else
        outcome_clear(outcome);
    return WIFSIGNALED(status) ? (struct child_exit){.signal = WTERMSIG(status)}
                               : (struct child_exit){.status = WEXITSTATUS(status)};
}
