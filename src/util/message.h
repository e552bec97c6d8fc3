/*
 * Everything that we write to stderr. Each message is one escaped line, written in one piece, from
 * any thread. It is dropped only if the write fails, as there is nowhere left to report that.
 *
 * After message_start_queue no call waits for stderr's reader: a thread does the writing, in order.
 * The caller keeps the queue small by pausing its work while message_is_backed_up.
 */
#ifndef HM_UTIL_MESSAGE_H
#define HM_UTIL_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>

#include "util/clock.h"
#include "util/outcome.h"

/* When quiet, only errors and commands print. */
void message_set_quiet(bool quiet);

void message_say(bool is_error, const char *label, const char *format, ...) PRINTF_LIKE(3, 4);
#define message_error(...) message_say(true, PACKAGE ": ", __VA_ARGS__)
#define message_warn(...) message_say(false, PACKAGE ": warning: ", __VA_ARGS__)
#define message_note(...) message_say(false, PACKAGE ": ", __VA_ARGS__)

/* Prints a shell command, indented on a line of its own, so that it can be pasted. */
void message_command(const char *command);

/* Passes on another program's bytes as they are. */
void message_relay(const char *bytes, size_t length);

/* Shows a line on the terminal until anything else is written. "" erases it. */
void message_transient(const char *line);

/* Call signals_start first, because the loop is woken when the queue has room again. */
void message_start_queue(void);
bool message_is_backed_up(void);

/* Returns how long the reader has taken none of the queued text, or 0 if none is queued. */
nanos message_stalled_for(void);

/* Waits at most that long for the queue to empty, and returns whether it has. */
bool message_flush(nanos longest);

#endif
