/* Takes what the trash has recorded back into DIR, in name order: on request, or after a cut. */
#ifndef HM_COMMIT_REDO_H
#define HM_COMMIT_REDO_H

#include "payload/selection.h"
#include "spool/state.h"

/*
 * --redo. It takes no lock on DIR, and prints each name once the entry has moved. Sets *left_some,
 * with one warning, if anything that was handled since then cannot come back.
 */
bool redo(const struct spool *spool, nanos since, const struct selection *selection, bool dry_run,
          bool *left_some, struct outcome *outcome);

/*
 * Does the same for every generation whose handlers' work may be lost, and warns of that. It needs
 * DIR's lock, and no other thread may be at work. After a failure or a kill it can be repeated.
 */
bool redo_recover(struct state *state, bool *left_some, struct outcome *outcome);

#endif
