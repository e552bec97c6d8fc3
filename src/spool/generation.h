/*
 * The stored form of the trash. A generation is a directory with a record of each entry that was
 * committed within 5 seconds. Its name in DIR/.hm-consume tells its state:
 *
 *     unflushed.START.BOOT                 its handlers' work may not be on the disk yet
 *     failed.START                         the flush has failed
 *     flushed.START                        it is on its way to the trash
 *     trash/HOUR/START.END.BYTES.INODES    it is filed
 *     freed.END                            it is emptied; the last one stays, to show that time
 *
 * Times are milliseconds since 1970, and HOUR is START in hours. A record's name is that of its
 * entry, with an enum record_kind in the place of the p. All these facts are names, because a
 * journal orders renames and links but not a file's bytes.
 *
 * So that nothing has to scan the trash, a busy HOUR has a file "total" that sums up its
 * generations in the form of such a name. It is only a cache. Any other name in trash/ is debris.
 */
#ifndef HM_SPOOL_GENERATION_H
#define HM_SPOOL_GENERATION_H

#include "fs/tree.h"
#include "handler/session.h"
#include "spool/spool.h"

#define TRASH_DIRECTORY "trash"
#define GENERATION_SPAN (5 * SECOND)

/* The path of the archive that a generation's notes refer to. The notes are links to this file. */
#define GENERATION_ARCHIVE_FILE "archive"

/* The same for the latest archive, in DIR/.hm-consume. Only this one is sure to survive a cut. */
#define LAST_ARCHIVE_FILE "last-archive"

/* About what a name takes in a directory. On tmpfs, each link also takes an inode. */
#define NOTE_USAGE ((struct usage){64, 1})

enum record_kind {
    RECORD_TRASHED = 't',
    RECORD_DOOMED = 'n', /* under --no-trash */
    RECORD_SPARE = 's',  /* the archive has a copy */
    RECORD_WASTE = 'w',  /* it is never to come back: a dead letter's source, an emptied folder */
    RECORD_NOTE = 'a',   /* no entry, but a note that it was archived */
};

enum generation_state {
    GENERATION_UNFLUSHED,
    GENERATION_FAILED,
    GENERATION_FLUSHED,
    GENERATION_FREED,
    GENERATION_FILED,
};

struct generation {
    enum generation_state state;
    nanos start, end; /* whole milliseconds, both included */
    struct usage size;
    char boot[BOOT_ID_SIZE];
};

/* Oldest first. Starts as all zeroes, and the caller frees `items`, also after a failure. */
struct generations {
    struct generation *items;
    size_t count;
};

/* Rounds a time down to what a name can hold. */
nanos generation_time(nanos wall);

/* Returns true if its entries must be delivered again, since their handlers' work may be lost. */
bool generation_is_unsafe(const struct generation *generation);

/* Lists those that lie outside trash/. None of them has got a record after `now`. */
bool generations_list_recent(const struct dir *hidden, nanos now, struct generations *list,
                             struct outcome *outcome);

/* Sets *end to that of the last one that was freed, or to 0. */
bool generations_last_freed(const struct dir *hidden, nanos *end, struct outcome *outcome);

/* Adds those in trash/ that start in the hours from `from` to `to`. A missing trash is empty. */
bool generations_list_filed(const struct dir *hidden, nanos from, nanos to,
                            struct generations *list, struct outcome *outcome);

/*
 * Sums trash/ up as one generation, whose `end` is 0 if there is none. With `tidies` it also
 * removes debris and writes the totals, which only the holder of DIR's lock may do.
 */
bool generations_total(const struct dir *hidden, bool tidies, struct generation *total,
                       struct outcome *outcome);

/* Adds those outside trash/ to such a sum, as far as they can be read. This looks at each record.
 */
void generations_add_recent(const struct dir *hidden, struct generation *total);

bool generation_create(struct dir *dir, const struct spool *spool,
                       const struct generation *generation, struct outcome *outcome);
bool generation_open(struct dir *dir, const struct dir *hidden, const struct generation *generation,
                     struct outcome *outcome);

/* Renames it to show a new state or size, and updates *generation. */
bool generation_rename(const struct dir *hidden, struct generation *generation,
                       struct generation renamed, struct outcome *outcome);

/* Removes it with all that it holds. */
bool generation_remove(const struct dir *hidden, const struct generation *generation,
                       struct outcome *outcome);

/* Files a flushed or filed one under the size that it has now, or removes it if it has no record.
 */
bool generation_file(const struct dir *hidden, struct generation *generation,
                     struct outcome *outcome);

struct record_name {
    char text[NAME_SIZE];
};

/*
 * A note also tells the time and size of what was put in the archive, if the name has room for
 * that. `archived` is NULL for the other kinds.
 */
struct record_name generation_record(enum record_kind kind, const char *entry,
                                     const struct stat *archived);

/* Returns the entry's name from its underscore on, or NULL if this name is no record. */
const char *generation_record_key(const char *record);

#endif
