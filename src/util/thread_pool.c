#include "config.h"

#include "util/thread_pool.h"

#include <stdlib.h>

#include "util/memory.h"
#include "util/signals.h"

/* We set the size ourselves, because the default follows a limit that we inherit. */
#define STACK_SIZE ((size_t)2 * 1024 * 1024)

struct task {
    struct task *next;
    void (*run)(void *argument);
    void *argument;
};

void thread_pool_init(struct thread_pool *pool, size_t thread_limit)
{
    *pool = (struct thread_pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .has_task = PTHREAD_COND_INITIALIZER,
                                 .is_idle = PTHREAD_COND_INITIALIZER,
                                 .thread_limit = thread_limit};
}

static void *work(void *argument)
{
    struct thread_pool *pool = argument;
    pthread_mutex_lock(&pool->mutex);
    while (pool->first || !pool->closing) {
        struct task *task = pool->first;
        if (!task) {
            pthread_cond_wait(&pool->has_task, &pool->mutex);
            continue;
        }
        pool->first = task->next;
        pthread_mutex_unlock(&pool->mutex);
        task->run(task->argument);
        free(task);
        pthread_mutex_lock(&pool->mutex);
        if (--pool->unfinished == 0)
            pthread_cond_broadcast(&pool->is_idle);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

static bool start_thread(struct thread_pool *pool)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    /* The thread inherits the full mask, so signals always reach the loop's own thread. */
    sigset_t mask = signals_block();
    bool ok = pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0 &&
              pthread_create(&pool->threads[pool->thread_count], &attributes, work, pool) == 0;
    signals_restore(&mask);
    pthread_attr_destroy(&attributes);
    return ok;
}

void thread_pool_post(struct thread_pool *pool, void (*run)(void *argument), void *argument)
{
    pthread_mutex_lock(&pool->mutex);
    if (pool->unfinished >= pool->thread_count && pool->thread_count < pool->thread_limit &&
        start_thread(pool))
        pool->thread_count++;
    bool has_thread = pool->thread_count > 0;
    if (has_thread) {
        struct task *task = memory_alloc(sizeof *task);
        *task = (struct task){.run = run, .argument = argument};
        *(pool->first ? &pool->last->next : &pool->first) = task;
        pool->last = task;
        pool->unfinished++;
        pthread_cond_signal(&pool->has_task);
    }
    pthread_mutex_unlock(&pool->mutex);
    if (!has_thread)
        run(argument);
}

bool thread_pool_wait(struct thread_pool *pool, nanos longest)
{
    struct timespec deadline = clock_to_timespec(clock_wall() + longest);
    pthread_mutex_lock(&pool->mutex);
    for (int error = 0; pool->unfinished > 0 && error == 0;)
        error = pthread_cond_timedwait(&pool->is_idle, &pool->mutex, &deadline);
    bool is_idle = pool->unfinished == 0;
    pthread_mutex_unlock(&pool->mutex);
    return is_idle;
}

void thread_pool_finish(struct thread_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    while (pool->unfinished > 0)
        pthread_cond_wait(&pool->is_idle, &pool->mutex);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_task);
    pthread_mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
}
