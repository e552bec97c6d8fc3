/*
 * Threads that run tasks, so that slow ones do not hold up the loop. With one thread, tasks run one
 * at a time and in order. Further threads start only when the queue is half full.
 *
 * Tasks may be posted from any thread. They wait until helper_wake, which lets the loop choose a
 * moment when waking a thread costs it nothing. When the queue is full, or no thread can be had,
 * the poster runs the task itself: what is pending stays bounded, and no task is ever dropped.
 */
#ifndef HM_UTIL_HELPER_H
#define HM_UTIL_HELPER_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define HELPER_MOST_THREADS 4

struct helper_task {
    void (*run)(void *argument);
    void *argument;
};

struct helper {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t threads[HELPER_MOST_THREADS];
    size_t thread_count, thread_limit;
    struct helper_task *tasks;
    size_t capacity, first, count;
    bool closing;
};

void helper_init(struct helper *helper, size_t capacity, size_t thread_limit);
void helper_post(struct helper *helper, void (*run)(void *argument), void *argument);
size_t helper_pending(struct helper *helper);
void helper_wake(struct helper *helper);

/* Waits for every task, then frees the helper. */
void helper_finish(struct helper *helper);

#endif
