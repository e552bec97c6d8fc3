#include "config.h"

#include "handler/delivery.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/create.h"
#include "payload/name.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/text.h"
#include "util/units.h"

enum variable {
    PAYLOAD_ID,
    PAYLOAD_PATH,
    PAYLOAD_EXTENSION,
    PAYLOAD_NAME,
    BYTES_COUNT,
    PUBLISHED_TIMESTAMP,
    STREAM_ID,
    CONTENT_HASH_ALGORITHM,
    CONTENT_HASH,
    VALIDATION_TYPE,
    METADATA_PATH,
    ATTEMPT,
    REDELIVERED,
};

static const struct {
    const char *setting;
    const char *key;
} variables[DELIVERY_VARIABLES] = {
    [PAYLOAD_ID] = {"HM_PAYLOAD_ID=", "payloadId"},
    [PAYLOAD_PATH] = {"HM_PAYLOAD_PATH=", "payloadPath"},
    [PAYLOAD_EXTENSION] = {"HM_PAYLOAD_EXTENSION=", "payloadExtension"},
    [PAYLOAD_NAME] = {"HM_PAYLOAD_NAME=", "payloadName"},
    [BYTES_COUNT] = {"HM_BYTES_COUNT=", "bytesCount"},
    [PUBLISHED_TIMESTAMP] = {"HM_PUBLISHED_TIMESTAMP=", "publishedTimestamp"},
    [STREAM_ID] = {"HM_STREAM_ID=", "streamId"},
    [CONTENT_HASH_ALGORITHM] = {"HM_CONTENT_HASH_ALGORITHM=", "contentHashAlgorithm"},
    [CONTENT_HASH] = {"HM_CONTENT_HASH=", "contentHash"},
    [VALIDATION_TYPE] = {"HM_VALIDATION_TYPE=", "validationType"},
    [METADATA_PATH] = {"HM_METADATA_PATH=", "metadataPath"},
    [ATTEMPT] = {"HM_ATTEMPT=", "attempt"},
    [REDELIVERED] = {"HM_REDELIVERED=", "redelivered"},
};

/* Each variable's text, NULL where unknown, and storage for the ones that we compose. */
struct values {
    const char *of[DELIVERY_VARIABLES];
    char *metadata_path;
    struct short_text size, mtime, attempt;
};

char *delivery_beside(const char *path, const char *name)
{
    return memory_format("%.*s/%s", (int)(strrchr(path, '/') - path), path, name);
}

static void gather(struct values *values, const struct delivery *delivery)
{
    const struct payload *payload = delivery->payload;
    const struct metadata *metadata = &payload->metadata;
    const char *extension = name_extension(payload->file);
    values->metadata_path =
        payload_has_metadata(payload) ? delivery_beside(delivery->path, METADATA_FILE) : NULL;
    values->size = units_count(payload->file_status.st_size);
    values->mtime = clock_format(clock_from_timespec(payload->entry_status.st_mtim));
    values->attempt = units_count(delivery->attempt);

    const char **of = values->of;
    of[PAYLOAD_ID] = payload->id;
    of[PAYLOAD_PATH] = delivery->path;
    of[PAYLOAD_EXTENSION] = *extension ? extension : NULL;
    of[PAYLOAD_NAME] = payload->public_name;
    of[BYTES_COUNT] = values->size.text;
    of[PUBLISHED_TIMESTAMP] = metadata->published ? metadata->published : values->mtime.text;
    of[STREAM_ID] = metadata->stream_id;
    of[CONTENT_HASH_ALGORITHM] = metadata->hash_algorithm;
    of[CONTENT_HASH] = metadata->hash;
    of[VALIDATION_TYPE] = metadata->validation_type;
    of[METADATA_PATH] = values->metadata_path;
    of[ATTEMPT] = values->attempt.text;
    of[REDELIVERED] = delivery->redelivered ? "1" : "0";
}

void delivery_environment(const struct delivery *delivery, char *settings[DELIVERY_VARIABLES])
{
    struct values values;
    gather(&values, delivery);
    for (size_t i = 0; i < DELIVERY_VARIABLES; i++)
        settings[i] = memory_format("%s%s", variables[i].setting, values.of[i] ? values.of[i] : "");
    free(values.metadata_path);
}

bool delivery_owns_setting(const char *setting)
{
    for (size_t i = 0; i < DELIVERY_VARIABLES; i++) {
        if (text_starts_with(setting, variables[i].setting))
            return true;
    }
    return false;
}

static cJSON *make_field(size_t variable, const char *text)
{
    if (variable == REDELIVERED)
        return cJSON_CreateBool(text && *text == '1');
    return variable == BYTES_COUNT || variable == ATTEMPT ? cJSON_CreateRaw(text)
                                                          : text_to_json(text);
}

char *delivery_request(const struct delivery *delivery)
{
    struct values values;
    gather(&values, delivery);
    cJSON *request = cJSON_CreateObject();
    for (size_t i = 0; i < DELIVERY_VARIABLES; i++)
        cJSON_AddItemToObjectCS(request, variables[i].key, make_field(i, values.of[i]));
    char *json = memory_check(cJSON_PrintUnformatted(request));
    char *line = memory_format("%s\n", json);
    free(json);
    cJSON_Delete(request);
    free(values.metadata_path);
    return line;
}

/* Closes the file. */
static bool write_lines(int fd, const struct delivery *deliveries, size_t count)
{
    FILE *file = memory_check(fdopen(fd, "w"));
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        char *line = delivery_request(&deliveries[i]);
        ok = fputs(line, file) >= 0;
        free(line);
    }
    return fclose(file) == 0 && ok;
}

char *delivery_write_list(const struct dir *directory, const struct delivery *deliveries,
                          size_t count, struct outcome *outcome)
{
    struct stat readers = {0};
    for (size_t i = 0; i < count; i++)
        payload_limit_readers(deliveries[i].payload, &readers);
    char *path;
    int fd = create_temporary(directory, &readers, &path);
    if (fd >= 0 && write_lines(fd, deliveries, count))
        return path;
    outcome_errno(outcome, "cannot write the batch's list in %s", directory->path);
    if (outcome_lacks_space(outcome))
        outcome_append(
            outcome,
            "; a smaller --batch needs less room there, and a run without --batch needs none");
    if (fd >= 0)
        delivery_remove_list(&path);
    free(path);
    return NULL;
}

void delivery_remove_list(char **path)
{
    if (*path && unlink(*path) != 0 && errno != ENOENT)
        message_warn("cannot remove %s: %s", *path, strerror(errno));
    free(*path);
    *path = NULL;
}
