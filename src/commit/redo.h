/* --redo: moves the latest version of what was handled since some time back into DIR. */
#ifndef HM_COMMIT_REDO_H
#define HM_COMMIT_REDO_H

#include "payload/selection.h"
#include "spool/spool.h"

struct redo_request {
    const struct spool *spool; /* DIR, whose lock we do not take */
    nanos since;
    const struct selection *selection;
    char *const *ids; /* ids, names or paths; none means all entries */
    size_t id_count;
    const char *archive; /* the archive to take entries from, whatever their notes say; or NULL */
    bool dry_run;
};

/*
 * Prints each entry's name once it has moved, in name order. Sets *left_some, with a warning, if
 * anything that was asked for cannot come back. It also warns if nothing has come back.
 */
bool redo(const struct redo_request *request, bool *left_some, struct outcome *outcome);

#endif
