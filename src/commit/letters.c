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

/* No bytes remove the file. A name that has no room for the suffix goes without that file. */
static bool store(const struct dir *reasons, const struct staging *staging, const char *name,
                  const char *suffix, struct contents contents, struct outcome *outcome)
{
    char *file = memory_format("%s%s", name, suffix);
    bool ok = strlen(file) >= NAME_SIZE ||
              (contents.length > 0 ? staging_write(staging, reasons, file, contents, outcome)
                                   : tree_remove(reasons, file, outcome));
    free(file);
    return ok;
}

bool letters_write(const struct dir *dest, const struct staging *staging, const char *name,
                   const struct dead_letter *letter, bool is_repeat, struct outcome *outcome)
{
    struct origins old = {0};
    struct dir reasons = DIR_CLOSED;
    bool ok = !is_repeat || letters_read_origins(dest, name, letter->origin, &old, outcome);
    char *why = text_escaped(letter->cause.reason);
    char *path = text_escaped(letter->origin->dir.path);
    char *reason = memory_format("%s\n", why);
    char *from = memory_format("%s%s%s\n", old.elsewhere ? old.elsewhere : "",
                               old.nowhere ? old.nowhere : "", path);
    ok = ok && create_directory(&reasons, dest, REASONS_DIRECTORY, outcome) &&
         store(&reasons, staging, name, "", create_contents(reason), outcome) &&
         store(&reasons, staging, name, STDERR_SUFFIX, letter->stderr_text, outcome) &&
         store(&reasons, staging, name, FROM_SUFFIX, create_contents(from), outcome) &&
         dir_sync(&reasons, outcome);
    dir_close(&reasons);
    letters_free_origins(&old);
    free(why);
    free(path);
    free(reason);
    free(from);
    return ok;
}

/* A DEST without that directory is no failure, and leaves *reasons closed. */
static bool open_reasons(struct dir *reasons, const struct dir *dest, struct outcome *outcome)
{
    return dir_open(reasons, dest, REASONS_DIRECTORY, outcome) || outcome->error == ENOENT ||
           outcome->error == ENOTDIR;
}

bool letters_rename(const struct dir *dest, const char *name, const char *new_name,
                    struct outcome *outcome)
{
    struct dir reasons;
    bool ok = open_reasons(&reasons, dest, outcome);
    for (size_t i = 0; ok && reasons.fd >= 0 && i < COUNT_OF(suffixes); i++) {
        char *from = memory_format("%s%s", name, suffixes[i]);
        char *to = memory_format("%s%s", new_name, suffixes[i]);
        ok = renameat(reasons.fd, from, reasons.fd, to) == 0 || errno == ENOENT ||
             errno == ENAMETOOLONG || dir_fail(&reasons, from, "rename", outcome);
        free(from);
        free(to);
    }
    dir_close(&reasons);
    return ok;
}

bool letters_release(const struct dir *dest, const struct staging *staging, const char *name,
                     const char *remaining, struct outcome *outcome)
{
    struct dir reasons;
    bool ok = open_reasons(&reasons, dest, outcome);
    if (ok && *remaining)
        ok = store(&reasons, staging, name, FROM_SUFFIX, create_contents(remaining), outcome);
    for (size_t i = 0; ok && !*remaining && reasons.fd >= 0 && i < COUNT_OF(suffixes); i++)
        ok = store(&reasons, staging, name, suffixes[i], create_contents(""), outcome);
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

/* Returns true if that DIR has this DEST as its dead-letter directory, or if we may not look. */
static bool uses_dest(const char *directory, const struct dir *dest)
{
    char path[PATH_MAX];
    struct spool other = SPOOL_CLOSED;
    struct outcome outcome;
    struct stat ours;
    struct stat theirs;
    bool is_known = dir_open_path(&other.dir, directory, &outcome) &&
                    spool_read_path(&other, DEAD_LETTERS_FILE, path, &outcome);
    spool_close(&other);
    if (!is_known)
        return outcome.error != ENOENT && outcome.error != ENOTDIR;
    return stat(path, &theirs) == 0 && fstat(dest->fd, &ours) == 0 &&
           dir_same_inode(&ours, &theirs);
}

static void sort_origin(struct origins *origins, const char *line, const struct dir *dest,
                        const struct spool *spool)
{
    struct stat status;
    char *ours = text_escaped(spool->dir.path);
    char *path = access(line, F_OK) == 0 ? memory_string(line) : text_unescaped(line);
    if (strcmp(line, ours) == 0 ||
        (*path == '/' && stat(path, &status) == 0 && dir_same_inode(&status, &spool->status)))
        origins->has_ours = true;
    else
        append_line(*path == '/' && uses_dest(path, dest) ? &origins->elsewhere : &origins->nowhere,
                    line);
    free(path);
    free(ours);
}

/* Returns the text, which the caller frees, or NULL. A missing file is empty. */
static char *read_origins(const struct dir *dest, const char *path, struct outcome *outcome)
{
    struct stat status;
    int fd = dir_open_file(dest, path, &status, outcome);
    if (fd < 0)
        return outcome->error == ENOENT || outcome->error == ENOTDIR ||
                       outcome->error == ENAMETOOLONG
                   ? memory_string("")
                   : NULL;
    errno = EFBIG;
    char *text =
        status.st_size <= LARGEST_ORIGINS ? memory_zeroed((size_t)status.st_size + 1, 1) : NULL;
    if (!text || fd_read_at(fd, text, (size_t)status.st_size, 0) < 0) {
        dir_fail(dest, path, "read", outcome);
        free(text);
        text = NULL;
    }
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
    char *rest = text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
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
    char *text = stderr_tail_escape(bytes, dir_read_file(dest, path, bytes, STDERR_TAIL_SIZE + 1));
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
