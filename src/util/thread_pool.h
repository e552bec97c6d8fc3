/*
 * Threads that run tasks, so that slow ones do not hold up the loop. With one thread, tasks run one
 * at a time and in order. Further threads start only when the queue is half full.
 *
 * Tasks may be posted from any thread. They wait until thread_pool_wake, which lets the loop choose
 * a moment when waking a thread costs it nothing. When the queue is full, or no thread can be had,
 * the poster runs the task itself: what is pending stays bounded, and no task is ever dropped.
 */
#ifndef HM_UTIL_THREAD_POOL_H
#define HM_UTIL_THREAD_POOL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define THREAD_POOL_MOST_THREADS 4

struct thread_pool_task {
    void (*run)(void *argument);
    void *argument;
};

struct thread_pool {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t threads[THREAD_POOL_MOST_THREADS];
    size_t thread_count, thread_limit;
    struct thread_pool_task *tasks;
    size_t capacity, first, count;
    bool closing;
};

void thread_pool_init(struct thread_pool *pool, size_t capacity, size_t thread_limit);
void thread_pool_post(struct thread_pool *pool, void (*run)(void *argument), void *argument);
size_t thread_pool_pending(struct thread_pool *pool);
void thread_pool_wake(struct thread_pool *pool);

/* Waits for every task, then frees the pool. */
void thread_pool_finish(struct thread_pool *pool);

#endif
