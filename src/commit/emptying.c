#include "config.h"

#include "commit/emptying.h"

#include <stdatomic.h>
#include <stdio.h>

#include "util/text.h"
#include "util/thread_pool.h"

/* Freeing blocks can wait for the disk, as under the discard option, so helpers join a long job. */
#define REMOVALS_PER_HELPER 16

struct removal {
    struct dir dir;
    enum emptying what;
    atomic_bool has_doomed, has_repeat;
    atomic_size_t count;
    struct thread_pool helpers;

    pthread_mutex_t mutex; /* guards the listing and its outcome */
    DIR *listing;
    struct outcome outcome;
};

static void remove_records(void *argument);

static bool take_name(struct removal *removal, struct record_name *taken)
{
    const char *name;
    pthread_mutex_lock(&removal->mutex);
    bool is_listed = dir_list_next(&removal->dir, removal->listing, &name, &removal->outcome);
    bool has_name = is_listed && name;
    if (has_name)
        text_copy(taken->text, sizeof taken->text, name);
    pthread_mutex_unlock(&removal->mutex);
    return has_name;
}

static void call_help_if_long(struct removal *removal)
{
    size_t count = ++removal->count;
    bool is_due = count % REMOVALS_PER_HELPER == 0;
    if (is_due && count / REMOVALS_PER_HELPER <= THREAD_POOL_MOST_THREADS)
        thread_pool_post(&removal->helpers, remove_records, removal);
}

static bool is_to_go(const struct removal *removal, char kind)
{
    if (removal->what == EMPTY_USELESS)
        return kind == RECORD_SPARE || kind == RECORD_WASTE;
    return kind != RECORD_REPEAT;
}

static void remove_record(const struct removal *removal, const char *record)
{
    if (*record == RECORD_WASTE) {
        (void)tree_remove(&removal->dir, record, OUTCOME_IGNORED);
        return;
    }
    /* --redo may be taking this very entry, and must get all of it or nothing. */
    struct record_name waste;
    snprintf(waste.text, sizeof waste.text, "%c_%s", RECORD_WASTE, create_new_name().text);
    (void)tree_discard(&removal->dir, record, waste.text, OUTCOME_IGNORED);
}

static void remove_records(void *argument)
{
    struct removal *removal = argument;
    for (struct record_name name; take_name(removal, &name);) {
        char kind = name.text[0];
        if (!generation_record_key(name.text))
            continue;
        if (kind == RECORD_DOOMED)
            removal->has_doomed = true;
        if (kind == RECORD_REPEAT)
            removal->has_repeat = true;
        if (is_to_go(removal, kind)) {
            remove_record(removal, name.text);
            call_help_if_long(removal);
        }
    }
}

bool emptying_run(const struct dir *hidden, const struct generation *generation, enum emptying what,
                  struct met *met, struct outcome *outcome)
{
    struct removal removal = {.what = what, .mutex = PTHREAD_MUTEX_INITIALIZER};
    *met = (struct met){0};
    if (!generation_open(&removal.dir, hidden, generation, outcome))
        return false;
    thread_pool_init(&removal.helpers, THREAD_POOL_MOST_THREADS);
    removal.listing = dir_list(&removal.dir, &removal.outcome);
    if (removal.listing)
        remove_records(&removal);
    thread_pool_finish(&removal.helpers);
    dir_list_close(&removal.listing);
    dir_close(&removal.dir);

    *met = (struct met){.doomed = removal.has_doomed, .repeat = removal.has_repeat};
    *outcome = removal.outcome;
    return outcome->kind == OUTCOME_OK;
}
