/* Refuses command lines that are well formed but would probably lose data. Changes nothing. */
#ifndef HM_CLI_GUARDS_H
#define HM_CLI_GUARDS_H

#include "cli/options.h"
#include "spool/spool.h"

/* Absolute paths without links, or NULL. The caller frees them, also on failure. */
struct destinations {
    char *archive, *dead_letter;
};

/* What the words alone show. */
bool guards_check_words(const struct options *options, struct outcome *outcome);

/* What DIR and the DESTs show. */
bool guards_check_places(const struct options *options, const struct spool *spool,
                         struct destinations *destinations, struct outcome *outcome);

#endif
