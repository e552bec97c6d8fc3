#include "config.h"

#include "commit/flush.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/volume.h"
#include "util/fd.h"

static bool has_device(const struct flush *flush, dev_t device)
{
    for (size_t i = 0; i < flush->count; i++) {
        if (flush->devices[i] == device)
            return true;
    }
    return false;
}

static bool add_place(struct flush *flush, const char *path, struct outcome *outcome)
{
    struct dir *place = &flush->places[flush->count];
    struct stat status;
    if (!dir_open_path(place, path, outcome))
        return outcome->error == EACCES || outcome->error == ENOENT;
    bool ok = fstat(place->fd, &status) == 0 || dir_fail(place, NULL, "examine", outcome);
    if (ok && !has_device(flush, status.st_dev))
        flush->devices[flush->count++] = status.st_dev;
    else
        dir_close(place);
    return ok;
}

bool flush_open(struct flush *flush, const struct dir *dir, const char *archive,
                struct outcome *outcome)
{
    struct stat output;
    /* The full path is for messages, but we may not be allowed to take it. */
    char *here = realpath(".", NULL);
    bool ok = add_place(flush, dir->path, outcome) &&
              (!archive || add_place(flush, archive, outcome)) &&
              add_place(flush, here && access(here, R_OK) == 0 ? here : ".", outcome);
    free(here);
    if (!ok)
        return false;
    if (fstat(STDOUT_FILENO, &output) != 0)
        return outcome_errno(outcome, "cannot examine standard output");
    flush->syncs_output = S_ISREG(output.st_mode);
    flush->flushes_output = flush->syncs_output && !has_device(flush, output.st_dev);
    return true;
}

void flush_close(struct flush *flush)
{
    while (flush->count > 0)
        dir_close(&flush->places[--flush->count]);
}

static bool sync_places(const struct flush *flush, struct outcome *outcome)
{
    for (size_t i = 0; i < flush->count; i++) {
        if (!volume_flush(flush->places[i].fd))
            return dir_fail(&flush->places[i], NULL, "sync the filesystem of", outcome);
    }
    /* The file is synced by itself too, because most FUSE mounts ignore the other call. */
    return ((!flush->flushes_output || volume_flush(STDOUT_FILENO)) &&
            (!flush->syncs_output || fd_sync(STDOUT_FILENO))) ||
           outcome_errno(outcome, "cannot sync standard output");
}

bool flush_all(struct flush *flush, struct outcome *outcome)
{
    pthread_mutex_lock(&flush->mutex);
    bool ok = !flush->has_failed && sync_places(flush, &flush->failure);
    flush->has_failed = !ok;
    pthread_mutex_unlock(&flush->mutex);
    if (!ok)
        *outcome = flush->failure;
    return ok;
}
