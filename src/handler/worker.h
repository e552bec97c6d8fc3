/*
 * The conversation with a worker: requests to its stdin, answers from its descriptor 3. Nothing
 * here blocks, and nothing here starts or ends the process.
 */
#ifndef HM_HANDLER_WORKER_H
#define HM_HANDLER_WORKER_H

#include <stddef.h>

#include "handler/child.h"

/* With its newline. */
#define ANSWER_LONGEST 4096

enum answer_kind {
    ANSWER_PARTIAL, /* more bytes could still make it an answer */
    ANSWER_GARBLED,
    ANSWER_TOO_LONG,
    ANSWER_OK,
    ANSWER_FAIL,
    ANSWER_TEMPFAIL,
};

struct answer {
    enum answer_kind kind;
    size_t length;      /* of the line, with its ending */
    const char *reason; /* points into the input, and is not terminated */
    size_t reason_length;
};

/* Judges the first line of `bytes` as the answer for the payload `id`. It is pure. */
struct answer answer_parse(const char *bytes, size_t length, const char *id);

struct worker {
    int requests, answers;
    char *request; /* NULL once it is all written */
    size_t length, sent;
    bool has_answered;  /* any request */
    bool left_unread;   /* its input was closed with none of the outstanding request read */
    char id[NAME_SIZE]; /* of the outstanding payload, or "" */
    char received[ANSWER_LONGEST];
    size_t received_length;
    bool readable;
};

enum worker_news {
    WORKER_SILENT,
    WORKER_ANSWERED, /* the outcome is its answer */
    WORKER_HUNG_UP,  /* it has closed a pipe, and can serve no more */
    WORKER_BROKEN,   /* the outcome says how */
};

void worker_init(struct worker *worker);

/* Makes the pipes. The caller closes the ends in *theirs, also on failure. */
bool worker_connect(struct worker *worker, struct child_streams *theirs, struct outcome *outcome);
void worker_disconnect(struct worker *worker);

/* Fails unless this path can be sent in JSON, and the id in it can come back in an answer. */
bool worker_can_take(const char *path, struct outcome *outcome);
bool worker_is_ready(const struct worker *worker);
void worker_ask(struct worker *worker, const struct delivery *delivery);

/* Tells the worker that nothing more will come. */
void worker_close_input(struct worker *worker);

void worker_watch(struct worker *worker, struct waitset *waitset);

/* Call on every pass. With `exited`, reads even if the wait saw nothing. */
enum worker_news worker_exchange(struct worker *worker, bool exited, struct outcome *outcome);

#endif
