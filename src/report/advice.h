/* The last lines of a halt: what became of the entry, and the next step. */
#ifndef HM_REPORT_ADVICE_H
#define HM_REPORT_ADVICE_H

#include "spool/arrivals.h"

#define ADVICE_RUN_AGAIN "Fix the cause and run again"

struct halt {
    enum outcome_kind kind; /* of the first failure */
    char name[NAME_SIZE];   /* its entry, or "" */
    /* Of the entries that were taken but not done with. */
    size_t unfinished;
    char lowest_unfinished[NAME_SIZE];
};

void advice_note_unfinished(struct halt *halt, const char *name);
void advice_print(const struct halt *halt, const struct dir *dir, const struct arrivals *arrivals);

/* A shell command that renames the entry out of the way. The caller frees it. */
char *advice_set_aside(const struct dir *dir, const char *name);

#endif
