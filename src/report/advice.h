/* The last lines of a halt: what became of the entry, and the next step. */
#ifndef HM_REPORT_ADVICE_H
#define HM_REPORT_ADVICE_H

#include "spool/arrivals.h"
#include "spool/state.h"

#define ADVICE_RUN_AGAIN "Fix the cause and run again"

/* What the advice needs to know besides the stored failure. */
struct halt {
    size_t count; /* of its entries */
    bool timed_out;
    bool is_at_limit;        /* of --dead-letter-limit */
    char *replay;            /* a command that fetches its first entry again, or NULL */
    struct queue unfinished; /* the entries that were admitted and are still in DIR */
};

void advice_print(const struct failure *failure, const struct halt *halt,
                  const struct arrivals *arrivals, const struct spool *spool, size_t jobs);

/* Returns a shell command that renames the entry out of the way. The caller frees it. */
char *advice_set_aside(const struct spool *spool, const char *name);

/* The same for one that fetches all after `id_before` again, or NULL if the stream is not known. */
char *advice_replay(const struct spool *spool, const struct payload *payload,
                    const char *id_before);

/* The same for one that returns the dead letters of that DIR. */
char *advice_requeue(const char *directory);

#endif
