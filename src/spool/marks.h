/*
 * The marks that tell --redo up to what time something has been freed, so that it can say so. A
 * mark is a directory called freed.END; see generation.h.
 *
 * A full disk has no room for a new directory, and that is just when entries are freed. So a stream
 * always has a mark that can be renamed. At first that is freed.1, which stands for nothing.
 */
#ifndef HM_SPOOL_MARKS_H
#define HM_SPOOL_MARKS_H

#include "spool/generation.h"

/* These three need DIR's lock. They do what they can, since a failure here loses no payload. */

/* Makes this very mark, and returns false if it cannot. */
bool marks_create(const struct spool *spool, const struct generation *mark);

/* Makes the first mark, unless `recent` shows that there is a mark already. */
void marks_reserve(const struct spool *spool, const struct generations *recent);

/* Records that something which was handled at this moment is freed. */
void marks_add(const struct spool *spool, struct moment moment);

/* Returns true if a later mark in `recent` tells all that this mark does. */
bool marks_is_needless(const struct generation *mark, const struct generations *recent);

/* Sets *until to the latest date of anything freed that was handled since that time, or to 0. */
bool marks_find_since(const struct dir *hidden, nanos since, nanos *until, struct outcome *outcome);

#endif
