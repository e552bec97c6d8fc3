#include "config.h"

#include "handler/answer.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "fs/dir.h"
#include "util/memory.h"

static const struct verb {
    const char *word;
    enum answer_kind kind;
    bool takes_reason;
} verbs[] = {
    {"ok", ANSWER_OK, false},
    {"fail", ANSWER_FAIL, true},
    {"tempfail", ANSWER_TEMPFAIL, true},
};

/* Returns true if the line is this verb's answer or, for an unfinished line, the start of it. */
static bool matches(const struct verb *verb, const char *id, const char *line, size_t length,
                    bool finished, struct answer *answer)
{
    char head[sizeof "tempfail " + NAME_SIZE];
    snprintf(head, sizeof head, "%s %s", verb->word, id);
    size_t head_length = strlen(head);
    if (length < head_length)
        return !finished && memcmp(line, head, length) == 0;
    if (memcmp(line, head, head_length) != 0)
        return false;
    if (length == head_length)
        return true;
    answer->reason = line + head_length + 1;
    answer->reason_length = length - head_length - 1;
    return verb->takes_reason && line[head_length] == ' ';
}

struct answer answer_parse(const char *bytes, size_t length, const char *id)
{
    if (length > ANSWER_LONGEST)
        length = ANSWER_LONGEST;
    const char *newline = memchr(bytes, '\n', length);
    if (!newline && length == ANSWER_LONGEST)
        return (struct answer){.kind = ANSWER_TOO_LONG};

    size_t line = newline ? (size_t)(newline - bytes) : length;
    struct answer answer = {.length = line + 1, .reason = ""};
    if (line > 0 && bytes[line - 1] == '\r')
        line--;
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (matches(&verbs[i], id, bytes, line, newline != NULL, &answer)) {
            answer.kind = newline ? verbs[i].kind : ANSWER_PARTIAL;
            return answer;
        }
    }
    return (struct answer){.kind = ANSWER_GARBLED};
}
