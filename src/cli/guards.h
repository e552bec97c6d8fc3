/* Refuses command lines that are well formed but would probably lose data. Changes nothing. */
#ifndef HM_CLI_GUARDS_H
#define HM_CLI_GUARDS_H

#include "loop/settings.h"
#include "spool/spool.h"

/* Checks the words of the command line, before DIR is opened. */
bool guards_check_words(struct settings *settings, struct outcome *outcome);

/* Checks DIR and the DESTs. It sets the DESTs' paths, which the caller frees, also on failure. */
bool guards_check_places(struct settings *settings, const struct spool *spool,
                         struct outcome *outcome);

#endif
