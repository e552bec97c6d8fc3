/*
 * Opens the files and directories that we keep for ourselves, creating them if missing.
 *
 * They take the owner, group and permissions of the directory that they serve, whatever the umask.
 * So one run as root, or as another member of a group, locks nobody out afterwards.
 */
#ifndef HM_FS_CREATE_H
#define HM_FS_CREATE_H

#include "fs/dir.h"

/* Our directory inside DIR and inside each DEST. */
#define HIDDEN_DIRECTORY ".hm-consume"

bool create_directory(struct dir *dir, const struct dir *parent, const char *name,
                      struct outcome *outcome);

/* Opens for reading and writing, or returns -1. Refuses anything but a regular file. */
int create_file(const struct dir *parent, const char *name, struct outcome *outcome);

/* Creates an absolute path and its missing parents, durably, in the likeness of `model`. */
bool create_path(const char *path, const struct stat *model, struct outcome *outcome);

/* Did a chown or chmod fail only because this user or filesystem cannot make that change? */
bool create_is_refusal(int error);

#endif
