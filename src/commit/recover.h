/* The recovery after a power cut or a failed flush. */
#ifndef HM_COMMIT_RECOVER_H
#define HM_COMMIT_RECOVER_H

#include "spool/state.h"

/*
 * Moves the entries of every generation whose handlers' work may be lost back into DIR, and warns
 * of that. Sets *left_some if any cannot come back. `archive` is this run's, or NULL.
 *
 * It needs DIR's lock, and no other thread may be at work on the trash. After a failure or a kill
 * it can be repeated.
 */
bool recover(struct state *state, const char *archive, bool *left_some, struct outcome *outcome);

#endif
