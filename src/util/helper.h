/*
 * A thread that runs tasks in order, so that slow ones do not hold up the loop.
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

struct helper_task {
    void (*run)(void *argument);
    void *argument;
};

struct helper {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_t thread;
    struct helper_task *tasks;
    size_t capacity, first, count;
    bool started, closing;
};

void helper_init(struct helper *helper, size_t capacity);
void helper_post(struct helper *helper, void (*run)(void *argument), void *argument);
size_t helper_pending(struct helper *helper);
void helper_wake(struct helper *helper);

/* Waits for every task, then frees the helper. */
void helper_finish(struct helper *helper);

#endif
