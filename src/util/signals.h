/*
 * Signals as ordinary events on a descriptor.
 *
 * signals_start unblocks everything and catches, never ignores, what we care about. An exec resets
 * caught signals, so a handler starts with default SIGPIPE and SIGCHLD and an empty mask at no cost
 * per payload. INT, TERM, HUP and QUIT stay ignored if they were inherited that way.
 */
#ifndef HM_UTIL_SIGNALS_H
#define HM_UTIL_SIGNALS_H

#include <signal.h>

#include "util/clock.h"
#include "util/outcome.h"

struct signal_event {
    int number; /* SIGCHLD, SIGCONT, a signal that asks us to stop, or 0 from signals_wake */
    nanos time;
};

bool signals_start(struct outcome *outcome);

/* Returns a descriptor that is readable while events are waiting. */
int signals_fd(void);

/* Returns true if events are waiting. This costs no system call. */
bool signals_are_pending(void);

/* Returns true once a signal has asked us to stop, whether it has been read or not. */
bool signals_ask_to_stop(void);

/* Hands each waiting event to `receive`. Never blocks. */
bool signals_read(void (*receive)(void *context, struct signal_event event), void *context,
                  struct outcome *outcome);

/* Ends the loop's wait, from any thread. */
void signals_wake(void);

/* Blocks every signal in this thread, and returns the old mask. Restoring is safe after vfork. */
sigset_t signals_block(void);
void signals_restore(const sigset_t *mask);

/* Ends the process by that signal, so that a shell that has called us stops too. */
_Noreturn void signals_die(int number);

#endif
