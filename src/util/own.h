/*
 * Opens the files and directories that we keep for ourselves, creating them if missing.
 *
 * They take the owner, group and permissions of the directory that they serve, whatever the umask.
 * So one run as root, or as another member of a group, locks nobody out afterwards.
 */
#ifndef HM_UTIL_OWN_H
#define HM_UTIL_OWN_H

#include "util/place.h"

/* Our directory inside DIR and inside each DEST. */
#define OWN_DIRECTORY ".hm-consume"

bool own_directory(struct place *place, const struct place *parent, const char *name,
                   struct outcome *outcome);

/* Opens for reading and writing, or returns -1. Refuses anything but a regular file. */
int own_file(const struct place *parent, const char *name, struct outcome *outcome);

/* Creates an absolute path and its missing parents, durably, in the likeness of `model`. */
bool own_path(const char *path, const struct stat *model, struct outcome *outcome);

/* Did a chown or chmod fail only because this user or filesystem cannot make that change? */
bool own_refused(int error);

#endif
