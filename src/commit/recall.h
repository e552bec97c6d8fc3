/*
 * Brings back the entry behind one record of the trash: from the generation itself, or from the
 * archive that a note refers to. --redo and the recovery differ only in how they set it up.
 */
#ifndef HM_COMMIT_RECALL_H
#define HM_COMMIT_RECALL_H

#include "commit/records.h"
#include "commit/restore.h"

struct recall_setup {
    bool dry_run;
    /* A recovery leaves notes as they are, and takes an archived entry even if it has changed. */
    bool is_recovery;
    /* --redo uses this archive whatever the notes say. A recovery uses it if theirs has gone. */
    const char *archive;
};

struct recall {
    struct records *records;
    struct recall_setup setup;
    size_t current;         /* the generation that is open as the source of `trash` */
    struct restore trash;   /* its `home` is prepared when it is first used */
    struct restore archive; /* its source is closed if that archive has gone */
    char archive_path[PATH_MAX];
    char last_archive[PATH_MAX]; /* the one that the stream last used, or "" */
    bool has_used_trash, has_used_archive;

    size_t lost;           /* how many entries cannot come back */
    struct outcome losses; /* its reason names them */
};

/* From the best result to the worst. */
enum recalled {
    RECALLED_MOVED,
    RECALLED_WAITING, /* DIR had the entry already */
    RECALLED_REFUSED, /* DIR holds another entry of its name */
    RECALLED_MISSING, /* it is no longer in its archive */
    RECALLED_FOREIGN, /* its archive may belong to another copy of the stream, and is left alone */
    RECALLED_TAKEN,   /* the record has just gone: another --redo has taken it, or it was freed */
};

void recall_init(struct recall *recall, struct records *records, struct recall_setup setup);

bool recall_item(struct recall *recall, const struct item *item, enum recalled *result,
                 struct outcome *outcome);

/* Records, in the item's generation, that the earlier records of its entry are outdated. */
bool recall_outdate_earlier(struct recall *recall, const struct item *item,
                            struct outcome *outcome);

/* The reason for a loss after RECALLED_REFUSED. */
#define LOSS_NAME_IS_TAKEN "DIR holds another entry of this name"

/* Counts an entry that cannot come back, and adds it to the list of losses. */
void recall_note_loss(struct recall *recall, const char *entry, const char *why);

/* Makes the moves durable. */
bool recall_finish(struct recall *recall, struct outcome *outcome);
void recall_free(struct recall *recall);

#endif
