#include "config.h"

#include "spool/handled.h"

#include <errno.h>
#include <string.h>

#include "fs/tree.h"
#include "payload/verify.h"

#define HANDLED_DIRECTORY "handled"

/* A demand that is kept too long only has one replay delivered that could have been skipped. */
#define LONGEST_WAY_BACK HOUR

static bool open_records(struct dir *dir, const struct spool *spool, struct outcome *outcome)
{
    return dir_open(dir, &spool->hidden, HANDLED_DIRECTORY, outcome);
}

struct loading {
    struct handled *handled;
    struct dir records;
};

/* A demand is stored before its entry comes back, so the entry of a new one may be on its way. */
static bool is_new_demand(const struct dir *records, const char *name)
{
    struct stat status;
    (void)dir_stat(records, name, &status, OUTCOME_IGNORED);
    bool is_demand = S_ISREG(status.st_mode) && status.st_size == 0;
    return is_demand && clock_wall() - clock_from_timespec(status.st_mtim) < LONGEST_WAY_BACK;
}

static bool load_one(void *context, const char *name, struct outcome *outcome)
{
    struct loading *loading = context;
    if (!spool_has_name(loading->handled->spool, name) && !is_new_demand(&loading->records, name))
        return tree_remove(&loading->records, name, outcome);
    queue_add(&loading->handled->names, name);
    return true;
}

bool handled_load(struct handled *handled, struct outcome *outcome)
{
    struct loading loading = {.handled = handled};
    if (!open_records(&loading.records, handled->spool, outcome))
        return outcome->error == ENOENT || outcome->error == ENOTDIR;
    bool ok = dir_each(&loading.records, load_one, &loading, outcome);
    dir_close(&loading.records);
    return ok;
}

bool handled_forget(struct handled *handled, const char *name, struct outcome *outcome)
{
    if (!queue_remove(&handled->names, name))
        return true;
    struct dir records;
    if (!open_records(&records, handled->spool, outcome))
        return false;
    bool ok = tree_remove(&records, name, outcome);
    dir_close(&records);
    return ok;
}

static bool store(const struct dir *hidden, const char *name, const char *digest,
                  struct outcome *outcome)
{
    struct dir records;
    if (!create_directory(&records, hidden, HANDLED_DIRECTORY, outcome))
        return false;
    bool ok = create_file_with(&records, name, create_contents(digest), outcome);
    dir_close(&records);
    return ok;
}

bool handled_demand(const struct dir *hidden, const char *name, struct outcome *outcome)
{
    return store(hidden, name, "", outcome);
}

bool handled_look_up(struct handled *handled, const char *name)
{
    struct dir records;
    struct stat status;
    if (handled->spool->lock < 0 || !open_records(&records, handled->spool, OUTCOME_IGNORED))
        return false;
    bool exists = dir_stat(&records, name, &status, OUTCOME_IGNORED) && status.st_mode != 0;
    dir_close(&records);
    if (exists)
        queue_add(&handled->names, name);
    return exists;
}

bool handled_remember(const struct spool *spool, struct payload *payload, struct outcome *outcome)
{
    char digest[VERIFY_DIGEST_SIZE];
    if (!verify_digest(payload, digest, outcome))
        return false;
    /* We look after hashing, so we know that the hash is of the bytes that the handler saw. */
    enum presence presence = payload_presence(payload, outcome);
    if (presence == PRESENCE_REWRITTEN)
        return outcome_fail(outcome, OUTCOME_CHANGED, "%s has changed", payload->path);
    if (presence == PRESENCE_UNCLEAR)
        return false;
    if (presence == PRESENCE_GONE)
        return true;
    if (!verify_same_bytes(payload, outcome))
        return false;
    return store(&spool->hidden, payload->name, digest, outcome);
}

bool handled_matches(const struct spool *spool, const struct payload *payload, bool *matches,
                     struct outcome *outcome)
{
    char digest[VERIFY_DIGEST_SIZE];
    char stored[VERIFY_DIGEST_SIZE];
    struct dir records;
    *matches = false;
    if (!open_records(&records, spool, outcome))
        return false;
    size_t length = dir_read_file(&records, payload->name, stored, sizeof stored);
    dir_close(&records);
    /* An empty record matches no payload, so there is nothing to hash. */
    if (length == 0)
        return true;
    if (!verify_digest(payload, digest, outcome))
        return false;
    *matches = strcmp(stored, digest) == 0;
    return true;
}
