#include "config.h"

#include "commit/collision.h"

#include <string.h>

#include "payload/verify.h"
#include "util/fd.h"

/* Fails only on a system error. Damage just makes *is_sound false. */
static bool check_sound(struct payload *payload, bool *is_sound, struct outcome *outcome)
{
    struct outcome finding = {0};
    *is_sound = payload->fd >= 0;
    if (*is_sound && payload->hash_check != HASH_MATCHES)
        *is_sound = verify_whole(payload, &finding);
    if (finding.kind != OUTCOME_SYSTEM)
        return true;
    *outcome = finding;
    return false;
}

/*
 * Fails if the existing entry is our own entry, seen through another path. A second hard link to a
 * file is fine, since it outlives ours.
 */
static bool check_other_file(const struct payload *payload, const struct payload *existing,
                             struct outcome *outcome)
{
    bool is_same_inode = dir_same_inode(&payload->entry_status, &existing->entry_status);
    bool is_second_link = !payload->is_folder && existing->entry_status.st_nlink > 1;
    if (!is_same_inode || is_second_link)
        return true;
    return outcome_fail(outcome, OUTCOME_SYSTEM,
                        "%s/%s is the entry itself under another path, and not a copy of it",
                        existing->home->path, existing->name);
}

/* "Ours" is the entry that is on its way, and "theirs" is the one that DEST has. */
struct comparison {
    bool is_prefix;  /* their payload starts with all of ours */
    bool is_same;    /* the payloads have the same bytes */
    bool is_covered; /* theirs has all our files, unless it has no metadata.json at all */
    bool ours_is_sound, theirs_is_sound;
};

static bool compare_payloads(const struct payload *ours, const struct payload *theirs,
                             struct comparison *found, struct outcome *outcome)
{
    if (ours->fd < 0 || theirs->fd < 0)
        return true;
    if (!fd_is_prefix(ours->fd, theirs->fd, &found->is_prefix))
        return outcome_errno(outcome, "cannot compare %s with %s", ours->path, theirs->path);
    found->is_same = found->is_prefix && ours->file_status.st_size == theirs->file_status.st_size;
    return true;
}

static bool compare_other_files(const struct payload *ours, const struct payload *theirs,
                                struct comparison *found, struct outcome *outcome)
{
    found->is_covered = found->is_same && !ours->is_folder;
    if (ours->folder.fd < 0 || theirs->folder.fd < 0)
        return true;
    bool has_same_payload = found->is_same && strcmp(ours->file, theirs->file) == 0;
    const char *left_out[] = {has_same_payload ? ours->file : "",
                              payload_has_metadata(theirs) ? "" : METADATA_FILE};
    return tree_is_covered(&ours->folder, &theirs->folder, left_out, &found->is_covered, outcome);
}

static bool compare(struct payload *ours, struct payload *theirs, struct comparison *found,
                    struct outcome *outcome)
{
    if (!compare_payloads(ours, theirs, found, outcome))
        return false;
    if (!compare_other_files(ours, theirs, found, outcome))
        return false;
    if (!check_sound(theirs, &found->theirs_is_sound, outcome))
        return false;
    return check_sound(ours, &found->ours_is_sound, outcome);
}

static void classify(const struct payload *ours, const struct comparison *found,
                     struct collision *collision)
{
    bool only_ours_has_metadata =
        payload_has_metadata(ours) && !payload_has_metadata(collision->existing);
    bool only_ours_is_sound = found->ours_is_sound && !found->theirs_is_sound;
    /* A power cut can leave a file short, and only a size or a hash could rule that out. */
    bool can_be_checked = ours->metadata.has_bytes_count || ours->metadata.hash;
    bool seems_cut_short = found->is_prefix && !found->is_same && !can_be_checked;

    collision->has_payload = found->is_same && found->theirs_is_sound;
    if (found->is_covered && !only_ours_has_metadata && !only_ours_is_sound)
        collision->kind = EXISTING_IS_DUPLICATE;
    else if (found->theirs_is_sound && (!found->ours_is_sound || seems_cut_short))
        collision->kind = EXISTING_IS_BETTER;
    else if (found->is_covered && found->theirs_is_sound)
        collision->kind = EXISTING_LACKS_METADATA;
    else
        collision->kind = EXISTING_IS_DIFFERENT;
}

bool collision_classify(const struct dir *dest_dir, struct payload *payload,
                        struct collision *collision, struct outcome *outcome)
{
    struct outcome opening;
    struct comparison found = {0};
    *collision = (struct collision){.existing = payload_open(dest_dir, payload->name, &opening)};
    if (opening.kind == OUTCOME_GONE)
        return true;
    if (opening.kind == OUTCOME_SYSTEM) {
        *outcome = opening;
        return false;
    }
    if (!check_other_file(payload, collision->existing, outcome))
        return false;
    if (!compare(payload, collision->existing, &found, outcome))
        return false;
    classify(payload, &found, collision);
    return true;
}
