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
    nanos old_ctime; /* of a file {} that counts only once it changes, or NEVER */
};

void braces_find(struct braces *braces, const struct command *command);
void braces_free(struct braces *braces);

/* Fails if one of them exists, but for an old file {} that the handler has left alone. */
bool braces_check(const struct braces *braces, struct outcome *outcome);

#endif
