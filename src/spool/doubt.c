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
static struct short_text name_of(const struct generation *generation)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "/" PACKAGE ".%" PRId64 "+%" PRId64,
             generation->start / MILLISECOND, generation->pid);
    return name;
}

static bool is_remembered(const struct generation *generation)
{
    int fd = shm_open(name_of(generation).text, O_RDONLY, 0);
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
    return !is_same_boot || is_remembered(generation);
}

bool doubt_remember(const struct generation *generation, struct outcome *outcome)
{
    struct short_text name = name_of(generation);
    int fd = shm_open(name.text, O_RDONLY | O_CREAT, 0444);
    if (fd < 0)
        return outcome_errno(outcome, "cannot create the shared memory object %s", name.text);
    fd_close(&fd);
    return true;
}

void doubt_forget(const struct generation *generation)
{
    /* A record that stays does no harm, since its generation no longer counts as unflushed. */
    (void)shm_unlink(name_of(generation).text);
}
