#include "config.h"

#include "util/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/memory.h"
#include "util/signals.h"
#include "util/text.h"
#include "util/thread_pool.h"

#define LINE_SIZE (3 * REASON_SIZE)
#define ERASE_LINE "\r\033[K"
#define QUEUE_LIMIT ((size_t)512 * 1024)

struct piece {
    size_t length;
    char bytes[];
};

static bool is_quiet;

static bool has_queue;
static struct thread_pool writer;
static atomic_size_t queued_bytes;
static _Atomic nanos last_progress;

/* What the last write left on the cursor's line. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static enum line {
    LINE_EMPTY,
    LINE_TRANSIENT,
    LINE_UNFINISHED
} last_line;

static void write_piece(void *argument)
{
    struct piece *piece = argument;
    (void)fd_write(STDERR_FILENO, piece->bytes, piece->length);
    last_progress = clock_now();
    if (atomic_fetch_sub(&queued_bytes, piece->length) > QUEUE_LIMIT)
        signals_wake();
    free(piece);
}

static void send_bytes(const char *bytes, size_t length)
{
    if (!has_queue) {
        (void)fd_write(STDERR_FILENO, bytes, length);
        return;
    }
    struct piece *piece = memory_alloc(sizeof *piece + length);
    piece->length = length;
    memcpy(piece->bytes, bytes, length);
    if (atomic_fetch_add(&queued_bytes, length) == 0)
        last_progress = clock_now();
    thread_pool_post(&writer, write_piece, piece);
}

/* The caller must hold the mutex. */
static void emit(const char *bytes, size_t length, enum line leaves)
{
    int saved = errno;
    if (last_line == LINE_TRANSIENT)
        send_bytes(ERASE_LINE, strlen(ERASE_LINE));
    if (length > 0)
        send_bytes(bytes, length);
    last_line = leaves;
    errno = saved;
}

static void emit_line(const char *prefix, const char *text)
{
    size_t size = strlen(prefix) + strlen(text) * TEXT_ESCAPE_GROWTH + sizeof "\n\n";
    char *line = memory_alloc(size);
    pthread_mutex_lock(&mutex);
    char *end = stpcpy(stpcpy(line, last_line == LINE_UNFINISHED ? "\n" : ""), prefix);
    text_escape(end, size - (size_t)(end - line) - 1, text);
    end = stpcpy(end + strlen(end), "\n");
    emit(line, (size_t)(end - line), LINE_EMPTY);
    pthread_mutex_unlock(&mutex);
    free(line);
}

void message_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

void message_say(bool is_error, const char *label, const char *format, ...)
{
    char text[LINE_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    if (is_error || !is_quiet)
        emit_line(label, text);
}

void message_command(const char *command)
{
    emit_line("    ", command);
}

void message_relay(const char *bytes, size_t length)
{
    pthread_mutex_lock(&mutex);
    emit(bytes, length, bytes[length - 1] == '\n' ? LINE_EMPTY : LINE_UNFINISHED);
    pthread_mutex_unlock(&mutex);
}

void message_transient(const char *line)
{
    pthread_mutex_lock(&mutex);
    if (last_line != LINE_UNFINISHED && (!*line || queued_bytes == 0))
        emit(line, strlen(line), *line ? LINE_TRANSIENT : LINE_EMPTY);
    pthread_mutex_unlock(&mutex);
}

void message_start_queue(void)
{
    /* Writing to a regular file cannot stall on a reader, so it needs no queue. */
    struct stat status;
    has_queue = fstat(STDERR_FILENO, &status) != 0 || !S_ISREG(status.st_mode);
    thread_pool_init(&writer, 1);
}

bool message_is_backed_up(void)
{
    return queued_bytes > QUEUE_LIMIT;
}

nanos message_stalled_for(void)
{
    return queued_bytes > 0 ? clock_now() - last_progress : 0;
}

bool message_flush(nanos longest)
{
    return queued_bytes == 0 || thread_pool_wait(&writer, longest);
}
