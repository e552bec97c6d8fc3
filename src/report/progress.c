#include "config.h"

#include "report/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/memory.h"
#include "util/message.h"
#include "util/units.h"

#define PATIENCE (2 * SECOND)
#define REDRAW (250 * MILLISECOND)
#define USUAL_WIDTH 80
#define LINE_SIZE 160

void progress_init(struct progress *progress, bool wanted)
{
    const char *terminal = getenv("TERM");
    bool can_erase = !terminal || strcmp(terminal, "dumb") != 0;
    *progress = (struct progress){.enabled = wanted && can_erase && isatty(STDERR_FILENO) &&
                                             !isatty(STDOUT_FILENO)};
}

static size_t terminal_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                           : USUAL_WIDTH;
}

/* After Ctrl-Z and bg, the line belongs to the user's prompt. */
static bool in_background(void)
{
    /* A group outside our pid namespace reads as 0. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground >= 0 && foreground != getpgrp();
}

static void describe(char line[LINE_SIZE], int64_t done, int64_t remaining, nanos elapsed)
{
    int used =
        snprintf(line, LINE_SIZE, "%" PRId64 " done, %" PRId64 " remaining", done, remaining);
    if (done == 0)
        return;
    double rate = (double)done * (double)SECOND / (double)elapsed;
    double seconds = (double)remaining / rate + 1;
    nanos left = seconds < (double)DURATION_LONGEST / (double)SECOND ? (nanos)seconds * SECOND
                                                                     : DURATION_LONGEST;
    bool slow = rate < 1;
    snprintf(line + used, LINE_SIZE - (size_t)used, ", %.*f/%s, %s left", rate < 100,
             slow ? rate * 60 : rate, slow ? "min" : "s", units_duration(left).text);
}

static void draw(int64_t done, int64_t remaining, nanos elapsed)
{
    char line[LINE_SIZE];
    describe(line, done, remaining, elapsed);
    size_t room = terminal_width();
    /* With the cursor past the last column, whatever a handler writes starts on the next row. */
    char *row = memory_format("%-*.*s", (int)room, (int)room, line);
    message_transient(row);
    free(row);
}

void progress_update(struct progress *progress, int64_t done, int64_t remaining,
                     struct waitset *waitset)
{
    if (!progress->enabled)
        return;
    if (remaining == 0) {
        progress->in_backlog = false;
        progress->done_before = done;
        message_transient("");
        return;
    }
    nanos now = clock_now();
    if (!progress->in_backlog) {
        progress->in_backlog = true;
        progress->began = now;
        progress->draw_at = now + PATIENCE;
    } else if (now >= progress->draw_at) {
        if (!in_background())
            draw(done - progress->done_before, remaining, now - progress->began);
        progress->draw_at = now + REDRAW;
    }
    waitset_until(waitset, progress->draw_at);
}
