#include "config.h"

#include "commit/namesake.h"

#include <string.h>

#include "payload/verify.h"
#include "util/fd.h"

/* Fails only on a system error. Damage just makes *is_sound false. */
static bool check_sound(struct payload *payload, bool *is_sound, struct outcome *outcome)
{
    struct outcome finding = {0};
    *is_sound = payload->fd >= 0 &&
                (payload->hash_check == HASH_MATCHES || verify_whole(payload, &finding));
    if (finding.kind == OUTCOME_SYSTEM)
        *outcome = finding;
    return finding.kind != OUTCOME_SYSTEM;
}

/*
 * Fails if the namesake is our own entry, seen through another path. A second hard link to a file
 * is fine, since it outlives ours.
 */
static bool check_other_file(const struct payload *payload, const struct payload *namesake,
                             struct outcome *outcome)
{
    return !dir_same_inode(&payload->entry_status, &namesake->entry_status) ||
           (!payload->is_folder && namesake->entry_status.st_nlink > 1) ||
           outcome_fail(outcome, OUTCOME_SYSTEM, "%s/%s is this very entry, not a copy of it",
                        namesake->home->path, namesake->name);
}

static bool compare_with_sound(struct payload *payload, const struct payload *namesake,
                               enum likeness *likeness, struct outcome *outcome)
{
    bool is_sound;
    bool is_prefix = false;
    off_t size = payload->file_status.st_size;
    off_t their_size = namesake->file_status.st_size;
    if (!check_sound(payload, &is_sound, outcome))
        return false;
    if (payload->fd >= 0 && size <= their_size &&
        !fd_is_prefix(payload->fd, namesake->fd, &is_prefix))
        return outcome_errno(outcome, "cannot compare %s with %s", payload->path, namesake->path);

    if (!is_prefix || size != their_size) {
        /* A power cut can leave a file empty or short, which only metadata could rule out. */
        bool seems_cut_short =
            is_prefix && !payload->metadata.has_bytes_count && !payload->metadata.hash;
        bool theirs_is_better = their_size > 0 && (!is_sound || seems_cut_short);
        *likeness = theirs_is_better ? NAMESAKE_SOUNDER : NAMESAKE_DIFFERENT;
    } else if (!payload_has_metadata(payload) || payload_has_metadata(namesake)) {
        *likeness = NAMESAKE_DUPLICATE;
    } else {
        *likeness = is_sound ? NAMESAKE_POORER : NAMESAKE_SOUNDER;
    }
    return true;
}

bool namesake_compare(const struct dir *dest_dir, struct payload *payload,
                      struct payload **namesake, enum likeness *likeness, struct outcome *outcome)
{
    struct outcome opening;
    bool is_sound;
    *namesake = payload_open(dest_dir, payload->name, &opening);
    *likeness = opening.kind == OUTCOME_GONE ? NAMESAKE_ABSENT : NAMESAKE_DIFFERENT;
    if (opening.kind == OUTCOME_SYSTEM) {
        *outcome = opening;
        return false;
    }
    return *likeness == NAMESAKE_ABSENT ||
           (check_other_file(payload, *namesake, outcome) &&
            check_sound(*namesake, &is_sound, outcome) &&
            (!is_sound || compare_with_sound(payload, *namesake, likeness, outcome)));
}
