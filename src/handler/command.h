/*
 * The user's COMMAND or SCRIPT, as arguments and an environment for execve.
 *
 * The program is found and the fixed environment is built once, by command_prepare. For each
 * process, command_fill sets argv and envp and command_unfill frees what it allocated.
 */
#ifndef HM_HANDLER_COMMAND_H
#define HM_HANDLER_COMMAND_H

#include "handler/delivery.h"

#define WORKER_REPLY_FD 3

struct command {
    const char *name; /* what messages call it */
    char *program;
    char **argv;       /* these three are for execve */
    char **shell_argv; /* runs a script that has no #! line through /bin/sh */
    char **envp;

    char *const *words;
    char *script_words[9];
    size_t word_count, first_argument, inherited_count;
};

/* Takes either `words` or `script`, and keeps the pointer. Call command_free even on failure. */
bool command_prepare(struct command *command, char *const *words, char *script, bool is_worker,
                     struct outcome *outcome);
void command_free(struct command *command);

/* `delivery` is NULL for a worker. */
void command_fill(struct command *command, const struct delivery *delivery);
void command_unfill(struct command *command);

/* Is this an ARG whose closing {} becomes the payload's path? */
bool command_is_placeholder(const char *word);

#endif
