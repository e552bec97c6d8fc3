#include "config.h"

#include "loop/copying.h"

#include <stdlib.h>
#include <string.h>

#include "commit/rounds.h"
#include "handler/input.h"

#define NO_COPY_ADVICE "If the handler only reads its payload, --no-copy runs it without a copy"

/* Returns what the copies of all attempts with a handler take. */
static struct usage in_flight(const struct run *run)
{
    struct usage sum = {0};
    for (const struct batch *batch = run->window.first; batch; batch = batch->next) {
        if (batch->state == BATCH_RUNNING || batch->state == BATCH_CLEARING)
            tree_add_usage(&sum, batch->copies.size);
    }
    return sum;
}

bool copying_fits(struct run *run, struct batch *batch, const struct payload *payload)
{
    struct batch_copies *copies = &batch->copies;
    if (run->settings->no_copy || run->batch_size == 1)
        return true;
    if (batch->verified == 0) {
        copies->room = copier_room(&run->copier, in_flight(run));
        copies->size = (struct usage){0};
    }
    tree_add_usage(&copies->size, copy_estimate(payload));
    return batch->verified == 0 || !tree_exceeds(copies->size, copies->room);
}

size_t copying_path_length(const struct run *run, const struct payload *payload)
{
    if (run->settings->no_copy)
        return strlen(payload->path);
    size_t home = strlen(run->spool->dir.path);
    if (home < strlen(create_tmpdir()))
        home = strlen(create_tmpdir());
    size_t inside = payload->is_folder ? strlen("/") + strlen(payload->public_name) : 0;
    return home + WORKDIR_PATH_LENGTH + strlen(payload->name) + inside;
}

static size_t count_held(const struct batch *batch)
{
    size_t count = 0;
    while (count < batch->count &&
           workdir_holds(batch->copies.workdir, count, batch->entries[count].payload))
        count++;
    return count;
}

/* The first entry may always go. It is no failure if a later one exceeds the room. */
static bool add_missing(struct batch *batch, struct outcome *outcome)
{
    struct workdir *workdir = batch->copies.workdir;
    while (workdir->count < batch->count) {
        const struct payload *payload = batch->entries[workdir->count].payload;
        if (workdir->count > 0 && !workdir_has_room(workdir, payload))
            return true;
        if (!workdir_add(workdir, payload, outcome))
            return false;
    }
    return true;
}

static bool needs_stand_in(const struct batch *batch)
{
    const struct run *run = batch->run;
    bool is_on_smb = run->spool->volume == VOLUME_SMB && !batch->copies.workdir->is_temporary;
    return is_on_smb && run->handler_setup.command->mode == COMMAND_PER_PAYLOAD;
}

static void add_stand_in(struct batch *batch)
{
    struct workdir *workdir = batch->copies.workdir;
    char *path = batch_path(batch, 0);
    workdir->stand_in = input_make_stand_in(path, &workdir->cancel);
    free(path);
}

/* On the copier's thread. Keeps the copies that were made ahead, as far as they still fit. */
static void fill(struct batch *batch)
{
    struct workdir *workdir = batch->copies.workdir;
    struct outcome *outcome = &batch->trouble;
    bool ok = workdir_begin(workdir, batch->copies.of_others, outcome) &&
              workdir_truncate(workdir, count_held(batch), outcome);
    if (ok && !add_missing(batch, outcome) && workdir->count > 0) {
        /* The entries before the failure go on, and the next batch meets it again. */
        bool can_go_on = !outcome_lacks_space(outcome) && !workdir->traces.has_debris;
        if (can_go_on)
            outcome_clear(outcome);
    }
    workdir_end(workdir);
    /* The next try must find the room free. */
    if (outcome->kind != OUTCOME_OK)
        workdir_discard(workdir);
    else if (needs_stand_in(batch))
        add_stand_in(batch);
}

/* Leaves the first `count` entries in the batch. The rest wait behind it. */
static void shorten(struct run *run, struct batch *batch, size_t count)
{
    if (count == batch->count)
        return;
    while (batch->verified > count)
        batch_drop_payload(&batch->entries[--batch->verified].payload);
    window_split(&run->window, batch, count);
}

/* Prepares another try for a copy that found no room. Returns false if there is none to make. */
static bool find_room(struct run *run, struct batch *batch)
{
    struct batch_copies *copies = &batch->copies;
    bool was_in_dir = !run->copier.is_temporary && !copies->dir_error;
    if (was_in_dir && !batch->has_asked_for_room && rounds_ask_for_room(&run->trash)) {
        batch->has_asked_for_room = true;
        return true;
    }
    if (was_in_dir) {
        copies->dir_error = batch->trouble.error;
        return true;
    }
    bool had_company = copies->of_others.inodes > 0;
    if (!had_company && batch->count == 1)
        return false;
    if (had_company)
        copies->must_be_alone = true;
    else
        shorten(run, batch, (batch->count + 1) / 2);
    copies->dir_error = 0;
    return true;
}

static void give_up(struct run *run, struct batch *batch)
{
    struct outcome *trouble = &batch->trouble;
    if (batch->copies.dir_error) {
        trouble->error = batch->copies.dir_error;
        outcome_append(trouble, "; and %s has no room for the handler's copy either: %s",
                       run->spool->dir.path, strerror(trouble->error));
    }
    if (trouble->kind == OUTCOME_SYSTEM)
        outcome_append(trouble, ". " NO_COPY_ADVICE);
    shorten(run, batch, 1);
    batch_set_state(batch, BATCH_ANSWERED);
}

static void conclude(struct run *run, struct batch *batch)
{
    struct batch_copies *copies = &batch->copies;
    copies->was_tried = false;
    if (batch->trouble.kind == OUTCOME_OK) {
        shorten(run, batch, copies->workdir->count);
        copies->size = copies->workdir->size;
        batch->started = clock_now();
        batch_set_state(batch, BATCH_READY);
        return;
    }
    /* If TMPDIR fails in whatever way, the lack of room in DIR still stands. */
    bool lacks_room = outcome_lacks_space(&batch->trouble) ||
                      (copies->dir_error && batch->trouble.kind == OUTCOME_SYSTEM);
    if (lacks_room && find_room(run, batch))
        outcome_clear(&batch->trouble);
    else
        give_up(run, batch);
    waitset_hurry(&run->waitset);
}

static bool must_wait(struct run *run, const struct batch *batch, struct usage of_others)
{
    if (run->trash.wants_room || run->trash.is_full)
        return true;
    if (of_others.inodes == 0)
        return false;
    struct usage needed = copy_estimate(batch->entries->payload);
    return batch->copies.must_be_alone ||
           tree_exceeds(needed, copier_room(&run->copier, of_others));
}

/* Checking more than one copy would take too long for the loop's thread. */
static bool was_made_ahead(const struct run *run, const struct batch *batch)
{
    if (batch->count > 1 || copier_is_busy(&run->copier))
        return false;
    return batch->copies.workdir->count == 1 && count_held(batch) == 1;
}

static void start(struct run *run, struct batch *batch)
{
    struct batch_copies *copies = &batch->copies;
    copies->of_others = in_flight(run);
    if (must_wait(run, batch, copies->of_others))
        return;
    copier_release(&run->copier, &copies->workdir);
    bool is_temporary = run->copier.is_temporary || copies->dir_error;
    copies->workdir =
        copier_take(&run->copier, batch->entries->name, is_temporary, &batch->trouble);
    copies->was_tried = true;
    if (copies->workdir && !was_made_ahead(run, batch))
        run_offload(run, batch, fill);
}

void copying_advance(struct run *run, struct batch *batch)
{
    if (batch->state != BATCH_COPYING || batch->is_on_thread)
        return;
    if (!batch->copies.was_tried)
        start(run, batch);
    if (batch->copies.was_tried && !batch->is_on_thread)
        conclude(run, batch);
}

/* A batch that waits would come first. After one that needed no handler, the next may need none. */
static bool expects_new_attempt(const struct run *run)
{
    if (window_has_state(&run->window, BATCH_WAITING))
        return false;
    return run->window.last && run->window.last->was_sent;
}

void copying_start_ahead(struct run *run)
{
    const struct prefetch *prefetch = &run->prefetch;
    /* On SMB, a second reader can move an entry's time; see volume_close_promptly. */
    if (run->settings->no_copy || run->spool->volume == VOLUME_SMB)
        return;
    if (run->copier.ahead || prefetch->count == 0 || !expects_new_attempt(run))
        return;
    const char *next = arrivals_next(&run->arrivals);
    if (!next || strcmp(next, prefetch->first->name) != 0)
        return;
    int64_t allowed = run->settings->count - run->admitted;
    size_t count = (int64_t)prefetch->count < allowed ? prefetch->count : (size_t)allowed;
    copier_start_ahead(&run->copier, prefetch->first, count, in_flight(run));
}

void copying_cancel(struct run *run)
{
    copier_expect(&run->copier, NULL);
    for (struct batch *batch = run->window.first; batch; batch = batch->next) {
        if (batch->state == BATCH_COPYING && batch->copies.workdir)
            batch->copies.workdir->cancel = true;
    }
}

static void clear(struct batch *batch)
{
    workdir_clear(batch->copies.workdir);
}

void copying_clear(struct run *run, struct batch *batch)
{
    struct workdir *workdir = batch->copies.workdir;
    if (!workdir)
        return;
    if (workdir_is_quick_to_clear(workdir))
        clear(batch);
    else
        run_offload(run, batch, clear);
}

void copying_release(struct run *run, struct batch *batch, bool stays)
{
    if (stays && batch_leftovers(batch)) {
        workdir_free(batch->copies.workdir);
        batch->copies.workdir = NULL;
    }
    copier_release(&run->copier, &batch->copies.workdir);
}
