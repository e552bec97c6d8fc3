#include "config.h"

#include "spool/marks.h"

#include <stdlib.h>

#include "spool/shelves.h"

/* The time of the first mark. */
#define NOTHING_FREED MILLISECOND

bool marks_create(const struct spool *spool, const struct generation *mark)
{
    struct dir dir;
    bool ok = generation_create(&dir, spool, mark, OUTCOME_IGNORED);
    dir_close(&dir);
    return ok;
}

/* Returns the index of the last mark in the list, or the list's count if it has no mark. */
static size_t find_last(const struct generations *recent)
{
    for (size_t i = recent->count; i-- > 0;) {
        if (recent->items[i].state == GENERATION_FREED)
            return i;
    }
    return recent->count;
}

void marks_reserve(const struct spool *spool, const struct generations *recent)
{
    struct generation first = {.state = GENERATION_FREED, .end = NOTHING_FREED};
    if (find_last(recent) == recent->count)
        (void)marks_create(spool, &first);
}

/* A mark never moves back in time, since it would then tell less than it does. */
static void rename_last(const struct dir *hidden, const struct generation *mark)
{
    struct generations recent = {0};
    (void)generations_list_recent(hidden, &recent, OUTCOME_IGNORED);
    size_t last = find_last(&recent);
    if (last < recent.count && recent.items[last].end <= mark->end)
        (void)generation_rename(hidden, &recent.items[last], *mark, OUTCOME_IGNORED);
    free(recent.items);
}

void marks_add(const struct spool *spool, struct moment moment)
{
    struct generation mark = {.state = GENERATION_FREED, .era = moment.era, .end = moment.time};
    if (!marks_create(spool, &mark))
        rename_last(&spool->hidden, &mark);
}

/* A mark of an earlier era does not count, because only a wrong clock may have made it later. */
bool marks_is_needless(const struct generation *mark, const struct generations *recent)
{
    for (size_t i = 0; i < recent->count; i++) {
        const struct generation *other = &recent->items[i];
        if (other->state == GENERATION_FREED && other->end > mark->end && other->era >= mark->era)
            return true;
    }
    return false;
}

/* A mark in the future is from before that time, if anything in a later era is dated before it. */
static bool is_misdated(const struct generation *mark, const struct generations *all, nanos since)
{
    if (mark->end <= clock_wall())
        return false;
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].era > mark->era && all->items[i].start < since)
            return true;
    }
    return false;
}

static bool tells_of_loss(const struct generation *mark, const struct generations *all, nanos since)
{
    if (mark->state != GENERATION_FREED || mark->end == NOTHING_FREED)
        return false;
    return mark->end >= since && !is_misdated(mark, all, since);
}

bool marks_find_since(const struct dir *hidden, nanos since, nanos *until, struct outcome *outcome)
{
    struct generations all = {0};
    *until = 0;
    if (hidden->fd < 0)
        return true;
    bool ok = generations_list_recent(hidden, &all, outcome);
    if (ok)
        ok = shelves_list(hidden, &all, outcome);
    for (size_t i = 0; i < all.count; i++) {
        const struct generation *mark = &all.items[i];
        if (tells_of_loss(mark, &all, since) && mark->end > *until)
            *until = mark->end;
    }
    free(all.items);
    return ok;
}
