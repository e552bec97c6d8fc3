/*
 * Allocation that does not fail: without memory the process ends at once. That is as safe as a
 * kill, and it keeps a shortage from ever being taken for bad input.
 */
#ifndef HM_UTIL_MEMORY_H
#define HM_UTIL_MEMORY_H

#include <stddef.h>

#include "util/outcome.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Makes cJSON allocate in the same way. */
void memory_init(void);

/* Returns a block that a library has just allocated, and ends the process if it is NULL. */
void *memory_check(void *block) __attribute__((returns_nonnull));

/* The caller frees each result. */
void *memory_alloc(size_t size);
void *memory_zeroed(size_t count, size_t size);
/*
 * Returns a buffer to read into. On some processors the kernel copies to an unaligned one three
 * times more slowly.
 */
void *memory_aligned(size_t size);
char *memory_string(const char *text);
char *memory_format(const char *format, ...) PRINTF_LIKE(1, 2);

/* Makes room for one more item in an array of `count`, which is NULL or came from here. */
void *memory_grow(void *array, size_t count, size_t item_size);

#endif
