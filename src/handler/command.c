#include "config.h"

#include "handler/command.h"

#include <stdlib.h>
#include <string.h>

#include "handler/program.h"
#include "util/memory.h"
#include "util/text.h"

#define BRACES "{}"
#define REPLY_VARIABLE "HM_REPLY_FD="

/* Where $1 stands among the words that run a script. */
#define SCRIPT_FIRST_ARGUMENT 7

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

static size_t count_words(char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

static void wrap_script(struct command *command, char *script, bool is_worker)
{
    /* The word after the script becomes $0, which bash puts before its own messages. */
    char *words[] = {"bash", "-euo", "pipefail",      "-c",
                     "--",   script, "hm-consume -c", is_worker ? NULL : BRACES,
                     NULL};
    _Static_assert(sizeof words == sizeof command->script_words, "room for every word");
    memcpy(command->script_words, words, sizeof words);
    command->words = command->script_words;
    command->name = "the script";
}

/* An outer hm-consume's variables are dropped, or they would shadow ours. */
static void inherit_environment(struct command *command)
{
    command->envp = memory_zeroed(count_words(environ) + DELIVERY_VARIABLES + 1, sizeof(char *));
    for (char **setting = environ; *setting; setting++) {
        if (!delivery_owns_setting(*setting) && !text_starts_with(*setting, REPLY_VARIABLE))
            command->envp[command->inherited_count++] = *setting;
    }
}

bool command_prepare(struct command *command, char *const *words, char *script, bool is_worker,
                     struct outcome *outcome)
{
    *command = (struct command){.words = words};
    if (script)
        wrap_script(command, script, is_worker);
    else
        command->name = words[0];
    command->word_count = count_words(command->words);
    command->first_argument = script ? SCRIPT_FIRST_ARGUMENT : 1;
    command->argv = memory_zeroed(command->word_count + 1, sizeof(char *));
    command->shell_argv = memory_zeroed(command->word_count + 2, sizeof(char *));
    inherit_environment(command);
    command->program = program_find(command->words[0], outcome);
    return command->program != NULL;
}

void command_free(struct command *command)
{
    free(command->program);
    free(command->argv);
    free(command->shell_argv);
    free(command->envp);
}

bool command_is_placeholder(const char *word)
{
    return strcmp(word, BRACES) == 0 || text_ends_with(word, "@" BRACES) ||
           (word[0] == '-' && text_ends_with(word, "=" BRACES));
}

void command_fill(struct command *command, const struct delivery *delivery)
{
    for (size_t i = 0; i < command->word_count; i++) {
        char *word = command->words[i];
        if (delivery && i >= command->first_argument && command_is_placeholder(word))
            word = memory_format("%.*s%s", (int)(strlen(word) - strlen(BRACES)), word,
                                 delivery->payload->path);
        command->argv[i] = command->shell_argv[i + 1] = word;
    }
    command->shell_argv[0] = "/bin/sh";
    command->shell_argv[1] = command->program;

    char **ours = command->envp + command->inherited_count;
    if (delivery)
        delivery_environment(delivery, ours);
    else
        *ours = memory_format(REPLY_VARIABLE "%d", WORKER_REPLY_FD);
}

void command_unfill(struct command *command)
{
    for (size_t i = 0; i < command->word_count; i++) {
        if (command->argv[i] != command->words[i])
            free(command->argv[i]);
    }
    for (char **ours = command->envp + command->inherited_count; *ours; ours++) {
        free(*ours);
        *ours = NULL;
    }
}
