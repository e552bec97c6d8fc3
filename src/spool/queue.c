#include "config.h"

#include "spool/queue.h"

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

#define SMALLEST_CAPACITY 64

size_t queue_length(const struct queue *queue)
{
    return queue->end - queue->first;
}

const char *queue_at(const struct queue *queue, size_t rank)
{
    return rank < queue_length(queue) ? queue->names[queue->first + rank] : NULL;
}

/* Finds the rank that the name has, or would have. */
static bool find(const struct queue *queue, const char *name, size_t *rank)
{
    size_t low = 0;
    size_t high = queue_length(queue);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(queue->names[queue->first + middle], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *rank = low;
    return low < queue_length(queue) && strcmp(queue->names[queue->first + low], name) == 0;
}

bool queue_contains(const struct queue *queue, const char *name)
{
    size_t rank;
    return find(queue, name, &rank);
}

static void make_room(struct queue *queue)
{
    if (queue->end < queue->capacity)
        return;
    size_t length = queue_length(queue);
    if (queue->first > 0)
        memmove(queue->names, queue->names + queue->first, length * sizeof(char *));
    queue->first = 0;
    queue->end = length;
    queue->capacity = length + length / 2 + SMALLEST_CAPACITY;
    queue->names = memory_check(realloc(queue->names, queue->capacity * sizeof(char *)));
}

void queue_add(struct queue *queue, const char *name)
{
    size_t rank;
    if (find(queue, name, &rank))
        return;
    size_t above = queue_length(queue) - rank;
    if (queue->first > 0 && rank < above) {
        queue->first--;
        memmove(queue->names + queue->first, queue->names + queue->first + 1,
                rank * sizeof(char *));
    } else {
        make_room(queue);
        char **gap = queue->names + queue->first + rank;
        memmove(gap + 1, gap, above * sizeof(char *));
        queue->end++;
    }
    queue->names[queue->first + rank] = memory_string(name);
}

void queue_append(struct queue *queue, const char *name)
{
    make_room(queue);
    queue->names[queue->end++] = memory_string(name);
}

static int compare_names(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

void queue_sort(struct queue *queue)
{
    if (queue_length(queue) == 0)
        return;
    qsort(queue->names + queue->first, queue_length(queue), sizeof(char *), compare_names);
    /* A directory that changes while it is read can show a name twice. */
    size_t last = queue->first;
    for (size_t i = last + 1; i < queue->end; i++) {
        if (strcmp(queue->names[i], queue->names[last]) == 0)
            free(queue->names[i]);
        else
            queue->names[++last] = queue->names[i];
    }
    queue->end = last + 1;
}

void queue_remove_first(struct queue *queue)
{
    free(queue->names[queue->first++]);
}

void queue_clear(struct queue *queue)
{
    while (queue_length(queue) > 0)
        queue_remove_first(queue);
    free(queue->names);
    *queue = (struct queue){0};
}
