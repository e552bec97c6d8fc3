/* What the payloads started so far say about the next one. Pure. */
#ifndef HM_SPOOL_HISTORY_H
#define HM_SPOOL_HISTORY_H

#include "payload/payload.h"

#define HISTORY_EXTENSIONS 3

struct history {
    char highest_id[NAME_SIZE];       /* ever started */
    char last_file[NAME_SIZE];        /* the file entry started last */
    char last_folder_file[NAME_SIZE]; /* the payload file of the folder started last */
    int64_t dead_letters_in_a_row;
    /*
     * For the last few extensions like json.gz that new payloads have had, the latest such payload
     * as ID.EXTENSION. Up to that id the extension is the stream's own, and no sign of a
     * by-product.
     */
    char double_extensions[HISTORY_EXTENSIONS][NAME_SIZE];
};

/* Returns whether `double_extensions` has changed. */
bool history_note_start(struct history *history, const struct payload *payload);

bool history_may_have_seen(const struct history *history, const struct payload *payload);

/* Turns the outcome of opening a payload into OUTCOME_BYPRODUCT if a program seems its source. */
void history_check_byproduct(const struct history *history, const struct payload *payload,
                             struct outcome *outcome);

#endif
