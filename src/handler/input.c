#include "config.h"

#include "handler/input.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/create.h"
#include "fs/volume.h"
#include "util/fd.h"

/* The loop waits while a stand-in is made, so a larger payload gets none. */
#define LARGEST_STAND_IN (INT64_C(128) << 20)

#define READ_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* Returns a nameless file in TMPDIR with the same bytes, or -1 if none can be made. */
static int make_stand_in(int copy)
{
    struct dir tmpdir = {.fd = AT_FDCWD, .path = create_tmpdir()};
    char *path;
    int reader = -1;
    int writer = create_temporary(&tmpdir, NULL, &path);
    if (writer >= 0) {
        reader = open(path, READ_FLAGS);
        if (unlink(path) != 0 || !fd_copy(copy, writer))
            fd_close(&reader);
    }
    fd_close(&writer);
    free(path);
    return reader;
}

/*
 * SMB does not let a file be replaced while it is open, so `sed -i` would fail on a copy that is
 * also its standard input. There the input is one more copy, if we can make it.
 */
static int open_copy(const struct delivery *delivery)
{
    int copy = open(delivery->path, READ_FLAGS);
    if (copy < 0 || volume_of(copy) != VOLUME_SMB)
        return copy;
    if (delivery->payload->file_status.st_size > LARGEST_STAND_IN)
        return copy;
    volume_close_promptly(copy);
    int stand_in = make_stand_in(copy);
    if (stand_in < 0)
        return copy;
    fd_close(&copy);
    return stand_in;
}

int input_open(const struct delivery *delivery, struct outcome *outcome)
{
    int input =
        delivery->is_copy ? open_copy(delivery) : fcntl(delivery->payload->fd, F_DUPFD_CLOEXEC, 0);
    /* It was opened with O_NONBLOCK, which a program does not expect of its stdin. */
    if (input >= 0 && fcntl(input, F_SETFL, 0) == 0)
        return input;
    outcome_errno(outcome, "cannot open %s", delivery->path);
    fd_close(&input);
    return -1;
}
