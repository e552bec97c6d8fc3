#include "config.h"

#include "payload/name.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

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
    return text_starts_with(name, "payload.");
}

bool name_is_litter(const char *name)
{
    return *name == '.' || text_ends_with(name, "~") || strcasecmp(name, "Thumbs.db") == 0 ||
           strcasecmp(name, "desktop.ini") == 0 || strcmp(name, "@eaDir") == 0;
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

bool name_extends(const char *name, const char *original)
{
    const char *extension = name_extension(name);
    const char *stem = name_extension(original);
    /* Every extension extends an empty one, so there the id has to match as well. */
    if (!*stem)
        return *extension && name_compare_ids(name, original) == 0;
    if (!text_starts_with(extension, stem))
        return false;
    /* jsonl is a type of its own, not json with a suffix. */
    unsigned char next = (unsigned char)extension[strlen(stem)];
    return next && !isalnum(next);
}
