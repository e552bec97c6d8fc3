/*
 * The stored form of the trash. A generation is a directory with a record of each entry that was
 * committed within 5 seconds. Its name in DIR/.hm-consume tells its state:
 *
 *     unflushed.START+PID.BOOT              its handlers' work may not be on the disk yet
 *     failed.START+PID                      its flush has failed
 *     flushed.START                         it is on its way to the trash
 *     trash/SHELF/START.END.BYTES.INODES    it is filed; see shelves.h
 *     freed.END                             it is emptied, and stays as a mark; see marks.h
 *
 * Times are milliseconds since 1970, by the clock as it stood. A clock can step back, so times
 * alone do not tell the order. Each step back starts a new era, and generations are ordered by era
 * first. From era 1 on, the first number of each name above is followed by a dash and the era; a
 * filed generation has the era of its shelf.
 *
 * PID is that of the run that made the generation. It tells apart the generations that several
 * streams have begun in the same millisecond; see doubt.h.
 *
 * A mark can still hold repeat records, if there was no room to file them.
 *
 * A record's name is that of its entry, with an enum record_kind in the place of the p. All these
 * facts are names, because a journal orders renames and links but not a file's bytes.
 *
 * Version 1 of this form had no eras, no PID, no repeat records, no origin, and one shelf for each
 * hour. It is read as it stands.
 */
#ifndef HM_SPOOL_GENERATION_H
#define HM_SPOOL_GENERATION_H

#include "fs/tree.h"
#include "handler/session.h"
#include "spool/spool.h"

#define TRASH_DIRECTORY "trash"
#define GENERATION_SPAN (5 * SECOND)

/* Holds the path of the archive that a generation's notes refer to. The notes are links to it. */
#define GENERATION_ARCHIVE_FILE "archive"

/* Holds the latest archive's path, in DIR/.hm-consume. Only this file is sure to survive a cut. */
#define LAST_ARCHIVE_FILE "last-archive"

/* The start of the name that tells where DIR lay when a generation's notes were made. */
#define GENERATION_ORIGIN_PREFIX "from."

/* On a shelf, this file caches the sum of its generations. */
#define SHELF_TOTAL_FILE "total"

/* About what a name takes in a directory. On tmpfs, each link also takes an inode. */
#define NOTE_USAGE ((struct usage){64, 1})

enum record_kind {
    RECORD_TRASHED = 't', /* the entry itself */
    RECORD_DOOMED = 'n',  /* the entry, under --no-trash */
    RECORD_SPARE = 's',   /* the entry, of which the archive has a copy */
    RECORD_WASTE = 'w',   /* the entry, which is never to come back, as a dead letter's source */
    RECORD_NOTE = 'a',    /* no entry, but a note that it was archived */
    RECORD_REPEAT = 'r',  /* no entry, but a sign that earlier records of its name are outdated */
};

enum generation_state {
    GENERATION_UNFLUSHED,
    GENERATION_FAILED,
    GENERATION_FLUSHED,
    GENERATION_FREED,
    GENERATION_FILED,
};

/* The most valuable kind of record that a generation has. */
enum holding {
    HOLDS_ENTRIES,
    HOLDS_NOTES,
    HOLDS_REPEATS,
};

/* A place in the order of commits. */
struct moment {
    int64_t era;
    nanos time;
};

struct generation {
    enum generation_state state;
    enum holding holds; /* known once it is filed or measured, as is `size` */
    int64_t era;
    nanos start, end; /* whole milliseconds, both included */
    struct usage size;
    int64_t pid; /* or 0 if its name does not tell */
    char boot[BOOT_ID_SIZE];
};

/* Starts as all zeroes. The caller frees `items`, also after a failure. */
struct generations {
    struct generation *items;
    size_t count;
};

struct record_name {
    char text[NAME_SIZE];
};

/* Rounds a time down to what a name can hold. */
nanos generation_time(nanos wall);

bool moment_is_before(struct moment first, struct moment second);
struct moment generation_start(const struct generation *generation);

struct record_name generation_name(const struct generation *generation);
bool generation_parse(const char *name, struct generation *found);

/* A shelf's name gives the `holds` and the `era` of its generations, and its hour as `start`. */
struct record_name generation_shelf_name(const struct generation *generation);
bool generation_parse_shelf(const char *name, struct generation *shelf);

/* Returns the origin for notes that are made now: the prefix, and a hash of DIR's path. */
struct record_name generation_origin(const struct spool *spool);

/*
 * Returns the name of a record. A note's name also tells the time and size of what was put in the
 * archive, if it has room for that. `archived` is NULL for the other kinds.
 */
struct record_name generation_record(enum record_kind kind, const char *entry,
                                     const struct stat *archived);

/* Returns the entry's name from its underscore on, or NULL if this name is no record. */
const char *generation_record_key(const char *record);

/* Returns the name of the entry that a record is about. */
struct record_name generation_record_entry(const char *record);

void generations_add(struct generations *list, struct generation generation);

/* Puts the earliest first. */
void generations_sort(struct generations *list);

/* Returns true unless the name, in that directory, is known to be something else than a folder. */
bool generation_may_be_folder(const struct dir *dir, const char *name);

/* Lists the generations and marks that lie outside trash/, sorted. */
bool generations_list_recent(const struct dir *hidden, struct generations *list,
                             struct outcome *outcome);

bool generation_create(struct dir *dir, const struct spool *spool,
                       const struct generation *generation, struct outcome *outcome);
bool generation_open(struct dir *dir, const struct dir *hidden, const struct generation *generation,
                     struct outcome *outcome);

/* Renames a generation to show a new state or size, and updates *generation. */
bool generation_rename(const struct dir *hidden, struct generation *generation,
                       struct generation renamed, struct outcome *outcome);

/* Removes a generation with all that it holds. */
bool generation_remove(const struct dir *hidden, const struct generation *generation,
                       struct outcome *outcome);

/* Sets `holds` and `size` by looking at each record. With no record, the size is zero. */
bool generation_measure(const struct dir *hidden, struct generation *generation,
                        struct outcome *outcome);

/* Files a generation under the size that it has now. One that has no record is removed. */
bool generation_file(const struct dir *hidden, struct generation *generation,
                     struct outcome *outcome);

#endif
