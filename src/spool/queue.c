#include "config.h"

#include "spool/queue.h"

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

#define BLOCK_SIZE 128

/* Never empty, and never full between calls. */
struct queue_block {
    size_t count;
    char *names[BLOCK_SIZE];
};

struct position {
    size_t block, index;
};

/* Returns whether the name is there, and sets *at to where it is or would go. */
static bool find(const struct queue *queue, const char *name, struct position *at)
{
    /* We try both ends first, because names mostly leave at the front and join at the back. */
    *at = (struct position){0};
    int order = queue->length > 0 ? strcmp(name, queue_first(queue)) : -1;
    if (order <= 0)
        return order == 0;
    const struct queue_block *last = queue->blocks[queue->block_count - 1];
    if (strcmp(name, last->names[last->count - 1]) > 0) {
        *at = (struct position){queue->block_count - 1, last->count};
        return false;
    }
    for (size_t end = queue->block_count; at->block + 1 < end;) {
        size_t middle = (at->block + end) / 2;
        *(strcmp(queue->blocks[middle]->names[0], name) <= 0 ? &at->block : &end) = middle;
    }
    const struct queue_block *block = queue->blocks[at->block];
    for (size_t end = block->count; at->index < end;) {
        size_t middle = (at->index + end) / 2;
        if (strcmp(block->names[middle], name) < 0)
            at->index = middle + 1;
        else
            end = middle;
    }
    return at->index < block->count && strcmp(block->names[at->index], name) == 0;
}

static struct queue_block *insert_block(struct queue *queue, size_t at)
{
    const size_t size = sizeof(struct queue_block *);
    queue->blocks = memory_grow(queue->blocks, queue->block_count, size);
    memmove(queue->blocks + at + 1, queue->blocks + at, (queue->block_count++ - at) * size);
    queue->blocks[at] = memory_alloc(sizeof(struct queue_block));
    queue->blocks[at]->count = 0;
    return queue->blocks[at];
}

static void split_block(struct queue *queue, size_t at)
{
    struct queue_block *lower = queue->blocks[at];
    struct queue_block *upper = insert_block(queue, at + 1);
    lower->count = upper->count = BLOCK_SIZE / 2;
    memcpy(upper->names, lower->names + lower->count, upper->count * sizeof(char *));
}

const char *queue_add(struct queue *queue, const char *name)
{
    struct position at;
    if (find(queue, name, &at))
        return queue->blocks[at.block]->names[at.index];
    struct queue_block *block = queue->length++ ? queue->blocks[at.block] : insert_block(queue, 0);
    char **slot = block->names + at.index;
    memmove(slot + 1, slot, (block->count++ - at.index) * sizeof(char *));
    char *copy = *slot = memory_string(name);
    if (block->count == BLOCK_SIZE)
        split_block(queue, at.block);
    return copy;
}

bool queue_remove(struct queue *queue, const char *name)
{
    struct position at;
    if (!find(queue, name, &at))
        return false;
    struct queue_block *block = queue->blocks[at.block];
    char **slot = block->names + at.index;
    free(*slot);
    memmove(slot, slot + 1, (--block->count - at.index) * sizeof(char *));
    queue->length--;
    if (block->count == 0) {
        free(block);
        memmove(queue->blocks + at.block, queue->blocks + at.block + 1,
                (--queue->block_count - at.block) * sizeof(struct queue_block *));
    }
    return true;
}

void queue_clear(struct queue *queue)
{
    for (size_t i = 0; i < queue->block_count; i++) {
        for (size_t j = 0; j < queue->blocks[i]->count; j++)
            free(queue->blocks[i]->names[j]);
        free(queue->blocks[i]);
    }
    free(queue->blocks);
    *queue = (struct queue){0};
}

bool queue_contains(const struct queue *queue, const char *name)
{
    struct position at;
    return find(queue, name, &at);
}

const char *queue_after(const struct queue *queue, const char *name)
{
    struct position at;
    if (find(queue, name, &at))
        at.index++;
    if (queue->length > 0 && at.index == queue->blocks[at.block]->count)
        at = (struct position){.block = at.block + 1};
    return at.block < queue->block_count ? queue->blocks[at.block]->names[at.index] : NULL;
}

const char *queue_first(const struct queue *queue)
{
    return queue->length > 0 ? queue->blocks[0]->names[0] : NULL;
}
