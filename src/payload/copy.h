/*
 * The copy of one entry that a handler gets: how it is made, and how it is removed again.
 *
 * A file ID.json is copied under that name. A folder ID is copied whole, and gets a second copy of
 * its payload as ID/ID.json, because every folder calls its own payload the same.
 *
 * We remember each name that we make. Only those names are removed afterwards, so a file that the
 * handler has added survives, and so does one that it has moved elsewhere.
 */
#ifndef HM_PAYLOAD_COPY_H
#define HM_PAYLOAD_COPY_H

#include "payload/payload.h"

/* A name that we have made, as it was then. */
struct made {
    char *name;
    bool is_folder;
    off_t size;
    nanos mtime, ctime;
    struct made *inside;
    size_t inside_count;
};

/* Any change to a file alters one of these, if the file was stable when they were taken. */
struct fingerprint {
    int64_t inode, size, mtime, ctime;
};

struct copy {
    struct made made;
    struct usage size;
    bool has_extras;              /* the folder holds more than its payload and metadata.json */
    bool can_be_matched;          /* `source` would show any change to the entry */
    struct fingerprint source[3]; /* of the entry, its payload file and its metadata.json */
};

/* Returns the path of the payload's copy in that directory. The caller frees it. */
char *copy_path(const struct payload *payload, const char *directory);

/* Returns about how much room the copy will take. Further files in a folder are left out. */
struct usage copy_estimate(const struct payload *payload);

/*
 * Copies an entry into `dir`. On success the copy holds the bytes that were verified. A failure
 * leaves nothing to free, and is OUTCOME_CHANGED or OUTCOME_GONE if the entry is the cause.
 */
bool copy_make(struct copy *copy, const struct payload *payload, const struct dir *dir,
               const atomic_bool *cancel, struct outcome *outcome);
void copy_free(struct copy *copy);

/* Returns true if a copy that was made earlier, in that directory, will do for this payload. */
bool copy_matches(const struct copy *copy, const struct payload *payload, const char *directory);

/* What a handler has done to a directory of copies. */
struct traces {
    bool was_edited;    /* a file that we made has changed */
    bool has_leftovers; /* the directory holds something that we did not make, or we cannot tell */
    bool has_debris;    /* it still holds something of ours, which could not be removed */
};

/* Removes the names that we made in `dir`, and adds what it finds to *traces. */
void copy_remove_all(const struct copy *copies, size_t count, const struct dir *dir,
                     struct traces *traces);

#endif
