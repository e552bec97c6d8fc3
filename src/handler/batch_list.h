/* The file behind HM_BATCH_PATH: a line of JSON for each payload of a batch. */
#ifndef HM_HANDLER_BATCH_LIST_H
#define HM_HANDLER_BATCH_LIST_H

#include "handler/delivery.h"

/* Returns the path of a new file in `directory`, as private as the payloads are, or NULL. */
char *batch_list_write(const struct dir *directory, const struct delivery *deliveries, size_t count,
                       struct outcome *outcome);

/* Removes the file unless *path is NULL, frees the path and sets it to NULL. */
void batch_list_remove(char **path);

#endif
