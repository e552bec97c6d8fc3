#include "config.h"

#include "handler/batch_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/create.h"
#include "fs/io.h"
#include "util/memory.h"
#include "util/message.h"

static bool write_lines(int fd, const struct delivery *deliveries, size_t count)
{
    char *buffer = memory_alloc(IO_CHUNK + DELIVERY_LONGEST_REQUEST);
    size_t used = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        used += delivery_request(&deliveries[i], buffer + used);
        if (used >= IO_CHUNK || i + 1 == count) {
            ok = fd_write(fd, buffer, used);
            used = 0;
        }
    }
    free(buffer);
    return ok;
}

char *batch_list_write(const struct dir *directory, const struct delivery *deliveries, size_t count,
                       struct outcome *outcome)
{
    struct stat readers = {0};
    for (size_t i = 0; i < count; i++)
        payload_limit_readers(deliveries[i].payload, &readers);
    char *path;
    int fd = create_temporary(directory, &readers, &path);
    bool ok = fd >= 0 && write_lines(fd, deliveries, count);
    if ((fd < 0 || close(fd) == 0) && ok)
        return path;
    outcome_errno(outcome, "cannot write the batch's list in %s", directory->path);
    if (fd >= 0)
        batch_list_remove(&path);
    free(path);
    return NULL;
}

void batch_list_remove(char **path)
{
    if (*path && unlink(*path) != 0 && errno != ENOENT)
        message_warn("cannot remove %s: %s", *path, strerror(errno));
    free(*path);
    *path = NULL;
}
