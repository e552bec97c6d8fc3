/* --status. Both functions print to stdout, which the caller flushes. */
#ifndef HM_REPORT_STATUS_H
#define HM_REPORT_STATUS_H

#include <stddef.h>

#include "util/outcome.h"

/* Everything about one DIR. */
bool status_print_one(const char *path, bool as_json, struct outcome *outcome);

/* A table, or a line of JSON each. Returns whether every DIR could be read. */
bool status_print_many(char *const *paths, size_t count, bool as_json);

#endif
