#include "config.h"

#include "payload/selection.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "payload/name.h"
#include "payload/payload.h"
#include "util/memory.h"

bool selection_has_times(const struct selection *selection)
{
    return selection->after.has_time || selection->before.has_time;
}

bool selection_takes_id(const struct selection *selection, const char *name)
{
    const char *after = selection->after.id;
    const char *before = selection->before.id;
    return (!after || name_compare_ids(name, after) > 0) &&
           (!before || name_compare_ids(name, before) < 0);
}

bool selection_takes_time(const struct selection *selection, const struct dir *dir,
                          const char *name)
{
    if (!selection_has_times(selection))
        return true;
    struct payload *payload = payload_examine(dir, name, OUTCOME_IGNORED);
    nanos time = payload_published(payload);
    bool is_known = payload->entry_status.st_mode != 0;
    payload_close(payload);
    return !is_known || ((!selection->after.has_time || time >= selection->after.time) &&
                         (!selection->before.has_time || time < selection->before.time));
}

struct signs {
    bool of_entry, of_stream;
};

static bool note_sign(void *context, const char *name, struct outcome *outcome)
{
    struct signs *signs = context;
    (void)outcome;
    signs->of_entry |= strcmp(name, METADATA_FILE) == 0 || name_is_payload_file(name);
    signs->of_stream |= name_is_sign_of_stream(name);
    return !signs->of_stream;
}

static bool is_entry(const char *path)
{
    struct stat status;
    struct dir folder;
    struct signs signs = {0};
    if (stat(path, &status) != 0)
        return false;
    if (!S_ISDIR(status.st_mode))
        return true;
    bool ok = dir_open_path(&folder, path, OUTCOME_IGNORED) &&
              dir_each(&folder, note_sign, &signs, OUTCOME_IGNORED);
    dir_close(&folder);
    return ok && signs.of_entry;
}

void selection_find_lone_entry(struct selection *selection, char **path)
{
    char *copy = memory_string(*path);
    bool is_lone = name_is_entry(basename(copy)) && is_entry(*path);
    free(copy);
    if (!is_lone)
        return;
    selection->only = basename(*path);
    *path = dirname(*path);
}
