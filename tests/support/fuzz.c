/* libFuzzer targets for what we parse ourselves. FUZZ_TARGET in the environment picks one. */
#include "config.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/record.h"
#include "handler/worker.h"
#include "payload/metadata.h"
#include "payload/name.h"
#include "spool/state.h"
#include "util/fd.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fuzz_metadata(char *text, size_t size)
{
    struct metadata metadata;
    struct outcome outcome;
    nanos published;
    if (metadata_parse(&metadata, text, size, "p_1", &outcome)) {
        const char *file = metadata.payload_file;
        assert(*file && !strchr(file, '/') && strcmp(file, "..") != 0 && strlen(file) < NAME_SIZE);
        assert(metadata.bytes_count >= 0);
        if (metadata.published)
            (void)clock_parse(metadata.published, &published);
    } else {
        assert(outcome.kind == OUTCOME_DAMAGED || outcome.kind == OUTCOME_UNSUPPORTED);
    }
    metadata_free(&metadata);
}

static void fuzz_name(char *text, size_t size)
{
    char name[NAME_SIZE];
    char id[NAME_SIZE];
    char shown[NAME_SIZE * TEXT_ESCAPE_GROWTH + 1];
    const char *other = text + size / 2;
    text_copy(name, sizeof name, text);
    name_id(name, id);
    assert(!strchr(id, '.') && name_compare_ids(id, name) == 0);
    assert((name_compare_ids(name, other) < 0) == (name_compare_ids(other, name) > 0));

    text_escape(shown, sizeof shown, name);
    assert(text_is_printable(shown) && (strcmp(shown, name) == 0) == text_is_printable(name));
    char *word = text_quote(name);
    assert(text_is_printable(word));
    free(word);
    char *lines = text_escape_lines(text, size);
    assert(text_is_utf8(lines) && !strchr(lines, '\033'));
    free(lines);
}

static void fuzz_duration(char *text, size_t size)
{
    (void)size;
    nanos duration;
    int64_t count;
    if (units_parse_duration(text, &duration))
        assert(duration > 0 && duration <= DURATION_LONGEST && *units_duration(duration).text);
    if (units_parse_count(text, 1, INT64_MAX, &count))
        assert(strcmp(units_count(count).text, text + strspn(text, "0")) == 0);
}

static void check_state(const struct spool *spool)
{
    struct state state;
    struct outcome outcome;
    struct handler_record handler;
    state_init(&state, spool);
    assert(state_open(&state, &outcome));
    assert(state.activity.phase != PHASE_HALTED);
    for (size_t slot = 0; slot < state.handler_count; slot++)
        assert(state_read_handler(&state, slot, &handler, &outcome) && handler.session.leader >= 0);
    assert(state.history.dead_letters_in_a_row >= 0 && !strchr(state.failure.name, '/'));
    (void)clock_format(state.failure.time);
    assert(state_reset(&state, &outcome));
    state_close(&state);
}

/* As they are, the bytes test the checks. Packed as fields, they reach what lies behind them. */
static void fuzz_state(char *text, size_t size)
{
    static const struct {
        const char *name;
        size_t field_counts[3];
    } files[] = {{"state", {4, 3, 5}}, {"activity", {5, 4, 3}}};
    char padded[RECORD_ROOM] = "";
    const char *fields[RECORD_MOST_FIELDS] = {padded};
    size_t room = sizeof padded - COUNT_OF(fields);
    memcpy(padded, text, size < room ? size : room);
    for (size_t i = 1; i < COUNT_OF(fields); i++)
        fields[i] = strchr(fields[i - 1], '\0') + 1;

    struct spool spool;
    struct outcome outcome;
    assert(spool_open(&spool, ".", &outcome) && spool_lock(&spool, &outcome));
    for (size_t i = 0; i < 2 * COUNT_OF(files); i++) {
        int fd = create_file(&spool.hidden, files[i / 2].name, &outcome);
        assert(fd_write_at(fd, text, size, 0) && ftruncate(fd, (off_t)size) == 0);
        for (size_t j = 0; i % 2 && j < COUNT_OF(files->field_counts); j++)
            assert(record_write(fd, j, fields, files[i / 2].field_counts[j]));
        fd_close(&fd);
        check_state(&spool);
    }
    spool_close(&spool);
}

static void fuzz_answer(char *text, size_t size)
{
    struct answer answer = answer_parse(text, size, "p_1");
    bool is_ok = text_starts_with(text, "ok p_1\n") || text_starts_with(text, "ok p_1\r\n");
    assert((answer.kind == ANSWER_OK) == is_ok);
    assert(answer.kind != ANSWER_PARTIAL || size < ANSWER_LONGEST);
    if (answer.kind < ANSWER_OK)
        return;
    assert(answer.length <= size && text[answer.length - 1] == '\n');
    assert(!memchr(answer.reason, '\n', answer.reason_length));
    /* However the pipe cuts an answer, no piece of it may be refused. */
    for (size_t cut = 0; cut < answer.length; cut++)
        assert(answer_parse(text, cut, "p_1").kind == ANSWER_PARTIAL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *name;
        void (*fuzz)(char *text, size_t size);
    } targets[] = {{"metadata", fuzz_metadata},
                   {"name", fuzz_name},
                   {"duration", fuzz_duration},
                   {"state", fuzz_state},
                   {"answer", fuzz_answer}};
    const char *chosen = getenv("FUZZ_TARGET");
    size_t i = 0;
    assert(chosen);
    while (strcmp(targets[i].name, chosen) != 0)
        assert(++i < COUNT_OF(targets));

    char *text = memory_zeroed(size + 1, 1);
    memcpy(text, data, size);
    targets[i].fuzz(text, size);
    free(text);
    return 0;
}
