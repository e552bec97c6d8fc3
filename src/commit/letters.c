#include "config.h"

#include "commit/letters.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/tree.h"
#include "handler/capture.h"
#include "payload/name.h"
#include "spool/state.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/text.h"

#define REASONS_DIRECTORY ".reasons"
#define STDERR_SUFFIX ".stderr"
#define FROM_SUFFIX ".from"

#define LARGEST_ORIGINS ((off_t)1024 * 1024)

static const char *const suffixes[] = {"", STDERR_SUFFIX, FROM_SUFFIX};

/* Writes a letter's file, or removes it if it would be empty. A name that is too long gets none. */
static bool store(const struct dir *reasons, const struct staging *staging, const char *name,
                  const char *suffix, struct contents contents, struct outcome *outcome)
{
    if (strlen(name) + strlen(suffix) >= NAME_SIZE)
        return true;
    char *file = memory_format("%s%s", name, suffix);
    bool ok = contents.length > 0 ? staging_write(staging, reasons, file, contents, outcome)
                                  : tree_remove(reasons, file, outcome);
    free(file);
    return ok;
}

/* Stores the earlier lines, and then `text`, escaped, as one more line. */
static bool store_lines(const struct dir *reasons, const struct staging *staging, const char *name,
                        const char *suffix, const char *earlier, const char *text,
                        struct outcome *outcome)
{
    char *escaped = text_escaped(text);
    char *lines = memory_format("%s%s\n", earlier, escaped);
    bool ok = store(reasons, staging, name, suffix, create_contents(lines), outcome);
    free(lines);
    free(escaped);
    return ok;
}

static bool store_all(const struct dir *reasons, const struct staging *staging, const char *name,
                      const struct dead_letter *letter, const char *other_origins,
                      struct outcome *outcome)
{
    const char *origin = letter->origin->dir.path;
    if (!store_lines(reasons, staging, name, "", "", letter->cause.reason, outcome))
        return false;
    if (!store(reasons, staging, name, STDERR_SUFFIX, letter->stderr_text, outcome))
        return false;
    if (!store_lines(reasons, staging, name, FROM_SUFFIX, other_origins, origin, outcome))
        return false;
    return dir_sync(reasons, outcome);
}

/* Returns the lines of NAME.from that are not about this stream, or NULL. The caller frees them. */
static char *read_other_origins(const struct dir *dest, const char *name, const struct spool *spool,
                                struct outcome *outcome)
{
    struct origins origins;
    char *lines = NULL;
    if (letters_read_origins(dest, name, spool, &origins, outcome))
        lines = memory_format("%s%s", origins.elsewhere, origins.nowhere);
    letters_free_origins(&origins);
    return lines;
}

bool letters_write(const struct dir *dest, const struct staging *staging, const char *name,
                   const struct dead_letter *letter, bool is_repeat, struct outcome *outcome)
{
    struct dir reasons;
    char *others =
        is_repeat ? read_other_origins(dest, name, letter->origin, outcome) : memory_string("");
    if (!others)
        return false;
    bool ok = create_directory(&reasons, dest, REASONS_DIRECTORY, outcome);
    if (ok)
        ok = store_all(&reasons, staging, name, letter, others, outcome);
    dir_close(&reasons);
    free(others);
    return ok;
}

static bool is_missing(const struct outcome *outcome)
{
    return outcome->error == ENOENT || outcome->error == ENOTDIR;
}

static bool rename_file(const struct dir *reasons, const char *name, const char *new_name,
                        const char *suffix, struct outcome *outcome)
{
    char *from = memory_format("%s%s", name, suffix);
    char *to = memory_format("%s%s", new_name, suffix);
    bool ok = renameat(reasons->fd, from, reasons->fd, to) == 0;
    bool has_no_such_file = !ok && (errno == ENOENT || errno == ENAMETOOLONG);
    if (!ok && !has_no_such_file)
        dir_fail(reasons, from, "rename", outcome);
    free(from);
    free(to);
    return ok || has_no_such_file;
}

bool letters_rename(const struct dir *dest, const char *name, const char *new_name,
                    struct outcome *outcome)
{
    struct dir reasons;
    if (!dir_open(&reasons, dest, REASONS_DIRECTORY, outcome))
        return is_missing(outcome);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(suffixes); i++)
        ok = rename_file(&reasons, name, new_name, suffixes[i], outcome);
    dir_close(&reasons);
    return ok;
}

static bool remove_all(const struct dir *reasons, const struct staging *staging, const char *name,
                       struct outcome *outcome)
{
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (!store(reasons, staging, name, suffixes[i], create_contents(""), outcome))
            return false;
    }
    return true;
}

bool letters_release(const struct dir *dest, const struct staging *staging, const char *name,
                     const char *remaining, struct outcome *outcome)
{
    struct dir reasons;
    bool ok;
    if (!dir_open(&reasons, dest, REASONS_DIRECTORY, outcome))
        return is_missing(outcome);
    if (*remaining)
        ok = store(&reasons, staging, name, FROM_SUFFIX, create_contents(remaining), outcome);
    else
        ok = remove_all(&reasons, staging, name, outcome);
    dir_close(&reasons);
    return ok;
}

/* A letter that was set aside keeps the files of its old name. The caller frees the result. */
static char *path_of(const char *name, const char *suffix)
{
    const char *dash = text_starts_with(name, ASIDE_PREFIX) ? strchr(name, '-') : NULL;
    return memory_format(REASONS_DIRECTORY "/%s%s", dash ? dash + 1 : name, suffix);
}

static void append_line(char **lines, const char *line)
{
    char *longer = memory_format("%s%s\n", *lines, line);
    free(*lines);
    *lines = longer;
}

/* Returns true if the stream in `directory` has its dead letters in DEST, or if we may not look. */
static bool uses_dest(const char *directory, const struct dir *dest)
{
    char path[PATH_MAX];
    struct spool other = SPOOL_CLOSED;
    struct outcome outcome;
    struct stat ours;
    struct stat theirs;
    bool is_known = dir_open_path(&other.dir, directory, &outcome);
    if (is_known)
        is_known = spool_read_path(&other, DEAD_LETTERS_FILE, path, &outcome);
    spool_close(&other);
    if (!is_known)
        return !is_missing(&outcome);
    if (stat(path, &theirs) != 0 || fstat(dest->fd, &ours) != 0)
        return false;
    return dir_same_inode(&ours, &theirs);
}

static bool leads_to(const char *path, const struct spool *spool)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return dir_same_inode(&status, &spool->status);
}

/* Files one line of NAME.from under the stream that it names. */
static void sort_origin(struct origins *origins, const char *line, const struct dir *dest,
                        const struct spool *spool)
{
    char *our_line = text_escaped(spool->dir.path);
    /* A person may have written the line without escaping it. */
    char *path = access(line, F_OK) == 0 ? memory_string(line) : text_unescaped(line);
    bool is_absolute = *path == '/';
    if (strcmp(line, our_line) == 0 || (is_absolute && leads_to(path, spool)))
        origins->has_ours = true;
    else if (is_absolute && uses_dest(path, dest))
        append_line(&origins->elsewhere, line);
    else
        append_line(&origins->nowhere, line);
    free(path);
    free(our_line);
}

/* Returns the text, which the caller frees, or NULL with errno set. */
static char *read_text(int fd, off_t size)
{
    if (size > LARGEST_ORIGINS) {
        errno = EFBIG;
        return NULL;
    }
    char *text = memory_zeroed((size_t)size + 1, 1);
    if (fd_read_at(fd, text, (size_t)size, 0) >= 0)
        return text;
    int error = errno;
    free(text);
    errno = error;
    return NULL;
}

/* Returns the text, which the caller frees, or NULL. A missing file is empty. */
static char *read_origins(const struct dir *dest, const char *path, struct outcome *outcome)
{
    struct stat status;
    int fd = dir_open_file(dest, path, &status, outcome);
    if (fd < 0) {
        bool has_no_file = is_missing(outcome) || outcome->error == ENAMETOOLONG;
        return has_no_file ? memory_string("") : NULL;
    }
    char *text = read_text(fd, status.st_size);
    if (!text)
        dir_fail(dest, path, "read", outcome);
    fd_close(&fd);
    return text;
}

bool letters_read_origins(const struct dir *dest, const char *name, const struct spool *spool,
                          struct origins *origins, struct outcome *outcome)
{
    *origins = (struct origins){.elsewhere = memory_string(""), .nowhere = memory_string("")};
    char *path = path_of(name, FROM_SUFFIX);
    char *text = read_origins(dest, path, outcome);
    free(path);
    if (!text)
        return false;
    char *rest = text;
    if (text_starts_with(rest, BYTE_ORDER_MARK))
        rest += strlen(BYTE_ORDER_MARK);
    for (char *line = strtok_r(rest, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
        sort_origin(origins, line, dest, spool);
    free(text);
    return true;
}

void letters_free_origins(struct origins *origins)
{
    free(origins->elsewhere);
    free(origins->nowhere);
}

bool letters_is_foreign(const struct origins *origins)
{
    return !origins->has_ours && *origins->elsewhere && !*origins->nowhere;
}

struct listing {
    const struct dir *dest;
    const struct spool *spool;
    struct queue *names;
};

static bool list_one(void *context, const char *name, struct outcome *outcome)
{
    const struct listing *listing = context;
    struct origins origins;
    (void)outcome;
    if (!name_is_entry(name) && !name_is_backup(name) && !text_starts_with(name, ASIDE_PREFIX))
        return true;
    /* A letter whose origins cannot be read may be ours. */
    (void)letters_read_origins(listing->dest, name, listing->spool, &origins, OUTCOME_IGNORED);
    if (!letters_is_foreign(&origins))
        queue_add(listing->names, name);
    letters_free_origins(&origins);
    return true;
}

bool letters_list(const struct dir *dest, const struct spool *spool, struct queue *names,
                  struct outcome *outcome)
{
    return dir_each(dest, list_one, &(struct listing){dest, spool, names}, outcome);
}

struct letter_summary letters_summarize(const struct dir *dest, const char *name)
{
    char bytes[REASON_SIZE];
    struct letter_summary summary = {.name = text_escaped(name)};
    char *path = path_of(name, "");
    (void)dir_read_file(dest, path, bytes, sizeof bytes);
    bytes[strcspn(bytes, "\r\n")] = '\0';
    summary.reason = text_escaped(bytes);
    free(path);

    path = path_of(name, STDERR_SUFFIX);
    size_t length = dir_read_file(dest, path, bytes, STDERR_TAIL_SIZE + 1);
    char *text = stderr_tail_escape(bytes, length);
    char *line = stderr_tail_last_line(text);
    summary.error = text_escaped(line);
    free(line);
    free(text);
    free(path);
    return summary;
}

void letters_free_summary(struct letter_summary *summary)
{
    free(summary->name);
    free(summary->reason);
    free(summary->error);
}
