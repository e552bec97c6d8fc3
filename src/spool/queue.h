/*
 * A set of names in byte order. It is kept in blocks, so that a change anywhere moves at most one
 * block's worth of pointers, however long the queue is.
 */
#ifndef HM_SPOOL_QUEUE_H
#define HM_SPOOL_QUEUE_H

#include <stdbool.h>
#include <stddef.h>

/* All zeroes is an empty queue. */
struct queue {
    struct queue_block **blocks;
    size_t block_count;
    size_t length;
};

/* Copies the name in, unless it is there already. The copy stays valid until it is removed. */
const char *queue_add(struct queue *queue, const char *name);

/* Returns whether it was there. */
bool queue_remove(struct queue *queue, const char *name);
void queue_clear(struct queue *queue);

bool queue_contains(const struct queue *queue, const char *name);

/* The lowest name above `name`, or NULL. Every name is above "". */
const char *queue_after(const struct queue *queue, const char *name);
const char *queue_first(const struct queue *queue);

#endif
