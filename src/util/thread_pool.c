#include "config.h"

#include "util/thread_pool.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "util/memory.h"
#include "util/message.h"

/* Set by us, since the default follows a limit that we inherit. */
#define STACK_SIZE ((size_t)1024 * 1024)

void thread_pool_init(struct thread_pool *pool, size_t capacity, size_t thread_limit)
{
    *pool = (struct thread_pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .tasks = memory_zeroed(capacity + 1, sizeof *pool->tasks),
                                 .capacity = capacity,
                                 .thread_limit = capacity > 0 ? thread_limit : 0};
}

static void *work(void *argument)
{
    struct thread_pool *pool = argument;
    pthread_mutex_lock(&pool->mutex);
    while (pool->count > 0 || !pool->closing) {
        if (pool->count == 0) {
            pthread_cond_wait(&pool->changed, &pool->mutex);
            continue;
        }
        struct thread_pool_task task = pool->tasks[pool->first];
        pool->first = (pool->first + 1) % pool->capacity;
        pool->count--;
        pthread_mutex_unlock(&pool->mutex);
        task.run(task.argument);
        pthread_mutex_lock(&pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

/* The thread inherits a full mask, so that signals always interrupt the loop's own wait. */
static int create_thread(struct thread_pool *pool, const pthread_attr_t *attributes)
{
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    int error = pthread_sigmask(SIG_SETMASK, &all, &old);
    if (error == 0) {
        error = pthread_create(&pool->threads[pool->thread_count], attributes, work, pool);
        pthread_sigmask(SIG_SETMASK, &old, NULL);
    }
    return error;
}

static void start(struct thread_pool *pool)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error == 0) {
        error = pthread_attr_setstacksize(&attributes, STACK_SIZE);
        if (error == 0)
            error = create_thread(pool, &attributes);
        pthread_attr_destroy(&attributes);
    }
    if (error == 0) {
        pool->thread_count++;
    } else {
        message_warn("cannot start a thread: %s; going on without it", strerror(error));
        pool->thread_limit = pool->thread_count;
    }
}

void thread_pool_post(struct thread_pool *pool, void (*run)(void *argument), void *argument)
{
    pthread_mutex_lock(&pool->mutex);
    bool short_handed = pool->thread_count == 0 || pool->count > pool->capacity / 2;
    if (short_handed && pool->thread_count < pool->thread_limit)
        start(pool);
    bool queued = pool->thread_count > 0 && pool->count < pool->capacity;
    if (queued) {
        size_t last = (pool->first + pool->count++) % pool->capacity;
        pool->tasks[last] = (struct thread_pool_task){.run = run, .argument = argument};
    }
    pthread_mutex_unlock(&pool->mutex);
    if (!queued)
        run(argument);
}

size_t thread_pool_pending(struct thread_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    size_t count = pool->count;
    pthread_mutex_unlock(&pool->mutex);
    return count;
}

void thread_pool_wake(struct thread_pool *pool)
{
    pthread_cond_broadcast(&pool->changed);
}

void thread_pool_finish(struct thread_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->closing = true;
    pthread_mutex_unlock(&pool->mutex);
    thread_pool_wake(pool);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool->tasks);
}
