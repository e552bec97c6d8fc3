/* What a handler is told about its payload: as environment variables, or as JSON requests. */
#ifndef HM_HANDLER_DELIVERY_H
#define HM_HANDLER_DELIVERY_H

#include "payload/payload.h"

#define DELIVERY_VARIABLES 13

struct delivery {
    const struct payload *payload;
    char *path;   /* that the handler is given */
    bool is_copy; /* or else it is the path of the payload itself */
    int input;    /* an open file with the payload's bytes, or -1 if `path` is to be opened */
    int64_t attempt;
    bool redelivered;
};

/* Returns the path of this name in the same directory as `path`. The caller frees it. */
char *delivery_beside(const char *path, const char *name);

/* Fills in NAME=value strings, which the caller frees. */
void delivery_environment(const struct delivery *delivery, char *settings[DELIVERY_VARIABLES]);

/* Returns true if this NAME=value sets one of those variables. */
bool delivery_owns_setting(const char *setting);

/* Returns one line of JSON with its newline, which the caller frees. */
char *delivery_request(const struct delivery *delivery);

/*
 * Writes the file behind HM_BATCH_PATH, with one request for each payload. Returns the path of that
 * new file in `directory`, or NULL. The file is no more readable than the payloads are.
 */
char *delivery_write_list(const struct dir *directory, const struct delivery *deliveries,
                          size_t count, struct outcome *outcome);

/* Removes that file unless *path is NULL, frees the path and sets it to NULL. */
void delivery_remove_list(char **path);

#endif
