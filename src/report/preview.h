/* --dry-run: the names that a run would take, in order. */
#ifndef HM_REPORT_PREVIEW_H
#define HM_REPORT_PREVIEW_H

#include "payload/selection.h"
#include "spool/spool.h"

/* Prints at most `count` names to stdout, which the caller flushes. */
bool preview_print(const struct spool *spool, const struct selection *selection, int64_t count,
                   struct outcome *outcome);

#endif
