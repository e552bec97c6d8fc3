/* --status and --check. They print to stdout, which the caller flushes. */
#ifndef HM_REPORT_STATUS_H
#define HM_REPORT_STATUS_H

#include "report/survey.h"

struct criteria {
    bool is_check;
    nanos stuck_after;
};

/*
 * A directory of streams stands for those, and no path at all for Hypermass's own such directory.
 * Sets *status to the exit status. Only --status on one stream that cannot be read fails.
 */
bool status_report(char *const *paths, size_t count, struct criteria criteria, bool as_json,
                   enum exit_status *status, struct outcome *outcome);

#endif
