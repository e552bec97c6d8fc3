#include "config.h"

#include "util/message.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fs/io.h"
#include "util/text.h"

#define LINE_SIZE (3 * REASON_SIZE)
#define ERASE_LINE "\r\033[K"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool is_quiet;
static bool transient_shown;

static void emit(const char *text, bool transient)
{
    int saved = errno;
    pthread_mutex_lock(&mutex);
    if (transient_shown)
        (void)io_write(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    (void)io_write(STDERR_FILENO, text, strlen(text));
    transient_shown = transient && *text;
    pthread_mutex_unlock(&mutex);
    errno = saved;
}

PRINTF_LIKE(2, 0) static void say(const char *label, const char *format, va_list values)
{
    char raw[LINE_SIZE];
    char line[LINE_SIZE];
    vsnprintf(raw, sizeof raw, format, values);
    size_t used = (size_t)snprintf(line, sizeof line, "hm-consume: %s", label);
    text_escape(line + used, sizeof line - used - 1, raw);
    memcpy(line + strlen(line), "\n", sizeof "\n");
    emit(line, false);
}

void message_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

void message_error(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say("", format, values);
    va_end(values);
}

void message_warn(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    if (!is_quiet)
        say("warning: ", format, values);
    va_end(values);
}

void message_note(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    if (!is_quiet)
        say("", format, values);
    va_end(values);
}

void message_transient(const char *line)
{
    emit(line, true);
}
