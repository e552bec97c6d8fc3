/* --status: a survey of DIR, for a person or as JSON. */
#ifndef HM_REPORT_STATUS_H
#define HM_REPORT_STATUS_H

#include "spool/spool.h"

/* Prints to stdout, which the caller flushes. */
bool status_print(const struct spool *spool, bool as_json, struct outcome *outcome);

#endif
