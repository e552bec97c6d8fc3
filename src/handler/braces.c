#include "config.h"

#include "handler/braces.h"

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"
#include "util/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* Expands ~, $NAME or ${NAME} at the start, which is where scripts put a directory. */
static char *expand(const char *path)
{
    const char *value = NULL;
    const char *rest = path + 1;
    if (text_starts_with(path, "~/")) {
        value = getenv("HOME");
    } else if (*path == '$') {
        bool is_braced = *rest == '{';
        size_t length = strspn(rest + is_braced, NAME_CHARACTERS);
        char *name = memory_format("%.*s", (int)length, rest + is_braced);
        value = getenv(name);
        free(name);
        rest += is_braced + length;
        rest += is_braced && *rest == '}';
    }
    return value ? memory_format("%s%s", value, rest) : memory_string(path);
}

static void consider(struct braces *braces, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!strstr(slash ? slash : path, "{}"))
        return;
    braces->paths = memory_grow(braces->paths, braces->count, sizeof *braces->paths);
    braces->paths[braces->count++] = expand(path);
}

/* Splits roughly as a shell does. A wrong piece only costs a look at a path that does not exist. */
static void consider_pieces(struct braces *braces, const char *word)
{
    char *piece = memory_alloc(strlen(word) + 1);
    size_t length = 0;
    char quote = 0;
    for (const char *at = word;; at++) {
        if (!*at || (!quote && strchr(" \t\n<>|;&()=", *at))) {
            piece[length] = '\0';
            consider(braces, piece);
            length = 0;
        } else if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
        } else {
            piece[length++] = *at;
        }
        if (!*at)
            break;
    }
    free(piece);
}

/*
 * Within an ARG, bare braces are often an empty object, as in jq '. // {}'. A file named {} that
 * some earlier slip has left must not halt such a command, so we note its ctime. SCRIPT needs no
 * such allowance, because there the braces would be quoted.
 */
static nanos find_old_file(const struct command *command)
{
    struct stat status;
    nanos now = clock_wall();
    bool is_old = command->words != command->script_words && lstat("{}", &status) == 0 &&
                  S_ISREG(status.st_mode) && dir_is_old_enough(&status, now);
    return is_old ? clock_from_timespec(status.st_ctim) : NEVER;
}

void braces_find(struct braces *braces, const struct command *command)
{
    *braces = (struct braces){.old_ctime = find_old_file(command)};
    for (size_t i = 1; command->words[i]; i++) {
        const char *word = command->words[i];
        if (command_takes_path(command, i))
            continue;
        consider(braces, word);
        consider_pieces(braces, word);
    }
}

void braces_free(struct braces *braces)
{
    for (size_t i = 0; i < braces->count; i++)
        free(braces->paths[i]);
    free(braces->paths);
}

bool braces_check(const struct braces *braces, struct outcome *outcome)
{
    for (size_t i = 0; i < braces->count; i++) {
        struct stat status;
        if (lstat(braces->paths[i], &status) == 0 &&
            (strcmp(braces->paths[i], "{}") != 0 ||
             clock_from_timespec(status.st_ctim) != braces->old_ctime))
            return outcome_fail(
                outcome, OUTCOME_BAD_HANDLER,
                "a file named %s exists: those braces are not replaced, so each payload "
                "would overwrite the last. Remove it, and use -c with "
                "\"$HM_PAYLOAD_NAME\" in their place",
                braces->paths[i]);
    }
    return true;
}
