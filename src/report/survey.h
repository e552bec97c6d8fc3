/* The facts behind --status. Gathering them writes nothing and takes no lock. */
#ifndef HM_REPORT_SURVEY_H
#define HM_REPORT_SURVEY_H

#include "spool/state.h"

struct survey {
    int64_t pending, pending_bytes;
    char oldest_id[NAME_SIZE]; /* "" if nothing is pending */
    nanos oldest_published;
    struct lock_holder consumer;
    struct handler_record *flights; /* only those with a payload */
    size_t flight_count;
    struct failure failure; /* no name unless its entry is still in DIR */
    nanos time;
};

/* A damaged entry counts as pending. Call survey_free even on failure. */
bool survey_take(struct survey *survey, const struct spool *spool, struct outcome *outcome);
void survey_free(struct survey *survey);

#endif
