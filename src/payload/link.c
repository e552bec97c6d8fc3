#include "config.h"

#include "payload/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/create.h"
#include "util/memory.h"

void link_adopt(struct payload *payload)
{
    if (payload->strays.has_link)
        payload->link = memory_format("%s/%s", payload->folder.path, payload->public_name);
}

/* On gVisor's overlay a link gives the file and its folder new numbers, which descriptors show. */
static bool renumber(int fd, struct stat *status)
{
    struct stat now;
    if (fstat(fd, &now) != 0)
        return false;
    status->st_dev = now.st_dev;
    status->st_ino = now.st_ino;
    return true;
}

bool link_make(struct payload *payload, enum volume volume, struct outcome *outcome)
{
    const struct dir *folder = &payload->folder;
    struct stat made;
    /* SMB cannot remove a name while the file is open, and only the owner can put the time back. */
    if (!payload->is_folder || payload->link || strcmp(payload->file, payload->public_name) == 0 ||
        volume == VOLUME_SMB || (geteuid() != 0 && geteuid() != payload->entry_status.st_uid))
        return true;
    if (linkat(folder->fd, payload->file, folder->fd, payload->public_name, 0) != 0)
        return create_is_refusal(errno) || errno == EMLINK || errno == ENAMETOOLONG ||
               errno == ENOSPC || errno == EDQUOT || errno == EXDEV ||
               dir_fail(folder, payload->public_name, "create", outcome);
    bool ok = dir_stat(folder, payload->public_name, &made, outcome) &&
              (dir_same_inode(&made, &payload->file_status) ||
               (renumber(payload->fd, &payload->file_status) &&
                renumber(folder->fd, &payload->entry_status)) ||
               dir_fail(folder, NULL, "examine", outcome));
    /* Some FUSE mounts give each name a number of its own, and we could not tell ours again. */
    payload->strays.has_link = dir_same_inode(&made, &payload->file_status);
    link_adopt(payload);
    return (payload->link || tree_remove(folder, payload->public_name, outcome)) &&
           payload_set_folder_time(payload, &payload->folder, outcome) && ok;
}

/* Not every mount counts links. */
static bool has_own_name(const struct payload *payload)
{
    return faccessat(payload->folder.fd, payload->file, F_OK, 0) == 0;
}

bool link_remove(struct payload *payload, struct outcome *outcome)
{
    struct stat status;
    if (!payload->link)
        return true;
    if (!dir_stat(&payload->folder, payload->public_name, &status, outcome))
        return false;
    /* If the handler has removed the payload's own name, this may be the last that it has. */
    if (dir_same_inode(&status, &payload->file_status) &&
        (status.st_nlink > 1 || has_own_name(payload)) &&
        !tree_remove(&payload->folder, payload->public_name, outcome))
        return false;
    payload->link_was_taken = status.st_mode == 0;
    free(payload->link);
    payload->link = NULL;
    return payload_set_folder_time(payload, &payload->folder, outcome);
}

const char *link_path(const struct payload *payload)
{
    return payload->link ? payload->link : payload->path;
}
