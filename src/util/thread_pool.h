/*
 * Threads that run tasks, so that slow ones do not hold up the loop. With one thread, tasks run one
 * at a time and in order. Threads start when they are first needed.
 *
 * Tasks may be posted from any thread, and the poster bounds their number. If the system refuses
 * even one thread, the poster runs the task itself.
 */
#ifndef HM_UTIL_THREAD_POOL_H
#define HM_UTIL_THREAD_POOL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "util/clock.h"

#define THREAD_POOL_MOST_THREADS 12

struct thread_pool {
    pthread_mutex_t mutex;
    pthread_cond_t has_task, is_idle;
    pthread_t threads[THREAD_POOL_MOST_THREADS];
    size_t thread_count, thread_limit;
    struct task *first, *last;
    size_t unfinished; /* tasks that wait or run */
    bool closing;
};

void thread_pool_init(struct thread_pool *pool, size_t thread_limit);
void thread_pool_post(struct thread_pool *pool, void (*run)(void *argument), void *argument);

/* Waits at most that long for every task to finish, and returns whether they have. */
bool thread_pool_wait(struct thread_pool *pool, nanos longest);

/* Waits for every task, then ends the threads. */
void thread_pool_finish(struct thread_pool *pool);

#endif
