/* Removes the records of one generation. A long job gets helper threads. */
#ifndef HM_COMMIT_EMPTYING_H
#define HM_COMMIT_EMPTYING_H

#include "spool/generation.h"

enum emptying {
    EMPTY_USELESS,     /* removes only the records that are of no use after a flush */
    EMPTY_BUT_REPEATS, /* removes all records but the repeats */
};

/* The kinds of record that were met. */
struct met {
    bool doomed, repeat;
};

/* A record that cannot be removed stays, and is no failure. */
bool emptying_run(const struct dir *hidden, const struct generation *generation, enum emptying what,
                  struct met *met, struct outcome *outcome);

#endif
