/*
 * One updating line for a backlog that takes a while. It appears only where stderr is a terminal
 * and stdout is not, so it neither reaches a log nor fights with the handler's output.
 */
#ifndef HM_REPORT_PROGRESS_H
#define HM_REPORT_PROGRESS_H

#include "util/waitset.h"

struct progress {
    bool enabled;
    bool in_backlog;
    nanos began, draw_at;
    int64_t done_before;
};

void progress_init(struct progress *progress, bool wanted);

/* Call on every pass. A `remaining` of 0 ends the backlog and erases the line. */
void progress_update(struct progress *progress, int64_t done, int64_t remaining,
                     struct waitset *waitset);

#endif
