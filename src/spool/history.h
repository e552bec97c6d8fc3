/*
 * What we know of the payloads that were started so far, and what that says about the next one:
 * whether it is a repeat, and whether it looks like a by-product.
 */
#ifndef HM_SPOOL_HISTORY_H
#define HM_SPOOL_HISTORY_H

#include "payload/payload.h"
#include "spool/queue.h"

struct history {
    char highest_id[NAME_SIZE];       /* of all payloads that were ever started */
    char last_file[NAME_SIZE];        /* the file entry started last */
    char last_folder_file[NAME_SIZE]; /* the payload file of the folder started last */
    int64_t dead_letters_in_a_row;
    nanos strays_since; /* when a handler last began to leave files in folders, or 0 */
};

/* From now on, every id up to that of this name may have been seen. */
void history_note_id(struct history *history, const char *name);
void history_note_start(struct history *history, const struct payload *payload);

bool history_may_have_seen(const struct history *history, const struct payload *payload);

/* Returns true if the name is one of those with a further suffix, as ID.json.gz is of ID.json. */
bool history_extends_any(const struct queue *names, const char *name);

/* Changes the outcome of opening a payload to OUTCOME_BYPRODUCT if it looks like one. */
void history_check_byproduct(const struct history *history, struct payload *payload,
                             struct outcome *outcome);

#endif
