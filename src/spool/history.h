/*
 * What we know of the payloads that were started so far, and what that says about the next one:
 * whether it is a repeat, and whether it looks like a by-product. This module touches no file.
 */
#ifndef HM_SPOOL_HISTORY_H
#define HM_SPOOL_HISTORY_H

#include "payload/payload.h"

#define HISTORY_EXTENSIONS 3

struct history {
    char highest_id[NAME_SIZE];       /* of all payloads that were ever started */
    char last_file[NAME_SIZE];        /* the file entry started last */
    char last_folder_file[NAME_SIZE]; /* the payload file of the folder started last */
    int64_t dead_letters_in_a_row;
    /*
     * Some streams have real payloads with a double extension, such as json.gz. For each of the
     * last few such extensions, this holds the latest new payload that had it, as ID.EXTENSION. Up
     * to that id, the extension is no sign of a by-product.
     */
    char double_extensions[HISTORY_EXTENSIONS][NAME_SIZE];
};

/* Returns whether `double_extensions` has changed. */
bool history_note_start(struct history *history, const struct payload *payload);

/* From now on, every id up to that of this name may have been seen. */
void history_note_id(struct history *history, const char *name);
bool history_may_have_seen(const struct history *history, const struct payload *payload);

/* Changes the outcome of opening a payload to OUTCOME_BYPRODUCT if it looks like one. */
void history_check_byproduct(const struct history *history, const struct payload *payload,
                             struct outcome *outcome);

#endif
