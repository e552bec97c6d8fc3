/*
 * The shelves of trash/. A shelf is a directory with the generations of one hour and one era that
 * hold the same kind of record. Its name is HOUR, notes.HOUR or repeats.HOUR, where HOUR counts
 * hours since 1970.
 *
 * So that nothing has to scan the trash, a busy shelf has a file "total", which sums its
 * generations up in the form of a generation's name. That file is only a cache. Besides the
 * shelves, trash/ holds a CACHEDIR.TAG for backup programs. Any other name in it is debris.
 *
 * The user may remove any part of the trash at any time. What is missing counts as empty.
 */
#ifndef HM_SPOOL_SHELVES_H
#define HM_SPOOL_SHELVES_H

#include "spool/generation.h"

/* Lists the shelves that are not empty, sorted. Each is summed up as if it were one generation. */
bool shelves_list(const struct dir *hidden, struct generations *shelves, struct outcome *outcome);

/* Like shelves_list, but also removes debris and writes the totals. This needs DIR's lock. */
bool shelves_tidy(const struct dir *hidden, struct generations *shelves, struct outcome *outcome);

/* Adds the generations of one shelf to the list, in no order. */
bool shelves_read(const struct dir *hidden, const struct generation *shelf,
                  struct generations *list, struct outcome *outcome);

/* Removes the shelf's total, and returns true, if it does not agree with the generations. */
bool shelves_drop_stale_total(const struct dir *hidden, const struct generation *shelf,
                              const struct generations *generations);

/* Returns the sum of those shelves or generations that hold this kind. With none, its end is 0. */
struct generation shelves_sum(const struct generations *list, enum holding holds);

/* What --redo can reach, filed or not. */
struct trash_summary {
    struct usage entries, notes;
    nanos since; /* the earliest date among them, or 0 if there are none */
};

/* What cannot be read is left out. */
struct trash_summary shelves_summarize(const struct dir *hidden);

/* Removes every filed note of this entry, as far as it can. This reads the whole trash. */
void shelves_drop_notes(const struct dir *hidden, const char *entry);

#endif
