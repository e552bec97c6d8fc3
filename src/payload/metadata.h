/* Validates the text of metadata.json. Touches no file. */
#ifndef HM_PAYLOAD_METADATA_H
#define HM_PAYLOAD_METADATA_H

#include <cJSON.h>
#include <stdint.h>

#include "util/outcome.h"

#define METADATA_FILE "metadata.json"
#define METADATA_LARGEST ((size_t)64 * 1024)

/* A field that is absent or null is NULL. The strings belong to `tree`. */
struct metadata {
    cJSON *tree;
    const char *payload_file;
    const char *stream_id;
    const char *published;
    const char *hash_algorithm;
    const char *hash;
    const char *validation_type;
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
