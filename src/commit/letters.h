/*
 * What is stored about the dead letters in a DEST. For each letter, DEST/.reasons holds:
 *
 *     NAME          why it failed, in one line
 *     NAME.stderr   the end of what its handler wrote, if that was kept
 *     NAME.from     a line for each DIR that it came from: the absolute path, escaped
 *
 * Releases before 1.1.0 wrote no NAME.from. To change any of these, hold DEST's lock.
 */
#ifndef HM_COMMIT_LETTERS_H
#define HM_COMMIT_LETTERS_H

#include "commit/staging.h"

struct dead_letter {
    struct outcome cause;
    struct contents stderr_text; /* may be empty */
    const struct spool *origin;
};

/* A letter's NAME.from, as one DIR sees it. The strings hold whole lines. */
struct origins {
    bool has_ours;
    char *elsewhere; /* the lines of other streams that still use this DEST */
    char *nowhere;   /* the lines of streams that have gone, or no longer use it */
};

struct letter_summary {
    char *name, *reason, *error; /* `error` is the last line of its stderr; each may be "" */
};

/*
 * Call this before the entry moves, so that no dead letter is ever without its reason. If DEST
 * holds the same payload already, `is_repeat` keeps its other origins.
 */
bool letters_write(const struct dir *dest, const struct staging *staging, const char *name,
                   const struct dead_letter *letter, bool is_repeat, struct outcome *outcome);
bool letters_rename(const struct dir *dest, const char *name, const char *new_name,
                    struct outcome *outcome);

/* Leaves only these lines in NAME.from or, if there are none, removes all three files. */
bool letters_release(const struct dir *dest, const struct staging *staging, const char *name,
                     const char *remaining, struct outcome *outcome);

/* Call letters_free_origins even on failure. */
bool letters_read_origins(const struct dir *dest, const char *name, const struct spool *spool,
                          struct origins *origins, struct outcome *outcome);
void letters_free_origins(struct origins *origins);

/* Returns true if every line is that of another stream that still uses this DEST. */
bool letters_is_foreign(const struct origins *origins);

/* Adds the name of each letter that may be this stream's, even if it was renamed or set aside. */
bool letters_list(const struct dir *dest, const struct spool *spool, struct queue *names,
                  struct outcome *outcome);

/* The texts come out escaped. Anything that cannot be read is "". */
struct letter_summary letters_summarize(const struct dir *dest, const char *name);
void letters_free_summary(struct letter_summary *summary);

#endif
