/*
 * Everything that we write to stderr. Each message is one escaped line, written in one piece, from
 * any thread. A message that cannot be written is dropped, as there is nowhere left to report it.
 */
#ifndef HM_UTIL_MESSAGE_H
#define HM_UTIL_MESSAGE_H

#include <stdbool.h>

#include "util/outcome.h"

/* When quiet, only message_error prints. */
void message_set_quiet(bool quiet);

void message_error(const char *format, ...) PRINTF_LIKE(1, 2);
void message_warn(const char *format, ...) PRINTF_LIKE(1, 2);
void message_note(const char *format, ...) PRINTF_LIKE(1, 2);

/* Shows a line on the terminal until the next call or message replaces it. "" erases it. */
void message_transient(const char *line);

#endif
