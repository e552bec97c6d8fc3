#include "config.h"

#include "handler/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fs/volume.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/text.h"

#define FIRST_LINE_SIZE 256

/* The well-known interpreters. A filter takes its program from a file only after -f. */
#define SHELLS " ash bash csh dash fish ksh mksh sh tcsh zsh "
#define FILTERS " awk gawk jq mawk sed "
#define INTERPRETERS                                                                               \
    " Rscript bun groovy java julia lua luajit mono node nodejs perl php pwsh pypy python ruby "   \
    "tclsh "

static bool has_writer(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool has = volume_writers(fd, volume_of(fd)) == WRITERS_SOME;
    fd_close(&fd);
    return has;
}

/* Returns 0, or the errno that execve would give. */
static int check_runnable(const char *path, int mode)
{
    struct stat status;
    if (stat(path, &status) != 0 || faccessat(AT_FDCWD, path, mode, AT_EACCESS) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return EISDIR;
    return status.st_size == 0 && !has_writer(path) ? ENOEXEC : 0;
}

bool program_is_shell_script(const char *path)
{
    char start[FIRST_LINE_SIZE];
    size_t got = fd_read_path(path, start, sizeof start);
    if (got == 0)
        return false;
    size_t length = strlen(start);
    bool is_binary = length < got && !strchr(start, '\n');
    bool is_blank = length < sizeof start - 1 && strspn(start, " \t\r\n") == length;
    return !is_binary && !is_blank;
}

/* Sets the outcome for a file that cannot be run because of `error`, and returns false. */
static bool refuse(const char *path, int error, struct outcome *outcome)
{
    bool missing = error == ENOENT || error == ENOTDIR;
    outcome_fail(outcome, missing ? OUTCOME_NOT_FOUND : OUTCOME_CANNOT_RUN, "cannot run %s: %s",
                 path, strerror(error));
    outcome->error = error;
    if (error == ENOEXEC)
        outcome_append(outcome, "; it is empty, or was built for another kind of machine");
    if (error == EACCES)
        outcome_append(outcome, "; does it need chmod +x?");
    return false;
}

bool program_check(const char *path, bool is_program, struct outcome *outcome)
{
    int error = check_runnable(path, is_program ? X_OK : F_OK);
    return error == 0 || refuse(path, error, outcome);
}

/* A version may follow the name, as in python3.12. */
static bool is_one_of(const char *command, const char *names)
{
    const char *slash = strrchr(command, '/');
    const char *name = slash ? slash + 1 : command;
    char *word = memory_format(" %.*s ", (int)strcspn(name, "0123456789"), name);
    bool is_listed = strstr(names, word) &&
                     !name[strlen(word) - 2 + strspn(name + strlen(word) - 2, "0123456789.")];
    free(word);
    return is_listed;
}

static bool is_file(const char *word)
{
    struct stat status;
    return stat(word, &status) == 0 && S_ISREG(status.st_mode);
}

/* Returns true for a word like -c or -ne, which ends in one of those letters. */
static bool is_option(const char *word, const char *letters)
{
    return word[0] == '-' && word[1] && word[1] != '-' && strchr(letters, word[strlen(word) - 1]);
}

/* Returns the words from the command that env would run, or an empty list. */
static char *const *skip_env(char *const *words)
{
    while (*++words && !is_one_of(*words, SHELLS FILTERS INTERPRETERS) &&
           (**words == '-' || strchr(*words, '=') || is_option(words[-1], "uC")))
        continue;
    return words;
}

const char *program_find_script(char *const *words)
{
    bool is_under_env = is_one_of(*words, " env ");
    if (is_under_env && !*(words = skip_env(words)))
        return NULL;
    bool is_filter = is_one_of(*words, FILTERS);
    bool is_shell = is_one_of(*words, SHELLS);
    if (!is_filter && !is_shell && !is_one_of(*words, INTERPRETERS))
        return is_under_env && strchr(*words, '/') && is_file(*words) ? *words : NULL;
    while (*++words) {
        /* The program's text follows, so any file after it is the handler's to write. */
        if (!is_filter &&
            (is_option(*words, is_shell ? "c" : "ceEm") || strcmp(*words, "--eval") == 0))
            return NULL;
        if (is_file(*words) &&
            (!is_filter || is_option(words[-1], "f") || strcmp(words[-1], "--from-file") == 0))
            return *words;
    }
    return NULL;
}

static char *search(const char *name, const char *directories, struct outcome *outcome)
{
    outcome_fail(outcome, OUTCOME_NOT_FOUND, "%s: command not found in PATH (%.1000s)", name,
                 directories);
    char *word = text_quote(name);
    if (check_runnable(name, X_OK) == 0)
        outcome_append(outcome, "; for the one in this directory, write ./%s", word);
    free(word);

    for (const char *directory = directories; *name; directory++) {
        int length = (int)strcspn(directory, ":");
        char *path = memory_format("%.*s/%s", length ? length : 1, length ? directory : ".", name);
        int error = check_runnable(path, X_OK);
        if (error == 0) {
            outcome_clear(outcome);
            return path;
        }
        /* A directory that we may not search holds no command of ours. */
        if ((error == EACCES && access(path, F_OK) == 0) || error == ENOEXEC)
            refuse(path, error, outcome);
        free(path);
        directory += length;
        if (!*directory)
            break;
    }
    return NULL;
}

static char *find(const char *name, struct outcome *outcome)
{
    if (!strchr(name, '/')) {
        const char *directories = getenv("PATH");
        return search(name, directories ? directories : "/bin:/usr/bin", outcome);
    }
    return program_check(name, true, outcome) ? memory_string(name) : NULL;
}

char *program_find(const char *name, struct outcome *outcome)
{
    char *path = find(name, outcome);
    if (!path && outcome->kind == OUTCOME_NOT_FOUND && strpbrk(name, " |;<>")) {
        char *word = text_quote(name);
        outcome_fail(outcome, OUTCOME_NOT_FOUND,
                     "%s: command not found; to run it as a line of shell, write: -c %s", name,
                     word);
        free(word);
    }
    return path;
}

/* The line is empty if the file cannot be read, which is fine for improving a message. */
static void read_first_line(const char *path, char line[FIRST_LINE_SIZE])
{
    (void)fd_read_path(path, line, FIRST_LINE_SIZE);
    line[strcspn(line, "\n")] = '\0';
}

bool program_explain_damage(const char *path, struct outcome *outcome)
{
    char line[FIRST_LINE_SIZE];
    read_first_line(path, line);
    if (text_starts_with(line, BYTE_ORDER_MARK "#!"))
        outcome_append(outcome, ": a byte order mark hides its #! line; save it without one");
    else if (text_starts_with(line, "#!") && text_ends_with(line, "\r"))
        outcome_append(outcome, ": its #! line ends in CRLF (Windows line endings); "
                                "convert the file with dos2unix");
    else
        return false;
    return true;
}

void program_explain_exec(const char *path, int error, struct outcome *outcome)
{
    if (error == ENOMEM || error == EAGAIN || error == EIO || error == EMFILE || error == ENFILE) {
        errno = error;
        outcome_errno(outcome, "cannot run %s", path);
        return;
    }
    if (check_runnable(path, X_OK) != 0 || (error != ENOENT && error != EACCES)) {
        refuse(path, error, outcome);
        return;
    }

    /* The file is there and may be run, so the error is about what it needs in order to run. */
    outcome_fail(outcome, OUTCOME_CANNOT_RUN, "cannot run %s", path);
    if (program_explain_damage(path, outcome))
        return;
    char line[FIRST_LINE_SIZE];
    read_first_line(path, line);
    const char *trouble = error == ENOENT ? "is not installed" : "may not be run";
    if (text_starts_with(line, "#!"))
        outcome_append(outcome, ": the interpreter on its first line (%s) %s", line, trouble);
    else
        outcome_append(outcome, ": the loader that it was built for %s", trouble);
}
