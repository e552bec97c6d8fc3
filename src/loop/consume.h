/* The loop: one wait, and around it one pass over everything that can have happened. */
#ifndef HM_LOOP_CONSUME_H
#define HM_LOOP_CONSUME_H

#include "handler/command.h"
#include "loop/settings.h"
#include "spool/spool.h"

/* Returns the exit status, having reported any halt. After a signal it does not return. */
enum exit_status consume(const struct settings *settings, struct spool *spool,
                         struct command *command);

#endif
