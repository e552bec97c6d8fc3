#include "config.h"

#include "handler/input.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/clone.h"
#include "fs/create.h"
#include "fs/volume.h"
#include "util/fd.h"

#define READ_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* Makes an empty file in TMPDIR that has no name. The caller closes both ends, even on failure. */
static bool open_nameless(int *reader, int *writer)
{
    struct dir tmpdir = {.fd = AT_FDCWD, .path = create_tmpdir()};
    char *path;
    bool is_nameless = false;
    *writer = create_temporary(&tmpdir, NULL, &path);
    if (*writer >= 0) {
        *reader = open(path, READ_FLAGS);
        is_nameless = unlink(path) == 0;
    }
    free(path);
    return is_nameless && *reader >= 0;
}

static bool copy_from(const char *path, int writer, const atomic_bool *cancel)
{
    struct stat status;
    int source = open(path, READ_FLAGS);
    if (source < 0)
        return false;
    volume_close_promptly(source);
    bool ok = fstat(source, &status) == 0 && clone_bytes(source, &status, writer, cancel);
    fd_close(&source);
    return ok;
}

int input_make_stand_in(const char *path, const atomic_bool *cancel)
{
    int reader = -1;
    int writer = -1;
    if (!open_nameless(&reader, &writer) || !copy_from(path, writer, cancel))
        fd_close(&reader);
    /* A network filesystem may report a failed write only now. */
    if (writer >= 0 && close(writer) != 0)
        fd_close(&reader);
    return reader;
}

int input_open(const struct delivery *delivery, struct outcome *outcome)
{
    int input = delivery->input >= 0 ? fcntl(delivery->input, F_DUPFD_CLOEXEC, 0)
                                     : open(delivery->path, READ_FLAGS);
    /* It was opened with O_NONBLOCK, which a program does not expect of its stdin. */
    if (input >= 0 && fcntl(input, F_SETFL, 0) == 0)
        return input;
    outcome_errno(outcome, "cannot open %s", delivery->path);
    fd_close(&input);
    return -1;
}
