/* A set of names in byte order. Taking the lowest, and adding at either end, cost no shuffling. */
#ifndef HM_SPOOL_QUEUE_H
#define HM_SPOOL_QUEUE_H

#include <stdbool.h>
#include <stddef.h>

/* All zeroes is an empty queue. */
struct queue {
    char **names;
    size_t first, end, capacity;
};

size_t queue_length(const struct queue *queue);

/* The name at that rank, or NULL. It stays valid until it is removed. */
const char *queue_at(const struct queue *queue, size_t rank);
bool queue_contains(const struct queue *queue, const char *name);

/* Copies the name in, unless it is there already. */
void queue_add(struct queue *queue, const char *name);

/* For a whole listing: append in any order, then sort before any other call. */
void queue_append(struct queue *queue, const char *name);
void queue_sort(struct queue *queue);

void queue_remove_first(struct queue *queue);
void queue_clear(struct queue *queue);

#endif
