/*
 * An entry of either layout as one struct.
 *
 * Opening follows no link and never blocks. The descriptors stay open until payload_close, which
 * pins the inodes: while we hold them, no other file can pass for this entry.
 */
#ifndef HM_PAYLOAD_PAYLOAD_H
#define HM_PAYLOAD_PAYLOAD_H

#include "fs/tree.h"
#include "payload/metadata.h"

struct payload {
    struct payload *next;   /* for a list of its owner */
    const struct dir *home; /* the directory that holds the entry; not owned */
    char *name;             /* of the entry */
    char *stored;           /* what `home` calls it, which differs only on its way back to DIR */
    char *id;
    char *file;        /* the payload file's own name, or NULL if the folder does not tell */
    char *path;        /* of that file, or NULL likewise */
    char *public_name; /* the id and the extension, or NULL likewise */
    int fd;            /* the payload file, or -1 if it is not open */
    bool is_folder;
    bool was_opened; /* false if the entry is damaged */
    struct dir folder;
    struct metadata metadata; /* all empty without a metadata.json */
    struct stat entry_status, file_status, metadata_status;
    /* All its files were old enough when opened that any later change must show in a ctime. */
    bool is_stable;
    enum {
        HASH_NOT_CHECKED,
        HASH_ALGORITHM_UNKNOWN,
        HASH_MATCHES
    } hash_check;
    /* The hash of its bytes before the handler, if its times could hide a write; otherwise NULL. */
    char *digest;
    const char *digest_algorithm;
};

/*
 * Always returns a payload, since a damaged entry too may have to be moved. *outcome is always set:
 * OUTCOME_OK, or why the payload cannot be delivered. Size and hash are not checked here.
 */
struct payload *payload_open(const struct dir *home, const char *name, struct outcome *outcome);
struct payload *payload_open_as(const struct dir *home, const char *stored, const char *name,
                                struct outcome *outcome);
/* The same, but leaves the payload file unopened. */
struct payload *payload_examine(const struct dir *home, const char *name, struct outcome *outcome);
void payload_close(struct payload *payload);

/* Opens the payload file again if a commit has closed it. Fails if it has become another file. */
bool payload_reopen_file(struct payload *payload, struct outcome *outcome);

/*
 * Sends its files on their way to the disk. The producer never syncs, and a power cut must not
 * empty a payload that may have to come back. Fails if an earlier write of them has failed.
 */
bool payload_start_writing(const struct payload *payload, struct outcome *outcome);

/* Gives a folder the times that the entry had when it was opened, where that is allowed. */
bool payload_set_folder_time(const struct payload *payload, const struct dir *folder,
                             struct outcome *outcome);

/* Has a network mount ask its server about the entry, so that the next look is up to date. */
void payload_refresh(const struct payload *payload);

/* About how much room the entry takes. Further files in a folder are left out. */
struct usage payload_usage(const struct payload *payload);
struct usage payload_file_usage(const struct payload *payload);

/*
 * Narrows the owner and mode in *model, so that only those who may read this payload can read a
 * file that create_file_with makes from it. Start with a model of all zeroes.
 */
void payload_limit_readers(const struct payload *payload, struct stat *model);

bool payload_has_metadata(const struct payload *payload);

/* Returns the time in metadata.json or, if there is none that parses, the entry's mtime. */
nanos payload_published(const struct payload *payload);

/*
 * For use before its handler. Returns true if the entry is exactly as it was when opened, and false
 * if it has changed or cannot be examined.
 */
bool payload_is_untouched(const struct payload *payload);

enum presence {
    PRESENCE_INTACT,
    PRESENCE_GONE,      /* the entry was moved or removed */
    PRESENCE_REWRITTEN, /* the name now holds bytes that the handler may not have seen */
    PRESENCE_UNCLEAR,   /* a system error: see the outcome */
};

/* For use after its handler. Returns what has become of the entry. */
enum presence payload_presence(const struct payload *payload, struct outcome *outcome);

/* Like payload_presence, for a caller that has just looked the entry's name up. */
enum presence payload_presence_as(const struct payload *payload, const struct stat *entry,
                                  struct outcome *outcome);

#endif
