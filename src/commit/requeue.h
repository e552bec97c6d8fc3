/* --requeue: a commit of each dead letter, out of its DEST and into the DIR that it came from. */
#ifndef HM_COMMIT_REQUEUE_H
#define HM_COMMIT_REQUEUE_H

#include "spool/spool.h"

struct requeue_request {
    const struct spool *spool; /* DIR, whose lock we do not take */
    const char *dead_letters;  /* an absolute path, or NULL if none is known */
    char *const *ids;          /* none means all letters */
    size_t id_count;
    bool dry_run;
};

/*
 * Prints each letter's name on stdout once it has moved, or under dry_run its summary. Sets
 * *left_some if a letter stays, with a warning. After a failure, earlier letters have moved.
 */
bool requeue(const struct requeue_request *request, bool *left_some, struct outcome *outcome);

#endif
