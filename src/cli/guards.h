/* Refuses command lines that are well formed but would probably lose data. Changes nothing. */
#ifndef HM_CLI_GUARDS_H
#define HM_CLI_GUARDS_H

#include "loop/settings.h"
#include "spool/spool.h"

/* What the words alone show. */
bool guards_check_words(const struct settings *settings, struct outcome *outcome);

/* What DIR and the DESTs show. Sets their paths, which the caller frees, also on failure. */
bool guards_check_places(struct settings *settings, const struct spool *spool,
                         struct outcome *outcome);

#endif
