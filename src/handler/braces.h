/*
 * Catches `cp {} out/{}`. We replace only some braces, so that command copies every payload over
 * one file that is really named {}, and would have them all deleted.
 */
#ifndef HM_HANDLER_BRACES_H
#define HM_HANDLER_BRACES_H

#include "handler/command.h"

/* The paths with unreplaced braces in their last name that the command's words may stand for. */
struct braces {
    char **paths;
    size_t count;
    nanos old_ctime; /* of a file named {} that was there before the run, or NEVER */
};

void braces_find(struct braces *braces, const struct command *command);
void braces_free(struct braces *braces);

/* Fails if one of those paths exists. An old file named {} counts only if it has changed. */
bool braces_check(const struct braces *braces, struct outcome *outcome);

#endif
