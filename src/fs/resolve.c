#include "config.h"

#include "fs/resolve.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/memory.h"

#define MOST_LINKS 40

struct resolution {
    char *path; /* "" for the root directory */
    struct {
        uid_t owner;
        gid_t group;
    } links[MOST_LINKS];
    int link_count;
};

static bool follow(struct resolution *walk, const char *path, bool must_exist);

static bool follow_link(struct resolution *walk, const char *link, const struct stat *status)
{
    errno = ELOOP;
    if (walk->link_count == MOST_LINKS)
        return false;
    walk->links[walk->link_count].owner = status->st_uid;
    walk->links[walk->link_count++].group = status->st_gid;
    /* What a link leads to is never created: it may lie on a disk that is not mounted. */
    char *target = memory_zeroed(PATH_MAX + 1, 1);
    bool ok = readlink(link, target, PATH_MAX) > 0 && follow(walk, target, true);
    free(target);
    return ok;
}

static bool step_into(struct resolution *walk, const char *name, bool must_exist)
{
    char *slash = strrchr(walk->path, '/');
    if (strcmp(name, "..") == 0 && slash)
        *slash = '\0';
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return true;

    struct stat status;
    char *joined = memory_format("%s/%s", walk->path, name);
    bool exists = lstat(joined, &status) == 0;
    bool ok = exists || (errno == ENOENT && !must_exist);
    if (exists && S_ISLNK(status.st_mode)) {
        ok = follow_link(walk, joined, &status);
        free(joined);
    } else {
        free(walk->path);
        walk->path = joined;
    }
    return ok;
}

/* Fails with errno set. */
static bool follow(struct resolution *walk, const char *path, bool must_exist)
{
    char *names = memory_string(path);
    char *rest = NULL;
    bool ok = true;
    if (*path == '/')
        walk->path[0] = '\0';
    for (char *name = strtok_r(names, "/", &rest); ok && name; name = strtok_r(NULL, "/", &rest))
        ok = step_into(walk, name, must_exist);
    free(names);
    return ok;
}

static bool stat_nearest(const char *path, struct stat *status)
{
    char *above = memory_string(path);
    bool ok;
    while (!(ok = stat(*above ? above : "/", status) == 0) && errno == ENOENT && *above)
        *strrchr(above, '/') = '\0';
    free(above);
    return ok;
}

static bool check_links(const struct resolution *walk, const char *given, struct outcome *outcome)
{
    struct stat end;
    if (geteuid() != 0 || walk->link_count == 0)
        return true;
    if (!stat_nearest(walk->path, &end))
        return outcome_errno(outcome, "cannot reach %s", given);
    for (int i = 0; i < walk->link_count; i++) {
        uid_t owner = walk->links[i].owner;
        if (owner != 0 && owner != end.st_uid && !(end.st_mode & S_IWOTH) &&
            !(walk->links[i].group == end.st_gid && (end.st_mode & S_IWGRP)))
            return outcome_fail(outcome, OUTCOME_SYSTEM,
                                "a link of user %ld leads from %s to %s, where that user cannot "
                                "write; if you do mean that place, give its path directly",
                                (long)owner, given, walk->path);
    }
    return true;
}

bool resolve_path(const char *path, char **resolved, struct outcome *outcome)
{
    struct resolution walk = {.path = realpath(*path == '/' ? "/" : ".", NULL)};
    if (!walk.path)
        return outcome_errno(outcome, "cannot reach %s", path);
    if (strcmp(walk.path, "/") == 0)
        walk.path[0] = '\0';
    bool ok = follow(&walk, path, false) ? check_links(&walk, path, outcome)
                                         : outcome_errno(outcome, "cannot reach %s", path);
    *resolved = memory_string(*walk.path ? walk.path : "/");
    free(walk.path);
    return ok;
}
