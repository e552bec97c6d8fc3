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

static enum likeness liken_to_sound(const struct payload *ours, const struct namesake *namesake,
                                    bool is_sound, bool is_prefix)
{
    const struct payload *theirs = namesake->payload;
    if (!namesake->has_same_bytes) {
        /* A power cut can leave a file short, which only metadata could rule out. */
        bool seems_cut_short = is_prefix && !ours->metadata.has_bytes_count && !ours->metadata.hash;
        return !is_sound || seems_cut_short ? NAMESAKE_SOUNDER : NAMESAKE_DIFFERENT;
    }
    if (!payload_has_metadata(ours) || payload_has_metadata(theirs))
        return NAMESAKE_DUPLICATE;
    return is_sound ? NAMESAKE_POORER : NAMESAKE_SOUNDER;
}

static bool compare_bytes(const struct payload *ours, struct namesake *namesake, bool *is_prefix,
                          struct outcome *outcome)
{
    const struct payload *theirs = namesake->payload;
    *is_prefix = false;
    if (ours->fd >= 0 && theirs->fd >= 0 && !fd_is_prefix(ours->fd, theirs->fd, is_prefix))
        return outcome_errno(outcome, "cannot compare %s with %s", ours->path, theirs->path);
    namesake->has_same_bytes =
        *is_prefix && ours->file_status.st_size == theirs->file_status.st_size;
    return true;
}

bool namesake_compare(const struct dir *dest_dir, struct payload *payload,
                      struct namesake *namesake, struct outcome *outcome)
{
    struct outcome opening;
    *namesake = (struct namesake){.payload = payload_open(dest_dir, payload->name, &opening)};
    namesake->likeness = opening.kind == OUTCOME_GONE ? NAMESAKE_ABSENT : NAMESAKE_DIFFERENT;
    if (opening.kind == OUTCOME_SYSTEM)
        *outcome = opening;
    if (opening.kind == OUTCOME_SYSTEM || opening.kind == OUTCOME_GONE)
        return opening.kind == OUTCOME_GONE;

    bool is_prefix;
    bool ours_is_sound;
    bool theirs_is_sound;
    if (!check_other_file(payload, namesake->payload, outcome) ||
        !compare_bytes(payload, namesake, &is_prefix, outcome) ||
        !check_sound(namesake->payload, &theirs_is_sound, outcome) ||
        !check_sound(payload, &ours_is_sound, outcome))
        return false;
    if (theirs_is_sound)
        namesake->likeness = liken_to_sound(payload, namesake, ours_is_sound, is_prefix);
    return true;
}
