/*
 * Tells whether a file was opened while a batch's handler ran, where filesystem events can.
 * Whenever they cannot, the answer is yes.
 */
#ifndef HM_HANDLER_OPEN_WATCH_H
#define HM_HANDLER_OPEN_WATCH_H

#include <stdbool.h>
#include <stddef.h>

struct open_watch {
    int fd; /* -1 without events */
    struct watched_file {
        int number;
        bool *was_opened;
    } * files;
    size_t count;
};

void open_watch_init(struct open_watch *watch, bool wanted);
void open_watch_free(struct open_watch *watch);

/* From now on, an open of that file by any process counts for *was_opened. */
void open_watch_add(struct open_watch *watch, const char *path, bool *was_opened);

/* Brings *was_opened up to date, and stops watching its files. */
void open_watch_finish(struct open_watch *watch, const bool *was_opened);

#endif
