#include "config.h"

#include "loop/window.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/fd.h"
#include "util/memory.h"
#include "util/outcome.h"
#include "util/text.h"

static struct batch *insert_after(struct window *window, struct batch *previous,
                                  enum batch_state state)
{
    struct batch *batch = memory_zeroed(1, sizeof *batch);
    batch->previous = previous;
    batch->next = previous ? previous->next : NULL;
    *(batch->previous ? &batch->previous->next : &window->first) = batch;
    *(batch->next ? &batch->next->previous : &window->last) = batch;
    window->length++;
    batch->attempt = 1;
    batch->result.output = -1;
    batch->state = state;
    return batch;
}

struct batch *window_open_batch(struct window *window)
{
    struct batch *batch = insert_after(window, window->last, BATCH_VERIFYING);
    batch->may_grow = true;
    return batch;
}

static void append(struct batch *batch, struct entry entry)
{
    batch->entries = memory_grow(batch->entries, batch->count, sizeof *batch->entries);
    batch->entries[batch->count++] = entry;
}

void window_admit(struct window *window, struct batch *batch, const char *name)
{
    ASSERT(batch->may_grow && batch->state == BATCH_VERIFYING);
    append(batch, (struct entry){.name = queue_add(&window->names, name)});
}

void window_split(struct window *window, struct batch *batch, size_t index)
{
    struct batch *rest = insert_after(window, batch, BATCH_WAITING);
    for (size_t i = index; i < batch->count; i++)
        append(rest, batch->entries[i]);
    rest->may_grow = batch->may_grow;
    batch->may_grow = false;
    rest->waits_for_previous = true;
    rest->is_half = batch->is_half;
    rest->attempt = batch->attempt;
    rest->tempfails = batch->tempfails;
    batch->count = index;
}

void window_remove(struct window *window, struct batch *batch, size_t count)
{
    ASSERT(!batch->is_on_thread && batch->state != BATCH_RUNNING && count <= batch->count);
    for (size_t i = 0; i < count; i++)
        queue_remove(&window->names, batch->entries[i].name);
    batch->count -= count;
    if (batch->count > 0) {
        memmove(batch->entries, batch->entries + count, batch->count * sizeof *batch->entries);
        batch->verified -= count;
        return;
    }
    if (batch->next) {
        batch->next->waits_for_previous &= batch->waits_for_previous;
        batch->next->follows_kept_entry |= batch->follows_kept_entry;
    }
    *(batch->previous ? &batch->previous->next : &window->first) = batch->next;
    *(batch->next ? &batch->next->previous : &window->last) = batch->previous;
    window->length--;
    free(batch->entries);
    free(batch);
}

bool window_has_state(const struct window *window, enum batch_state state)
{
    const struct batch *batch = window->first;
    while (batch && batch->state != state)
        batch = batch->next;
    return batch != NULL;
}

/* This is the diagram in src/README. */
static bool is_transition(enum batch_state from, enum batch_state to)
{
#define TO(state) (1U << BATCH_##state)
    static const unsigned allowed[] = {
        [BATCH_WAITING] = TO(VERIFYING),
        [BATCH_VERIFYING] = TO(COPYING) | TO(READY) | TO(ANSWERED),
        [BATCH_COPYING] = TO(READY) | TO(ANSWERED),
        [BATCH_READY] = TO(RUNNING) | TO(ANSWERED) | TO(WAITING),
        [BATCH_RUNNING] = TO(CLEARING),
        [BATCH_CLEARING] = TO(ANSWERED),
        [BATCH_ANSWERED] = TO(WAITING) | TO(WRITING) | TO(AWAITING_READER) | TO(COMMITTING),
        [BATCH_WRITING] = TO(WAITING) | TO(AWAITING_READER) | TO(COMMITTING),
        [BATCH_AWAITING_READER] = TO(COMMITTING),
        [BATCH_COMMITTING] = TO(WAITING),
    };
    return (allowed[from] >> to & 1) != 0;
}

void batch_set_state(struct batch *batch, enum batch_state state)
{
    ASSERT(!batch->is_on_thread && is_transition(batch->state, state));
    batch->state = state;
    batch->since = clock_now();
    ASSERT(!batch->waits_for_previous || state == BATCH_WAITING);
    ASSERT(!batch->is_half || !batch->may_grow);
    ASSERT(!batch->was_sent || batch_is_past_start(batch));
    ASSERT(!batch->follows_kept_entry || state != BATCH_RUNNING);
}

bool batch_is_past_start(const struct batch *batch)
{
    return batch->state != BATCH_WAITING && batch->state != BATCH_VERIFYING &&
           batch->state != BATCH_COPYING && batch->state != BATCH_READY;
}

void batch_drop_payload(struct payload **payload)
{
    payload_close(*payload);
    *payload = NULL;
}

void batch_end_attempt(struct batch *batch)
{
    ASSERT(!batch->is_on_thread && batch->state != BATCH_RUNNING);
    while (batch->verified > 0)
        batch_drop_payload(&batch->entries[--batch->verified].payload);
    batch_drop_payload(&batch->candidate);
    fd_close(&batch->result.output);
    batch->result = (struct handler_result){.output = -1};
    outcome_clear(&batch->trouble);
    batch->argument_size = 0;
    batch->copies = (struct batch_copies){.workdir = batch->copies.workdir};
    batch->may_grow = batch->was_sent = batch->ended_before_stop = false;
}

void batch_put_back(struct batch *batch)
{
    batch_end_attempt(batch);
    batch_set_state(batch, BATCH_WAITING);
}

char *batch_path(const struct batch *batch, size_t index)
{
    const struct payload *payload = batch->entries[index].payload;
    const struct workdir *workdir = batch->copies.workdir;
    return workdir ? copy_path(payload, workdir->path) : memory_string(payload->path);
}

int batch_input(const struct batch *batch, size_t index)
{
    const struct workdir *workdir = batch->copies.workdir;
    return workdir ? workdir->stand_in : batch->entries[index].payload->fd;
}

const char *batch_leftovers(const struct batch *batch)
{
    const struct workdir *workdir = batch->copies.workdir;
    return workdir && workdir->traces.has_leftovers ? workdir->path : NULL;
}

struct contents batch_stderr(const struct batch *batch)
{
    struct contents text = {.bytes = batch->result.stderr_bytes,
                            .length = batch->result.stderr_length};
    for (size_t i = 0; text.length > 0 && i < batch->verified; i++)
        payload_limit_readers(batch->entries[i].payload, &text.model);
    return text;
}

struct batch_label batch_label(const struct batch *batch)
{
    struct batch_label label;
    if (batch->count == 1)
        text_copy(label.text, sizeof label.text, batch->entries->name);
    else
        snprintf(label.text, sizeof label.text, "%s to %s (%zu payloads)", batch->entries->name,
                 batch->entries[batch->count - 1].name, batch->count);
    return label;
}
