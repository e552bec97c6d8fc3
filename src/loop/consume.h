/* The loop: one wait, and around it one pass over everything that can have happened. */
#ifndef HM_LOOP_CONSUME_H
#define HM_LOOP_CONSUME_H

#include "cli/guards.h"
#include "handler/command.h"

/* Returns the exit status, having reported any halt. After a signal it does not return. */
enum exit_status consume(const struct options *options, struct spool *spool,
                         const struct destinations *destinations, struct command *command);

#endif
