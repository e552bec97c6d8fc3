#include "config.h"

#include "util/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/memory.h"
#include "util/outcome.h"

static int ends[2] = {-1, -1};
static pid_t owner;
static atomic_bool are_pending, ask_to_stop;

static void post(int number)
{
    int saved = errno;
    struct signal_event event;
    memset(&event, 0, sizeof event);
    event.number = number;
    event.time = clock_now();
    /* The write fails only if the pipe is full, and then the loop will wake anyway. */
    ssize_t written = write(ends[PIPE_WRITE], &event, sizeof event);
    (void)written;
    are_pending = true;
    errno = saved;
}

/* A child shares our handlers until its exec, and must not report our signal a second time. */
static void post_if_ours(int number)
{
    if (getpid() != owner)
        return;
    if (number != SIGCONT)
        ask_to_stop = true;
    post(number);
}

/*
 * A call that raises one of these fails with EPIPE or EFBIG, and is reported there. SIGIO comes if
 * a writer opens a file in the instant for which we hold a lease on it.
 */
static void ignore_signal(int number)
{
    (void)number;
}

static bool catch_signal(int number, void (*action)(int), bool unless_ignored)
{
    struct sigaction old;
    if (sigaction(number, NULL, &old) != 0)
        return false;
    if (unless_ignored && old.sa_handler == SIG_IGN)
        return true;
    struct sigaction new = {.sa_handler = action, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    return sigemptyset(&new.sa_mask) == 0 && sigaction(number, &new, NULL) == 0;
}

bool signals_start(struct outcome *outcome)
{
    static const int stoppers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    owner = getpid();
    bool ok = fd_pipe(ends, PIPE_READ) && fcntl(ends[PIPE_WRITE], F_SETFL, O_NONBLOCK) == 0 &&
              catch_signal(SIGCHLD, post, false) && catch_signal(SIGPIPE, ignore_signal, false) &&
              catch_signal(SIGIO, ignore_signal, true) &&
              catch_signal(SIGXFSZ, ignore_signal, true) &&
              catch_signal(SIGCONT, post_if_ours, true);
    for (size_t i = 0; ok && i < COUNT_OF(stoppers); i++)
        ok = catch_signal(stoppers[i], post_if_ours, true);

    sigset_t none;
    ok = ok && sigemptyset(&none) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
    return ok || outcome_errno(outcome, "cannot set up signals");
}

int signals_fd(void)
{
    return ends[PIPE_READ];
}

bool signals_are_pending(void)
{
    return are_pending;
}

bool signals_ask_to_stop(void)
{
    return ask_to_stop;
}

bool signals_read(void (*receive)(void *context, struct signal_event event), void *context,
                  struct outcome *outcome)
{
    struct signal_event events[64];
    ssize_t got;
    are_pending = false;
    do {
        got = read(ends[PIPE_READ], events, sizeof events);
        if (got < 0 && errno == EAGAIN)
            return true;
        if (got < 0) {
            are_pending = true;
            return outcome_errno(outcome, "cannot read signals");
        }
        for (size_t i = 0; i < (size_t)got / sizeof *events; i++)
            receive(context, events[i]);
    } while (got == sizeof events);
    return true;
}

void signals_wake(void)
{
    post(0);
}

/* Only a wrong first argument makes pthread_sigmask fail. */
sigset_t signals_block(void)
{
    sigset_t all;
    sigset_t old;
    if (sigfillset(&all) != 0 || pthread_sigmask(SIG_SETMASK, &all, &old) != 0)
        BUG("cannot block signals");
    return old;
}

void signals_restore(const sigset_t *mask)
{
    if (pthread_sigmask(SIG_SETMASK, mask, NULL) != 0)
        BUG("cannot restore signals");
}

void signals_die(int number)
{
    if (signal(number, SIG_DFL) != SIG_ERR)
        (void)raise(number);
    /* Process 1 cannot be ended by its own signal. */
    _exit(128 + number);
}
