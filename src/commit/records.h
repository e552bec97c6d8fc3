/*
 * Finds the records of the trash whose entries are to come back. It changes nothing and needs no
 * lock, although a consumer may be renaming and freeing generations meanwhile.
 */
#ifndef HM_COMMIT_RECORDS_H
#define HM_COMMIT_RECORDS_H

#include "spool/shelves.h"

struct item {
    char *record;
    uint32_t generation; /* an index; a higher one is later */
    bool is_outdated;    /* the entry's name was handled again in a later generation */
};

struct records {
    const struct spool *spool;
    struct dir hidden; /* closed if DIR has none */
    struct generations generations;
    struct contents_of {
        bool is_wanted;
        bool has_repeats;
        bool is_foreign; /* its notes were made while DIR lay elsewhere */
    } * contents;        /* of each generation */
    struct item *items;  /* by name, and the latest of a name first */
    size_t count;
};

/* Call records_close even on failure. */
bool records_open(struct records *records, const struct spool *spool, struct outcome *outcome);
void records_close(struct records *records);

/* For --redo: finds what was handled since that time, of the entries that `takes` accepts. */
typedef bool entry_filter(const void *context, const char *entry);
bool records_find_since(struct records *records, nanos since, entry_filter *takes,
                        const void *context, struct outcome *outcome);

/* For the recovery: finds every record of the generations whose handlers' work may be lost. */
bool records_find_unsafe(struct records *records, struct outcome *outcome);

/* Returns how many items, from that index on, are about the same entry. */
size_t records_count_alike(const struct records *records, size_t first);

/* Opens a generation under its present name. If it has been freed, *dir stays closed. */
bool records_open_generation(struct records *records, size_t index, struct dir *dir,
                             struct outcome *outcome);

#endif
