#include "config.h"

#include "handler/worker.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/dir.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/text.h"

#define QUOTED_LONGEST 200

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

void worker_init(struct worker *worker)
{
    *worker = (struct worker){.requests = -1, .answers = -1};
}

bool worker_connect(struct worker *worker, struct child_streams *theirs, struct outcome *outcome)
{
    int requests[2];
    int answers[2] = {-1, -1};
    bool ok = fd_pipe(requests, PIPE_WRITE) && fd_pipe(answers, PIPE_READ);
    worker->requests = requests[PIPE_WRITE];
    worker->answers = answers[PIPE_READ];
    theirs->input = requests[PIPE_READ];
    theirs->reply = answers[PIPE_WRITE];
    return ok || outcome_errno(outcome, "cannot make pipes for a worker");
}

void worker_disconnect(struct worker *worker)
{
    worker_close_input(worker);
    fd_close(&worker->answers);
    worker_init(worker);
}

bool worker_can_take(const char *path, struct outcome *outcome)
{
    return text_is_printable(path) ||
           outcome_fail(outcome, OUTCOME_UNSUPPORTED,
                        "a worker cannot be sent %s: the path has control characters or is not "
                        "UTF-8; rename it",
                        path);
}

bool worker_is_ready(const struct worker *worker)
{
    return worker->requests >= 0 && worker->received_length == 0;
}

static void drop_request(struct worker *worker)
{
    free(worker->request);
    worker->request = NULL;
}

/* On failure the rest of the request stays, and errno is set. */
static bool send_some(struct worker *worker)
{
    ssize_t put =
        write(worker->requests, worker->request + worker->sent, worker->length - worker->sent);
    if (put < 0)
        return errno == EAGAIN;
    worker->sent += (size_t)put;
    if (worker->sent == worker->length)
        drop_request(worker);
    return true;
}

void worker_ask(struct worker *worker, const struct delivery *delivery)
{
    text_copy(worker->id, sizeof worker->id, delivery->payload->id);
    worker->request = delivery_request(delivery);
    worker->length = strlen(worker->request);
    worker->sent = 0;
    /* If this fails, worker_exchange meets the same failure and reports it. */
    (void)send_some(worker);
}

void worker_close_input(struct worker *worker)
{
    size_t fill;
    if (worker->requests >= 0 && *worker->id)
        worker->left_unread = fd_pipe_fill(worker->requests, &fill) && fill >= worker->sent;
    fd_close(&worker->requests);
    drop_request(worker);
}

void worker_watch(struct worker *worker, struct waitset *waitset)
{
    waitset_add(waitset, worker->answers, POLLIN, &worker->readable);
    if (worker->request)
        waitset_add(waitset, worker->requests, POLLOUT, NULL);
    if (!*worker->id && worker->received_length > 0)
        waitset_hurry(waitset);
}

static enum worker_news protocol_error(const struct worker *worker, const char *how,
                                       struct outcome *outcome)
{
    size_t length = worker->received_length;
    const char *newline = memchr(worker->received, '\n', length);
    if (newline)
        length = (size_t)(newline - worker->received);
    outcome_fail(outcome, OUTCOME_BAD_HANDLER,
                 "the worker broke the protocol: it wrote \"%.*s\", %s; see hm-consume-worker(7)",
                 length > QUOTED_LONGEST ? QUOTED_LONGEST : (int)length, worker->received, how);
    return WORKER_BROKEN;
}

static enum worker_news interpret(struct worker *worker, struct outcome *outcome)
{
    if (!*worker->id || worker->request)
        return protocol_error(worker, "when no answer was due", outcome);
    struct answer answer = answer_parse(worker->received, worker->received_length, worker->id);
    if (answer.kind == ANSWER_PARTIAL)
        return WORKER_SILENT;
    if (answer.kind == ANSWER_TOO_LONG)
        return protocol_error(worker, "which goes on past the limit of 4096 bytes", outcome);
    if (answer.kind == ANSWER_GARBLED)
        return protocol_error(
            worker, "which is not ok, fail or tempfail followed by this payload's id", outcome);

    bool temporary = answer.kind == ANSWER_TEMPFAIL;
    if (answer.kind == ANSWER_OK)
        outcome_clear(outcome);
    else
        outcome_fail(outcome, temporary ? OUTCOME_TEMPFAIL : OUTCOME_FAILED,
                     "the worker answered %s%s%.*s", temporary ? "tempfail" : "fail",
                     answer.reason_length ? ": " : "", (int)answer.reason_length, answer.reason);
    worker->received_length -= answer.length;
    memmove(worker->received, worker->received + answer.length, worker->received_length);
    worker->id[0] = '\0';
    worker->has_answered = true;
    return WORKER_ANSWERED;
}

static enum worker_news pipe_failed(struct outcome *outcome)
{
    if (errno == EPIPE)
        return WORKER_HUNG_UP;
    outcome_errno(outcome, "cannot use the pipe to a worker");
    return WORKER_BROKEN;
}

enum worker_news worker_exchange(struct worker *worker, bool exited, struct outcome *outcome)
{
    if (worker->request && !send_some(worker))
        return pipe_failed(outcome);
    if (worker->answers >= 0 && (worker->readable || exited)) {
        worker->readable = false;
        ssize_t got = read(worker->answers, worker->received + worker->received_length,
                           sizeof worker->received - worker->received_length);
        if (got < 0 && errno != EAGAIN)
            return pipe_failed(outcome);
        if (got > 0)
            worker->received_length += (size_t)got;
        if (got == 0)
            fd_close(&worker->answers);
    }
    enum worker_news news = worker->received_length ? interpret(worker, outcome) : WORKER_SILENT;
    return news == WORKER_SILENT && worker->answers < 0 ? WORKER_HUNG_UP : news;
}
