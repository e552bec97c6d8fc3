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

enum command_mode {
    COMMAND_PER_PAYLOAD,
    COMMAND_PER_BATCH,
    COMMAND_WORKER,
};

struct command {
    enum command_mode mode;
    const char *name; /* what messages call it */
    char *program;
    const char *script_file; /* that the program interprets, or NULL */
    char **argv;
    char **shell_argv; /* runs a script that has no #! line through /bin/sh */
    char **envp;

    char *const *words;
    char *script, *script_words[10];
    size_t first_argument, placeholder_count, inherited_count;
    size_t room; /* for paths among the arguments, in bytes */
};

/* Takes either `words` or `script`, and keeps the former. Call command_free even on failure. */
bool command_prepare(struct command *command, char *const *words, const char *script,
                     enum command_mode mode, struct outcome *outcome);
void command_free(struct command *command);

/* A worker gets no deliveries, and only a batch has a `batch_path`. */
void command_fill(struct command *command, const struct delivery *deliveries, size_t count,
                  const char *batch_path);
void command_unfill(struct command *command);

/*
 * Adds the bytes that a path of this length needs among the arguments to *used, and returns whether
 * the sum still fits in `room`.
 */
bool command_fits(const struct command *command, size_t length, size_t *used);

/* Returns true for an ARG whose closing {} becomes the payload's path. */
bool command_is_placeholder(const char *word);

#endif
