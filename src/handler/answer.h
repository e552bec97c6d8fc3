/* Parses a worker's answer, as hm-consume-worker(7) defines it. Pure. */
#ifndef HM_HANDLER_ANSWER_H
#define HM_HANDLER_ANSWER_H

#include <stddef.h>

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

/* Judges the first line of `bytes` as the answer for the payload `id`. */
struct answer answer_parse(const char *bytes, size_t length, const char *id);

#endif
