#include "config.h"

#include "util/memory.h"

#include <cJSON.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE_ALIGNMENT 4096

void memory_init(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = memory_alloc, .free_fn = free});
}

void *memory_check(void *block)
{
    if (!block) {
        (void)fputs(PACKAGE ": out of memory. Free some and run again.\n", stderr);
        _exit(STATUS_SYSTEM);
    }
    return block;
}

void *memory_alloc(size_t size)
{
    return memory_check(malloc(size));
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_check(calloc(count, size));
}

void *memory_aligned(size_t size)
{
    void *block = NULL;
    return memory_check(posix_memalign(&block, PAGE_ALIGNMENT, size) == 0 ? block : NULL);
}

char *memory_string(const char *text)
{
    return memory_check(strdup(text));
}

char *memory_format(const char *format, ...)
{
    char *text = NULL;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    return memory_check(length < 0 ? NULL : text);
}

void *memory_grow(void *array, size_t count, size_t item_size)
{
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? memory_check(realloc(array, (count ? 2 * count : 1) * item_size)) : array;
}
