#include "config.h"

#include "cli/guards.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "commit/dest.h"
#include "fs/resolve.h"
#include "handler/command.h"
#include "payload/name.h"
#include "spool/state.h"
#include "util/memory.h"
#include "util/text.h"

#define usage(outcome, ...) outcome_fail(outcome, OUTCOME_USAGE, __VA_ARGS__)

static bool is_option(const char *word, const char *option)
{
    return text_starts_with(word, option) && strchr("=", word[strlen(option)]);
}

static bool check_not_misplaced(const char *command, const char *word, struct outcome *outcome)
{
    static const char *const protective_options[] = {"--archive", "--keep", "--dry-run",
                                                     "--dead-letter"};
    for (size_t i = 0; i < COUNT_OF(protective_options); i++) {
        if (is_option(word, protective_options[i]))
            return usage(
                outcome,
                "%s stands after %s, which would get it while entries are deleted. If it is "
                "for hm-consume, move it before %s. If it is for the handler, put -- before %s",
                protective_options[i], command, command, command);
    }
    return true;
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
    return takes_all || (!strstr(script, "$1") && !strstr(script, "${1")) ||
           usage(
               outcome,
               "--batch: SCRIPT uses $1, which is only the first payload; they are all in \"$@\"");
}

/* As in out/{} and {.}, which other programs replace, but not as in jq's .a//{} or sed's s/{}/x/.
 */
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
    return !settings->batch ||
           ((!settings->script || check_batch_script(settings->script, outcome)) &&
            (!settings->command || check_batch_command(settings->command, outcome)));
}

static bool check_arguments(struct settings *settings, struct outcome *outcome)
{
    bool has_path = false;
    for (size_t i = 1; settings->command && settings->command[i]; i++) {
        const char *word = settings->command[i];
        if (!settings->follows_double_dash &&
            !check_not_misplaced(settings->command[0], word, outcome))
            return false;
        if (!settings->follows_double_dash &&
            (names_file_with_braces(word) || text_starts_with(word, "{}.")))
            return refuse_braces(word, "put -- before COMMAND", outcome);
        settings->copies_by_name |=
            has_path && text_ends_with(word, "/") && !settings->follows_double_dash;
        has_path |= command_is_placeholder(word);
        if (settings->worker && command_is_placeholder(word))
            return usage(outcome, "{} has no meaning with --worker: a worker reads each "
                                  "payloadPath from its standard input");
    }
    return true;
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
    const char *script = settings->script;
    if (script && !script[strspn(script, " \t\r\n")])
        return usage(outcome, "-c: SCRIPT is empty, which would discard every payload unread");
    if (script && names_file_with_braces(script))
        return refuse_braces("SCRIPT", "write {\"\"}", outcome);
    if ((selection_has_times(&settings->selection) || settings->selection.only) &&
        !settings->keep && !settings->dry_run)
        return usage(
            outcome, "%s needs --keep or --dry-run, since it would take entries out of order",
            settings->selection.only ? "an entry in the place of DIR" : "choosing by time");
    return check_arguments(settings, outcome) && check_batch(settings, outcome) &&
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

/* Returns true if `path` is, or lies inside, an entry or a hidden directory of `dir`. */
static bool is_reserved_in(const char *path, const char *dir)
{
    if (!text_starts_with(path, dir) || path[strlen(dir)] != '/')
        return false;
    char name[NAME_SIZE];
    text_copy(name, sizeof name, path + strlen(dir) + 1);
    name[strcspn(name, "/")] = '\0';
    return name_is_entry(name) || strcmp(name, HIDDEN_DIRECTORY) == 0 ||
           strcmp(name, PRODUCER_DIRECTORY) == 0;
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
