/* Finds the program behind COMMAND, and explains why one does not run. */
#ifndef HM_HANDLER_PROGRAM_H
#define HM_HANDLER_PROGRAM_H

#include "util/outcome.h"

/* Searches as execvp does. Returns a path, which the caller frees, or NULL. */
char *program_find(const char *name, struct outcome *outcome);

/* If the command is a well-known interpreter and a script, returns the script's word, else NULL. */
const char *program_find_script(char *const *words);

/* Fails if the file is missing, or empty with no writer or, for a program, if it may not be run. */
bool program_check(const char *path, bool is_program, struct outcome *outcome);

/*
 * Returns true if a file that execve does not recognise may be given to /bin/sh. A binary one may
 * not, nor a blank one, which would succeed on every payload. Safe after vfork.
 */
bool program_is_shell_script(const char *path);

/* Sets the outcome for an execve that failed with `error`. */
void program_explain_exec(const char *path, int error, struct outcome *outcome);

/* Adds to the reason if the script's #! line shows an editor's damage; returns whether it does. */
bool program_explain_damage(const char *path, struct outcome *outcome);

#endif
