#include "config.h"

#include "util/helper.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "util/memory.h"
#include "util/message.h"

/* Set by us, since the default follows a limit that we inherit. */
#define STACK_SIZE ((size_t)1024 * 1024)

void helper_init(struct helper *helper, size_t capacity, size_t thread_limit)
{
    *helper = (struct helper){.mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .tasks = memory_zeroed(capacity + 1, sizeof *helper->tasks),
                              .capacity = capacity,
                              .thread_limit = capacity > 0 ? thread_limit : 0};
}

static void *work(void *argument)
{
    struct helper *helper = argument;
    pthread_mutex_lock(&helper->mutex);
    while (helper->count > 0 || !helper->closing) {
        if (helper->count == 0) {
            pthread_cond_wait(&helper->changed, &helper->mutex);
            continue;
        }
        struct helper_task task = helper->tasks[helper->first];
        helper->first = (helper->first + 1) % helper->capacity;
        helper->count--;
        pthread_mutex_unlock(&helper->mutex);
        task.run(task.argument);
        pthread_mutex_lock(&helper->mutex);
    }
    pthread_mutex_unlock(&helper->mutex);
    return NULL;
}

/* The thread inherits a full mask, so that signals always interrupt the loop's own wait. */
static int create_thread(struct helper *helper, const pthread_attr_t *attributes)
{
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    int error = pthread_sigmask(SIG_SETMASK, &all, &old);
    if (error == 0) {
        error = pthread_create(&helper->threads[helper->thread_count], attributes, work, helper);
        pthread_sigmask(SIG_SETMASK, &old, NULL);
    }
    return error;
}

static void start(struct helper *helper)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error == 0) {
        error = pthread_attr_setstacksize(&attributes, STACK_SIZE);
        if (error == 0)
            error = create_thread(helper, &attributes);
        pthread_attr_destroy(&attributes);
    }
    if (error == 0) {
        helper->thread_count++;
    } else {
        message_warn("cannot start a thread: %s; going on without it", strerror(error));
        helper->thread_limit = helper->thread_count;
    }
}

void helper_post(struct helper *helper, void (*run)(void *argument), void *argument)
{
    pthread_mutex_lock(&helper->mutex);
    bool short_handed = helper->thread_count == 0 || helper->count > helper->capacity / 2;
    if (short_handed && helper->thread_count < helper->thread_limit)
        start(helper);
    bool queued = helper->thread_count > 0 && helper->count < helper->capacity;
    if (queued) {
        size_t last = (helper->first + helper->count++) % helper->capacity;
        helper->tasks[last] = (struct helper_task){.run = run, .argument = argument};
    }
    pthread_mutex_unlock(&helper->mutex);
    if (!queued)
        run(argument);
}

size_t helper_pending(struct helper *helper)
{
    pthread_mutex_lock(&helper->mutex);
    size_t count = helper->count;
    pthread_mutex_unlock(&helper->mutex);
    return count;
}

void helper_wake(struct helper *helper)
{
    pthread_cond_broadcast(&helper->changed);
}

void helper_finish(struct helper *helper)
{
    pthread_mutex_lock(&helper->mutex);
    helper->closing = true;
    pthread_mutex_unlock(&helper->mutex);
    helper_wake(helper);
    for (size_t i = 0; i < helper->thread_count; i++)
        pthread_join(helper->threads[i], NULL);
    free(helper->tasks);
}
