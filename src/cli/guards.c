#include "config.h"

#include "cli/guards.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commit/dest.h"
#include "fs/resolve.h"
#include "handler/command.h"
#include "payload/name.h"
#include "spool/state.h"
#include "spool/workdir.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

#define usage(outcome, ...) outcome_fail(outcome, OUTCOME_USAGE, __VA_ARGS__)

static bool is_option(const char *word, const char *option)
{
    return text_starts_with(word, option) && strchr("=", word[strlen(option)]);
}

/* Returns the option of ours that this ARG spells, if a slip with it would lose data, or NULL. */
static const char *find_protective_option(const char *word)
{
    static const char *const options[] = {"--archive", "--dead-letter", "--dry-run",
                                          "--keep",    "--no-trash",    "--once"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (is_option(word, options[i]))
            return options[i];
    }
    return NULL;
}

/*
 * An option before the last {} is the handler's, as in `rsync --archive {} out/`. But a handler
 * with --dry-run would save nothing, and its entries would go all the same.
 */
static bool check_not_misplaced(const char *command, const char *word, bool precedes_path,
                                struct outcome *outcome)
{
    const char *option = find_protective_option(word);
    if (!option)
        return true;
    if (precedes_path && strcmp(option, "--dry-run") != 0)
        return true;
    return usage(outcome,
                 "%s stands after %s, so %s would get it and hm-consume would not. If it is for "
                 "hm-consume, move it before %s. If it is for the handler, put -- before %s",
                 option, command, command, command, command);
}

static bool has_shell_word(const char *script, const char *word)
{
    static const char separators[] = " \t\n;&|(){}";
    for (const char *at = script; (at = strstr(at, word)); at++) {
        if ((at == script || strchr(separators, at[-1])) && strchr(separators, at[strlen(word)]))
            return true;
    }
    return false;
}

static bool check_batch_script(const char *script, struct outcome *outcome)
{
    bool takes_all = strstr(script, "$@") || strstr(script, "${@") ||
                     strstr(script, "HM_BATCH_PATH") || has_shell_word(script, "shift");
    bool takes_first = strstr(script, "$1") || strstr(script, "${1");
    if (takes_all || !takes_first)
        return true;
    return usage(
        outcome,
        "--batch: SCRIPT uses $1, which is only the first payload; they are all in \"$@\"");
}

/* Finds out/{} and {.}, which other programs replace, but not jq's .a//{} or sed's s/{}/x/. */
static bool names_file_with_braces(const char *text)
{
    for (const char *at = text; (at = strstr(at, "/{}")); at++) {
        if ((at == text || at[-1] != '/') && at[strlen("/{}")] != '/')
            return true;
    }
    return strstr(text, "{.}") || strstr(text, "{/}") || strstr(text, "{/.}");
}

static bool refuse_braces(const char *where, const char *way_out, struct outcome *outcome)
{
    return usage(outcome,
                 "the braces in %s are not replaced, so each payload would overwrite the last. "
                 "Use \"$HM_PAYLOAD_NAME\" under -c. If they are meant as they stand, %s",
                 where, way_out);
}

static bool check_batch_command(char *const *words, struct outcome *outcome)
{
    bool has_paths = false;
    for (size_t i = 1; words[i]; i++) {
        if (strcmp(words[i], "{}") == 0)
            has_paths = true;
        else if (command_is_placeholder(words[i]))
            return usage(outcome,
                         "--batch: %s has room for one path only; give {} as an ARG of its own",
                         words[i]);
    }
    return has_paths ||
           usage(outcome, "--batch: give %s the ARG {}, which becomes the payloads' paths",
                 words[0]);
}

static bool check_batch(const struct settings *settings, struct outcome *outcome)
{
    if (!settings->batch)
        return true;
    if (settings->script)
        return check_batch_script(settings->script, outcome);
    return !settings->command || check_batch_command(settings->command, outcome);
}

static bool check_script(const char *script, struct outcome *outcome)
{
    if (!script[strspn(script, " \t\r\n")])
        return usage(outcome, "-c: SCRIPT is empty, which would discard every payload unread");
    if (names_file_with_braces(script))
        return refuse_braces("SCRIPT", "write {\"\"}", outcome);
    if (strstr(script, "@{}"))
        return usage(outcome,
                     "the braces in SCRIPT are not replaced, so @{} would not name the "
                     "payload. Write @\"$1\". If they are meant as they stand, write {\"\"}");
    return true;
}

/* Returns the index of the last ARG that becomes the payload's path, or 0 if there is none. */
static size_t find_last_placeholder(char *const *words)
{
    size_t last = 0;
    for (size_t i = 1; words[i]; i++) {
        if (command_is_placeholder(words[i]))
            last = i;
    }
    return last;
}

static bool check_arguments(struct settings *settings, struct outcome *outcome)
{
    char *const *words = settings->command;
    size_t last_path = find_last_placeholder(words);
    bool has_path = false;
    if (settings->worker && last_path > 0)
        return usage(outcome, "{} has no meaning with --worker: a worker reads each "
                              "payloadPath from its standard input");
    if (settings->follows_double_dash)
        return true;
    for (size_t i = 1; words[i]; i++) {
        if (!check_not_misplaced(words[0], words[i], i < last_path, outcome))
            return false;
        if (names_file_with_braces(words[i]) || text_starts_with(words[i], "{}."))
            return refuse_braces(words[i], "put -- before COMMAND", outcome);
        settings->copies_by_name |= has_path && text_ends_with(words[i], "/");
        has_path |= command_is_placeholder(words[i]);
    }
    return true;
}

/* An optional value needs its =, so `--check 30m` would report on a directory called 30m. */
static bool check_no_loose_duration(const struct settings *settings, struct outcome *outcome)
{
    for (size_t i = 0; i < settings->dir_count; i++) {
        const char *word = settings->dirs[i];
        nanos duration;
        if (units_parse_duration(word, &duration) && access(word, F_OK) != 0)
            return usage(outcome, "there is no directory %s. For a duration, write --check=%s",
                         word, word);
    }
    return true;
}

static bool check_order_kept(const struct settings *settings, struct outcome *outcome)
{
    const struct selection *selection = &settings->selection;
    bool takes_out_of_order = selection_has_times(selection) || selection->only;
    if (!takes_out_of_order || settings->keep || settings->dry_run)
        return true;
    return usage(outcome, "%s needs --keep or --dry-run, since it would take entries out of order",
                 selection->only ? "an entry in the place of DIR" : "choosing by time");
}

/* A shell expands these, but systemd does not in a file of variables, nor a shell after an =. */
static bool check_expanded(const char *option, const char *dest, struct outcome *outcome)
{
    static const char *const homes[] = {"~", "$HOME", "${HOME}", "%h"};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        if (!text_starts_with(dest, homes[i]))
            continue;
        const char *home = getenv("HOME");
        const char *rest = dest + strlen(homes[i]);
        usage(outcome, "%s: nothing has expanded the %s in \"%s\"; write the path in full", option,
              homes[i], dest);
        if (home && *home == '/' && (*rest == '/' || !*rest))
            outcome_append(outcome, ", as %s%s", home, rest);
        return false;
    }
    return true;
}

static bool check_dest_word(const char *option, const char *dest, struct outcome *outcome)
{
    if (!dest)
        return true;
    if (!*dest)
        return usage(outcome, "%s: DEST is empty", option);
    if (!check_expanded(option, dest, outcome))
        return false;
    return *dest != '-' ||
           usage(outcome, "%s: DEST is missing before %s; for a directory of that name write ./%s",
                 option, dest, dest);
}

bool guards_check_words(struct settings *settings, struct outcome *outcome)
{
    if (settings->check)
        return check_no_loose_duration(settings, outcome);
    if (settings->script && !check_script(settings->script, outcome))
        return false;
    if (!check_order_kept(settings, outcome))
        return false;
    if (settings->command && !check_arguments(settings, outcome))
        return false;
    return check_batch(settings, outcome) &&
           check_dest_word("--archive", settings->archive, outcome) &&
           check_dest_word("--dead-letter", settings->dead_letter, outcome);
}

static bool is_same_directory(const char *first, const char *second)
{
    struct stat one;
    struct stat other;
    return strcmp(first, second) == 0 ||
           (stat(first, &one) == 0 && stat(second, &other) == 0 && dir_same_inode(&one, &other));
}

/* Returns true if `path` is, or lies inside, an entry of `dir` or a directory with its own use. */
static bool is_reserved_in(const char *path, const char *dir)
{
    if (!text_starts_with(path, dir) || path[strlen(dir)] != '/')
        return false;
    char name[NAME_SIZE];
    text_copy(name, sizeof name, path + strlen(dir) + 1);
    name[strcspn(name, "/")] = '\0';
    return name_is_entry(name) || strcmp(name, HIDDEN_DIRECTORY) == 0 ||
           strcmp(name, PRODUCER_DIRECTORY) == 0 || strcmp(name, LEFTOVERS_DIRECTORY) == 0;
}

static bool check_apart(const char *option, const char *dest, const char *other_name,
                        const char *other, struct outcome *outcome)
{
    if (!dest || !other)
        return true;
    if (is_same_directory(dest, other))
        return usage(outcome, "%s: %s is %s; choose another directory", option, dest, other_name);
    return !is_reserved_in(dest, other) ||
           usage(outcome, "%s: %s is an entry or a private part of %s; choose another directory",
                 option, dest, other_name);
}

static bool check_not_emptying_archive(const struct settings *settings, const struct spool *spool,
                                       struct outcome *outcome)
{
    bool was_archive;
    if (settings->delete || settings->archive || settings->keep || settings->dry_run ||
        settings->requeue || settings->redo.has_time)
        return true;
    return dest_was_archive(&spool->dir, &was_archive, outcome) &&
           (!was_archive || usage(outcome,
                                  "%s is an archive, and this would empty it. Add --keep to leave "
                                  "it as it is, or --delete to go ahead",
                                  spool->dir.path));
}

bool guards_check_places(struct settings *settings, const struct spool *spool,
                         struct outcome *outcome)
{
    char stored[PATH_MAX];
    const char *given = settings->dead_letter;
    if (!given && settings->requeue) {
        if (!spool_read_path(spool, DEAD_LETTERS_FILE, stored, outcome))
            return false;
        given = *stored ? stored : NULL;
    }
    if ((settings->archive && !resolve_path(settings->archive, &settings->archive_path, outcome)) ||
        (given && !resolve_path(given, &settings->dead_letter_path, outcome)))
        return false;
    const char *archive = settings->archive_path;
    const char *dead_letter = settings->dead_letter_path;
    return check_apart("--archive", archive, "DIR", spool->dir.path, outcome) &&
           check_apart("--dead-letter", dead_letter, "DIR", spool->dir.path, outcome) &&
           check_apart("--dead-letter", dead_letter, "the archive", archive, outcome) &&
           check_apart("--archive", archive, "the dead-letter directory", dead_letter, outcome) &&
           check_not_emptying_archive(settings, spool, outcome);
}
