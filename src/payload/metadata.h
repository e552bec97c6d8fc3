/* Validates the text of metadata.json. Touches no file. */
#ifndef HM_PAYLOAD_METADATA_H
#define HM_PAYLOAD_METADATA_H

#include <stddef.h>
#include <stdint.h>

#include "util/outcome.h"

#define METADATA_FILE "metadata.json"
#define METADATA_LARGEST ((size_t)64 * 1024)

/* A field that is absent or null is NULL. */
struct metadata {
    char *payload_file;
    char *stream_id;
    char *published;
    char *hash_algorithm;
    char *hash;
    char *validation_type;
    bool has_bytes_count;
    int64_t bytes_count;
};

/*
 * `text` holds `length` bytes and a terminator, and is overwritten. On success payload_file is a
 * plain name. Call metadata_free either way.
 */
bool metadata_parse(struct metadata *metadata, char *text, size_t length, const char *folder_name,
                    struct outcome *outcome);
void metadata_free(struct metadata *metadata);

#endif
