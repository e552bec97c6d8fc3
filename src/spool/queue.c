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

/* Returns the last block whose first name is not above this one. */
static size_t find_block(const struct queue *queue, const char *name)
{
    size_t low = 0;
    size_t end = queue->block_count;
    while (low + 1 < end) {
        size_t middle = (low + end) / 2;
        if (strcmp(queue->blocks[middle]->names[0], name) <= 0)
            low = middle;
        else
            end = middle;
    }
    return low;
}

/* Returns the index of the first name in the block that is not below this one. */
static size_t find_index(const struct queue_block *block, const char *name)
{
    size_t low = 0;
    size_t end = block->count;
    while (low < end) {
        size_t middle = (low + end) / 2;
        if (strcmp(block->names[middle], name) < 0)
            low = middle + 1;
        else
            end = middle;
    }
    return low;
}

/* Returns whether the name is there, and sets *at to where it is or would go. */
static bool find(const struct queue *queue, const char *name, struct position *at)
{
    /* We try both ends first, because names mostly leave at the front and join at the back. */
    *at = (struct position){0};
    if (queue->length == 0)
        return false;
    int order = strcmp(name, queue_first(queue));
    if (order <= 0)
        return order == 0;
    const struct queue_block *last = queue->blocks[queue->block_count - 1];
    if (strcmp(name, last->names[last->count - 1]) > 0) {
        *at = (struct position){queue->block_count - 1, last->count};
        return false;
    }
    at->block = find_block(queue, name);
    const struct queue_block *block = queue->blocks[at->block];
    at->index = find_index(block, name);
    return at->index < block->count && strcmp(block->names[at->index], name) == 0;
}

static struct queue_block *insert_block(struct queue *queue, size_t at)
{
    const size_t size = sizeof(struct queue_block *);
    queue->blocks = memory_grow(queue->blocks, queue->block_count, size);
    memmove(queue->blocks + at + 1, queue->blocks + at, (queue->block_count - at) * size);
    queue->block_count++;
    queue->blocks[at] = memory_alloc(sizeof(struct queue_block));
    queue->blocks[at]->count = 0;
    return queue->blocks[at];
}

static void remove_block(struct queue *queue, size_t at)
{
    const size_t size = sizeof(struct queue_block *);
    free(queue->blocks[at]);
    queue->block_count--;
    memmove(queue->blocks + at, queue->blocks + at + 1, (queue->block_count - at) * size);
}

static void split_block(struct queue *queue, size_t at)
{
    struct queue_block *lower = queue->blocks[at];
    struct queue_block *upper = insert_block(queue, at + 1);
    lower->count = BLOCK_SIZE / 2;
    upper->count = BLOCK_SIZE / 2;
    memcpy(upper->names, lower->names + lower->count, upper->count * sizeof(char *));
}

const char *queue_add(struct queue *queue, const char *name)
{
    struct position at;
    if (find(queue, name, &at))
        return queue->blocks[at.block]->names[at.index];
    struct queue_block *block =
        queue->length > 0 ? queue->blocks[at.block] : insert_block(queue, 0);
    char *copy = memory_string(name);
    char **slot = block->names + at.index;
    memmove(slot + 1, slot, (block->count - at.index) * sizeof(char *));
    *slot = copy;
    block->count++;
    queue->length++;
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
    block->count--;
    queue->length--;
    memmove(slot, slot + 1, (block->count - at.index) * sizeof(char *));
    if (block->count == 0)
        remove_block(queue, at.block);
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
