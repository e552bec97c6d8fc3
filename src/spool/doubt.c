#include "config.h"

#include "spool/doubt.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "util/fd.h"

/* The name leaves DIR out, because a disk can come back under another path or device number. */
static struct short_text name_of(nanos start)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "/" PACKAGE ".%" PRId64, start / MILLISECOND);
    return name;
}

static bool is_remembered(nanos start)
{
    int fd = shm_open(name_of(start).text, O_RDONLY, 0);
    /* Without shared memory there is no record. A record that we may not read still counts. */
    bool exists = fd >= 0 || (errno != ENOENT && errno != ENOSYS && errno != ENOTDIR);
    fd_close(&fd);
    return exists;
}

bool doubt_is_unsafe(const struct generation *generation)
{
    if (generation->state != GENERATION_UNFLUSHED)
        return generation->state == GENERATION_FAILED;
    const char *boot = session_boot_id();
    bool is_same_boot = *boot && strcmp(generation->boot, boot) == 0;
    return !is_same_boot || is_remembered(generation->start);
}

bool doubt_remember(nanos start, struct outcome *outcome)
{
    struct short_text name = name_of(start);
    int fd = shm_open(name.text, O_RDONLY | O_CREAT, 0444);
    if (fd < 0)
        return outcome_errno(outcome, "cannot create the shared memory object %s", name.text);
    fd_close(&fd);
    return true;
}

void doubt_forget(nanos start)
{
    /* A record that stays does no harm, since its generation no longer counts as unflushed. */
    (void)shm_unlink(name_of(start).text);
}
