/*
 * Opens the files and directories that we keep for ourselves, creating them if missing.
 *
 * What we create takes the owner, group and permissions of a model, by default the directory that
 * holds it, whatever the umask. So one run as root, or as another member of a group, locks nobody
 * out afterwards. What exists already is never changed, since someone else may have put it there.
 */
#ifndef HM_FS_CREATE_H
#define HM_FS_CREATE_H

#include "fs/dir.h"

bool create_directory(struct dir *dir, const struct dir *parent, const char *name,
                      struct outcome *outcome);
bool create_directory_like(struct dir *dir, const struct dir *parent, const char *name,
                           const struct stat *model, struct outcome *outcome);

/*
 * Creates each name of "/a/b" below *dir, durably, and leaves *dir open on the last. These also
 * obey the umask, since they lack the protection of the directories above the model.
 */
bool create_path(struct dir *dir, const char *names, const struct stat *model,
                 struct outcome *outcome);

/* Opens for reading and writing, or returns -1. Refuses anything but a regular file. */
int create_file(const struct dir *parent, const char *name, struct outcome *outcome);

struct contents {
    const char *bytes;
    size_t length;
    struct stat model; /* all zeroes for the directory */
    bool sync;
};

struct contents create_contents(const char *text);

/* Makes a new file in place of any old one. A failure leaves neither; a kill can leave a part. */
bool create_file_with(const struct dir *parent, const char *name, struct contents contents,
                      struct outcome *outcome);

/* Returns TMPDIR, or its default. */
char *create_tmpdir(void);

#define TEMPORARY_PREFIX "hm-consume."

/* Returns a name for a temporary file that no other run has used. Any thread may call this. */
struct short_text create_new_name(void);

/*
 * Makes a file under a new name, or returns -1 with errno set. A directory whose fd is AT_FDCWD is
 * reached by its path. There, or without a model, the file is ours alone. The caller frees *path,
 * also on failure.
 */
int create_temporary(const struct dir *parent, const struct stat *model, char **path);

/*
 * Returns true if the error only says that this user or filesystem cannot set an owner, mode or
 * time.
 */
bool create_is_refusal(int error);

#endif
