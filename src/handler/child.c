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

#ifndef HAVE_VFORK
#define vfork fork
#endif

/* No event tells us when a grandchild ends. */
#define PROBE_INTERVAL (25 * MILLISECOND)

/* Why a child never reached its program. It lives in shared memory, which costs no call to read. */
struct exec_error {
    enum {
        FAILED_NONE,
        FAILED_SETUP,
        FAILED_ANNOUNCE,
        FAILED_EXEC
    } step;
    int error;
};

void child_init(struct child *child, struct command *command, struct announcer announcer)
{
    void *shared = mmap(NULL, sizeof(struct exec_error), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *child = (struct child){.command = command,
                            .announcer = announcer,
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

/*
 * Runs in the child, on the parent's memory. Our signal handlers stay in force until the exec, and
 * only write to the parent's pipe: a Ctrl-C that slips in before setsid does not harm the child.
 */
static _Noreturn void become_handler(const struct child *child, struct child_streams streams,
                                     pid_t parent)
{
    const struct command *command = child->command;
    struct session session;
    session_describe(&session, getpid());
    bool has_session = setsid() >= 0;
    if (has_session && !child->announcer.announce(child->announcer.context, &session)) {
        child->exec_error->step = FAILED_ANNOUNCE;
    } else if (!has_session || getppid() != parent || !redirect(streams.input, STDIN_FILENO) ||
               !redirect(streams.output, STDOUT_FILENO) ||
               !redirect(streams.reply, WORKER_REPLY_FD) || !inherit_restore_limit()) {
        /* A parent that died before our record was written may have a successor that missed it. */
        child->exec_error->step = FAILED_SETUP;
    } else {
        execve(command->program, command->argv, command->envp);
        if (errno == ENOEXEC)
            execve(command->shell_argv[0], command->shell_argv, command->envp);
        child->exec_error->step = FAILED_EXEC;
    }
    child->exec_error->error = errno;
    _exit(STATUS_CANNOT_RUN);
}

static pid_t fork_handler(const struct child *child, struct child_streams streams)
{
    pid_t parent = getpid();
    /* posix_spawn is slower, and cannot write the record between the fork and the exec. */
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0)
        become_handler(child, streams, parent); /* NOLINT(clang-analyzer-unix.Vfork) */
    return pid;
}

bool child_spawn(struct child *child, const struct delivery *delivery, struct child_streams streams,
                 struct outcome *outcome)
{
    child->exec_error->step = FAILED_NONE;
    child->reaped = false;
    child->stage = CHILD_RUNNING;
    command_fill(child->command, delivery);
    pid_t pid = fork_handler(child, streams);
    if (pid < 0)
        outcome_errno(outcome, "cannot start %s", child->command->program);
    else
        session_describe(&child->session, pid);
    command_unfill(child->command);
    return pid > 0;
}

bool child_exists(const struct child *child)
{
    return child->session.leader != 0;
}

void child_offer_exit(struct child *child, pid_t pid, int wait_status)
{
    if (child->session.leader != pid || child->reaped)
        return;
    child->reaped = true;
    child->wait_status = wait_status;
}

void child_stop(struct child *child, nanos grace)
{
    if (!child_exists(child) || child->stage != CHILD_RUNNING)
        return;
    child->stage = CHILD_TERMINATED;
    child->kill_at = clock_now() + grace;
    session_signal(&child->session, SIGTERM);
    /* A stopped process acts on TERM only once it runs again. */
    session_signal(&child->session, SIGCONT);
}

bool child_is_over(struct child *child)
{
    if (child->stage != CHILD_TERMINATED)
        return child->reaped;
    if (child->reaped && !session_is_alive(&child->session))
        return true;
    if (clock_now() < child->kill_at)
        return false;
    child->stage = CHILD_KILLED;
    session_signal(&child->session, SIGKILL);
    return child->reaped;
}

void child_watch(const struct child *child, struct waitset *waitset)
{
    if (!child_exists(child) || child->stage != CHILD_TERMINATED)
        return;
    waitset_until(waitset, child->kill_at);
    if (child->reaped)
        waitset_until(waitset, clock_now() + PROBE_INTERVAL);
}

static void explain_exec_error(const struct child *child, struct outcome *outcome)
{
    errno = child->exec_error->error;
    if (child->exec_error->step == FAILED_EXEC)
        program_explain_exec(child->command->program, errno, outcome);
    else if (child->exec_error->step == FAILED_ANNOUNCE)
        outcome_errno(outcome, "cannot write %s", child->announcer.path);
    else
        outcome_errno(outcome, "cannot set up a process for %s", child->command->program);
}

static void explain_exit(const struct command *command, int status, struct outcome *outcome)
{
    enum outcome_kind kind = status == EX_TEMPFAIL ? OUTCOME_TEMPFAIL : OUTCOME_FAILED;
    if (status == STATUS_CANNOT_RUN || status == STATUS_NOT_FOUND)
        kind = OUTCOME_BAD_HANDLER;
    outcome_fail(outcome, kind, "%s exited with status %d", command->name, status);
    if (kind == OUTCOME_TEMPFAIL)
        outcome_append(outcome, " (temporary failure)");
    /* Under #!/usr/bin/env the exec succeeds, and such damage shows only as an exit status. */
    else if (!program_explain_damage(command->program, outcome) && kind == OUTCOME_BAD_HANDLER)
        outcome_append(outcome, " (a command was not found, or could not be run)");
}

void child_finish(struct child *child, struct outcome *outcome)
{
    int status = child->wait_status;
    child->session.leader = 0;
    if (child->exec_error->step != FAILED_NONE)
        explain_exec_error(child, outcome);
    else if (WIFSIGNALED(status))
        outcome_fail(outcome, OUTCOME_FAILED, "%s was killed by signal %d (%s)",
                     child->command->name, WTERMSIG(status), strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != 0)
        explain_exit(child->command, WEXITSTATUS(status), outcome);
    else
        outcome_clear(outcome);
}
