/* The facts behind --status. Gathering them writes nothing and takes no lock. */
#ifndef HM_REPORT_SURVEY_H
#define HM_REPORT_SURVEY_H

#include "commit/letters.h"
#include "spool/shelves.h"
#include "spool/state.h"

#define SURVEY_LETTERS 3

struct survey {
    char *directory; /* absolute */
    char *trouble;   /* why it needs a person, in a few words, or NULL */
    char *error;     /* if this is not NULL, nothing below is valid */
    nanos time;

    int64_t pending, pending_bytes, set_aside;
    int64_t leftovers;         /* the directories in DIR/leftovers */
    char oldest_id[NAME_SIZE]; /* "" if nothing is pending */
    nanos oldest_published;
    nanos first_arrival;  /* the lowest ctime of any entry */
    bool looks_wrong;     /* it shows no sign of a stream, an archive or an earlier run */
    bool is_mere_archive; /* that nothing has ever consumed */

    struct lock_holder consumer;
    struct activity activity;         /* its phase is the one to show */
    struct handler_record *in_flight; /* only handlers with a payload */
    size_t in_flight_count;

    struct failure failure; /* no reason unless it still holds */
    char *stderr_text;      /* that failure's, escaped, or NULL */
    char *aside_command;    /* if it is a halt whose entry is suspect, else NULL */

    struct trash_summary trash;

    int64_t dead_letters;
    bool follows_letter;    /* the entry that was done last became a dead letter */
    char *dead_letter_path; /* or NULL */
    int dead_letter_error;  /* errno, if they cannot be counted */
    struct letter_summary oldest_letters[SURVEY_LETTERS];
};

/* A damaged entry counts as pending. Call survey_free even on failure. */
bool survey_gather(struct survey *survey, const char *path, nanos stuck_after,
                   struct outcome *outcome);
void survey_free(struct survey *survey);

/* How long ago that was. Never negative, since the publisher's clock is not ours. */
nanos survey_age(const struct survey *survey, nanos then);
nanos survey_until_retry(const struct survey *survey);

#endif
