#include "config.h"

#include "payload/name.h"

#include <string.h>

#include "util/text.h"

bool name_is_entry(const char *name)
{
    return text_starts_with(name, ENTRY_PREFIX) && !text_ends_with(name, "~");
}

bool name_is_backup(const char *name)
{
    return text_starts_with(name, ENTRY_PREFIX) && strstr(name, ".~") && text_ends_with(name, "~");
}

bool name_is_sign_of_stream(const char *name)
{
    return name_is_entry(name) || strcmp(name, PRODUCER_DIRECTORY) == 0;
}

bool name_is_payload_file(const char *name)
{
    return text_starts_with(name, "payload.") && !text_ends_with(name, "~");
}

void name_id(const char *name, char id[NAME_SIZE])
{
    text_copy(id, NAME_SIZE, name);
    id[strcspn(id, ".")] = '\0';
}

const char *name_extension(const char *name)
{
    const char *dot = strchr(name, '.');
    return dot ? dot + 1 : "";
}

int name_compare_ids(const char *first, const char *second)
{
    size_t left = strcspn(first, ".");
    size_t right = strcspn(second, ".");
    int order = memcmp(first, second, left < right ? left : right);
    return order ? order : (left > right) - (left < right);
}
