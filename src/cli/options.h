/* Turns the command line into settings. Nothing here looks at the filesystem. */
#ifndef HM_CLI_OPTIONS_H
#define HM_CLI_OPTIONS_H

#include "loop/settings.h"
#include "util/outcome.h"

/*
 * Fails with OUTCOME_USAGE. Stops early, and succeeds, at --help or --version. The caller frees
 * settings->dirs, also on failure.
 */
bool options_parse(struct settings *settings, int argc, char **argv, struct outcome *outcome);

void options_print_help(void);

#endif
