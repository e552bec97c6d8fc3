#include "config.h"

#include "commit/collision.h"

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
 * Fails if the existing entry is our own entry, seen through another path. A second hard link to a
 * file is fine, since it outlives ours.
 */
static bool check_other_file(const struct payload *payload, const struct payload *existing,
                             struct outcome *outcome)
{
    return !dir_same_inode(&payload->entry_status, &existing->entry_status) ||
           (!payload->is_folder && existing->entry_status.st_nlink > 1) ||
           outcome_fail(outcome, OUTCOME_SYSTEM,
                        "%s/%s is the entry itself under another path, and not a copy of it",
                        existing->home->path, existing->name);
}

struct comparison {
    bool is_prefix, is_same; /* of the payloads */
    bool is_covered;         /* theirs has all our files, unless it has no metadata.json at all */
    bool ours_is_sound, theirs_is_sound;
};

static bool compare(struct payload *ours, struct payload *theirs, struct comparison *found,
                    struct outcome *outcome)
{
    if (ours->fd >= 0 && theirs->fd >= 0 && !fd_is_prefix(ours->fd, theirs->fd, &found->is_prefix))
        return outcome_errno(outcome, "cannot compare %s with %s", ours->path, theirs->path);
    found->is_same = found->is_prefix && ours->file_status.st_size == theirs->file_status.st_size;
    found->is_covered = found->is_same && !ours->is_folder;
    bool has_same_file = found->is_same && strcmp(ours->file, theirs->file) == 0;
    const char *known[] = {has_same_file ? ours->file : "",
                           payload_has_metadata(theirs) ? "" : METADATA_FILE};
    return (ours->folder.fd < 0 || theirs->folder.fd < 0 ||
            tree_is_covered(&ours->folder, &theirs->folder, known, &found->is_covered, outcome)) &&
           check_sound(theirs, &found->theirs_is_sound, outcome) &&
           check_sound(ours, &found->ours_is_sound, outcome);
}

static void classify(const struct payload *ours, const struct comparison *found,
                     struct collision *collision)
{
    bool has_more = payload_has_metadata(ours) && !payload_has_metadata(collision->existing);
    /* A power cut can leave a file short, which only metadata could rule out. */
    bool seems_cut_short = found->is_prefix && !found->is_same && !ours->metadata.has_bytes_count &&
                           !ours->metadata.hash;
    collision->has_payload = found->is_same && found->theirs_is_sound;
    if (found->is_covered && !has_more && (found->theirs_is_sound || !found->ours_is_sound))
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
    if (opening.kind == OUTCOME_SYSTEM)
        *outcome = opening;
    if (opening.kind == OUTCOME_SYSTEM || opening.kind == OUTCOME_GONE)
        return opening.kind == OUTCOME_GONE;
    if (!check_other_file(payload, collision->existing, outcome) ||
        !compare(payload, collision->existing, &found, outcome))
        return false;
    classify(payload, &found, collision);
    return true;
}
