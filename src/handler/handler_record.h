/*
 * What is stored of each handler process. --status shows it, and after a kill the next run uses it
 * to wait for that process.
 */
#ifndef HM_HANDLER_HANDLER_RECORD_H
#define HM_HANDLER_HANDLER_RECORD_H

#include "fs/dir.h"
#include "handler/session.h"

struct handler_record {
    struct session session; /* a leader of 0 means no process */
    char id[NAME_SIZE];     /* of its first payload, or "" for an idle worker */
    nanos since;
};

/* One record of a file. */
struct record_slot {
    int fd;
    size_t index;
    const char *path; /* for messages */
};

/* Safe after vfork, and so fails with errno only. */
bool handler_record_write(struct record_slot slot, const struct handler_record *record);

bool handler_record_read(struct record_slot slot, struct handler_record *record, bool *is_garbled,
                         struct outcome *outcome);

/*
 * Returns true if that handler, or anything that it started, is still at work. Where a reused pid
 * cannot be told from the handler's, a record counts for no longer than HANDLER_RECORD_DOUBT.
 */
bool handler_record_is_live(const struct handler_record *record);

#define HANDLER_RECORD_DOUBT HOUR

#endif
