/* The last lines of a halt: what became of the entry, and the next step. */
#ifndef HM_REPORT_ADVICE_H
#define HM_REPORT_ADVICE_H

#include "spool/arrivals.h"

#define ADVICE_RUN_AGAIN "Fix the cause and run again"

/* The first failure of a run. */
struct halt {
    enum outcome_kind kind;
    int error;
    char name[NAME_SIZE];  /* its first entry, or "" */
    size_t count;          /* of its entries */
    bool is_suspect;       /* the entry itself may be what is wrong */
    const char *next_step; /* NULL for the usual one */
    bool is_at_limit;      /* of --dead-letter-limit */
    bool may_be_fetched;   /* a power cut may have damaged it */
    char *replay;          /* the command for that, or NULL */
    /* How many entries were admitted and are still in DIR, and the lowest of them. */
    size_t unfinished;
    char lowest_unfinished[NAME_SIZE];
};

void advice_note_unfinished(struct halt *halt, const char *name);
void advice_print(const struct halt *halt, const struct spool *spool,
                  const struct arrivals *arrivals, size_t jobs);

/* Returns a shell command that renames the entry out of the way. The caller frees it. */
char *advice_set_aside(const struct spool *spool, const char *name);

/* The same for one that fetches all after `id_before` again, or NULL if the stream is not known. */
char *advice_replay(const struct spool *spool, const struct payload *payload,
                    const char *id_before);

/* The same for one that returns the dead letters of that DIR. */
char *advice_requeue(const char *directory);

#endif
