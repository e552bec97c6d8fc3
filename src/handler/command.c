#include "config.h"

#include "handler/command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "handler/program.h"
#include "util/memory.h"
#include "util/text.h"

#define BRACES "{}"

/* Where $1 stands among the words that run a script. */
#define SCRIPT_FIRST_ARGUMENT 8

/* POSIX promises the first. Every system that claims more than the second allows that much. */
#define LEAST_ARGUMENT_ROOM 4096L
#define MOST_ARGUMENT_ROOM (2L * 1024 * 1024)

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

static size_t count_words(char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

static size_t size_of_word(const char *word)
{
    return strlen(word) + 1 + sizeof word;
}

static void wrap_script(struct command *command, const char *script)
{
    /* bash 3.2 lacks this option. On the same line, it leaves the script's line numbers alone. */
    command->script = memory_format("shopt -s inherit_errexit 2>/dev/null || :; %s", script);
    /*
     * Started through ssh, bash would read its rc files even for -c. The word after the script
     * becomes $0, which bash puts before its own messages.
     */
    char *words[] = {"bash",
                     "--norc",
                     "-euo",
                     "pipefail",
                     "-c",
                     "--",
                     command->script,
                     "hm-consume -c",
                     command->mode == COMMAND_WORKER ? NULL : BRACES,
                     NULL};
    _Static_assert(sizeof words == sizeof command->script_words, "room for every word");
    memcpy(command->script_words, words, sizeof words);
    command->words = command->script_words;
    command->first_argument = SCRIPT_FIRST_ARGUMENT;
    command->name = "the script";
}

/* An outer hm-consume's variables are dropped, or they would shadow ours. */
static void inherit_environment(struct command *command)
{
    command->envp = memory_zeroed(count_words(environ) + DELIVERY_VARIABLES + 1, sizeof(char *));
    for (char **setting = environ; *setting; setting++) {
        if (!delivery_owns_setting(*setting) && !text_starts_with(*setting, "HM_REPLY_FD=") &&
            !text_starts_with(*setting, "HM_BATCH_SIZE=") &&
            !text_starts_with(*setting, "HM_BATCH_PATH="))
            command->envp[command->inherited_count++] = *setting;
    }
}

static bool takes_path(const struct command *command, size_t index)
{
    return index >= command->first_argument && command_is_placeholder(command->words[index]);
}

static void measure(struct command *command)
{
    long limit = sysconf(_SC_ARG_MAX);
    if (limit < LEAST_ARGUMENT_ROOM || limit > MOST_ARGUMENT_ROOM)
        limit = limit < LEAST_ARGUMENT_ROOM ? LEAST_ARGUMENT_ROOM : MOST_ARGUMENT_ROOM;
    /* An eighth stays free, for our variables and for what a script adds when it passes "$@" on. */
    size_t used = (size_t)limit / 8;
    for (char **setting = command->envp; *setting; setting++)
        used += size_of_word(*setting);
    for (size_t i = 0; command->words[i]; i++) {
        used += size_of_word(command->words[i]);
        command->placeholder_count += takes_path(command, i);
    }
    command->room = used < (size_t)limit ? (size_t)limit - used : 0;
}

bool command_prepare(struct command *command, char *const *words, const char *script,
                     enum command_mode mode, struct outcome *outcome)
{
    *command = (struct command){.mode = mode, .words = words, .first_argument = 1};
    if (script)
        wrap_script(command, script);
    else
        command->name = words[0];
    inherit_environment(command);
    measure(command);
    command->program = program_find(command->words[0], outcome);
    if (!script && mode != COMMAND_WORKER)
        command->script_file = program_find_script(words);
    return command->program &&
           (!command->script_file || program_check(command->script_file, false, outcome));
}

void command_free(struct command *command)
{
    free(command->script);
    free(command->program);
    free(command->envp);
}

bool command_is_placeholder(const char *word)
{
    return strcmp(word, BRACES) == 0 || text_ends_with(word, "@" BRACES) ||
           (word[0] == '-' && text_ends_with(word, "=" BRACES));
}

bool command_fits(const struct command *command, size_t length, size_t *used)
{
    *used += command->placeholder_count * (length + size_of_word(""));
    return *used <= command->room;
}

/* The word, with its closing braces replaced if there is a path. The caller frees it. */
static char *substitute(const char *word, const char *path)
{
    char *result = memory_alloc(strlen(word) + (path ? strlen(path) : 0) + 1);
    char *end = stpcpy(result, word);
    if (path)
        stpcpy(end - strlen(BRACES), path);
    return result;
}

void command_fill(struct command *command, const struct delivery *deliveries, size_t count,
                  const char *batch_path)
{
    size_t most = count_words(command->words) + command->placeholder_count * count;
    char **next = command->argv = memory_zeroed(most + 1, sizeof(char *));
    for (size_t i = 0; command->words[i]; i++) {
        if (!takes_path(command, i))
            *next++ = substitute(command->words[i], NULL);
        for (size_t j = 0; j < count && takes_path(command, i); j++)
            *next++ = substitute(command->words[i], deliveries[j].path);
    }
    command->shell_argv = memory_zeroed(most + 2, sizeof(char *));
    memcpy(command->shell_argv + 1, command->argv, most * sizeof(char *));
    command->shell_argv[0] = "/bin/sh";
    command->shell_argv[1] = command->program;

    char **ours = command->envp + command->inherited_count;
    if (command->mode == COMMAND_PER_PAYLOAD) {
        delivery_environment(deliveries, ours);
    } else if (command->mode == COMMAND_PER_BATCH) {
        *ours++ = memory_format("HM_BATCH_SIZE=%zu", count);
        *ours++ = memory_format("HM_BATCH_PATH=%s", batch_path);
        *ours = memory_format("HM_ATTEMPT=%" PRId64, deliveries->attempt);
    } else {
        *ours = memory_format("HM_REPLY_FD=%d", WORKER_REPLY_FD);
    }
}

static void free_words(char **words)
{
    for (; *words; words++) {
        free(*words);
        *words = NULL;
    }
}

void command_unfill(struct command *command)
{
    free_words(command->argv);
    free(command->argv);
    free(command->shell_argv);
    free_words(command->envp + command->inherited_count);
}
