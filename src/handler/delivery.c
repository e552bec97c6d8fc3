#include "config.h"

#include "handler/delivery.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/create.h"
#include "payload/name.h"
#include "util/fd.h"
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
    enum {
        TEXT,
        NUMBER,
        REPEAT_FLAG
    } type;
} variables[DELIVERY_VARIABLES] = {
    [PAYLOAD_ID] = {"HM_PAYLOAD_ID=", "payloadId", TEXT},
    [PAYLOAD_PATH] = {"HM_PAYLOAD_PATH=", "payloadPath", TEXT},
    [PAYLOAD_EXTENSION] = {"HM_PAYLOAD_EXTENSION=", "payloadExtension", TEXT},
    [PAYLOAD_NAME] = {"HM_PAYLOAD_NAME=", "payloadName", TEXT},
    [BYTES_COUNT] = {"HM_BYTES_COUNT=", "bytesCount", NUMBER},
    [PUBLISHED_TIMESTAMP] = {"HM_PUBLISHED_TIMESTAMP=", "publishedTimestamp", TEXT},
    [STREAM_ID] = {"HM_STREAM_ID=", "streamId", TEXT},
    [CONTENT_HASH_ALGORITHM] = {"HM_CONTENT_HASH_ALGORITHM=", "contentHashAlgorithm", TEXT},
    [CONTENT_HASH] = {"HM_CONTENT_HASH=", "contentHash", TEXT},
    [VALIDATION_TYPE] = {"HM_VALIDATION_TYPE=", "validationType", TEXT},
    [METADATA_PATH] = {"HM_METADATA_PATH=", "metadataPath", TEXT},
    [ATTEMPT] = {"HM_ATTEMPT=", "attempt", NUMBER},
    [REDELIVERED] = {"HM_REDELIVERED=", "redelivered", REPEAT_FLAG},
};

/* Each variable's text, NULL where unknown, and storage for the ones that we compose. */
struct values {
    const char *of[DELIVERY_VARIABLES];
    char *name, *metadata_path;
    struct short_text size, mtime, attempt;
};

static void gather(struct values *values, const struct delivery *delivery)
{
    const struct payload *payload = delivery->payload;
    const struct metadata *metadata = &payload->metadata;
    const char *extension = name_extension(payload->file);
    values->name = memory_format("%s%s%s", payload->id, *extension ? "." : "", extension);
    values->metadata_path = payload_has_metadata(payload)
                                ? memory_format("%s/" METADATA_FILE, payload->folder.path)
                                : NULL;
    values->size = units_count(payload->file_status.st_size);
    values->mtime = clock_format(clock_from_timespec(payload->entry_status.st_mtim));
    values->attempt = units_count(delivery->attempt);

    const char **of = values->of;
    of[PAYLOAD_ID] = payload->id;
    of[PAYLOAD_PATH] = payload->path;
    of[PAYLOAD_EXTENSION] = *extension ? extension : NULL;
    of[PAYLOAD_NAME] = values->name;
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

static void release(struct values *values)
{
    free(values->name);
    free(values->metadata_path);
}

void delivery_environment(const struct delivery *delivery, char *settings[DELIVERY_VARIABLES])
{
    struct values values;
    gather(&values, delivery);
    for (size_t i = 0; i < DELIVERY_VARIABLES; i++)
        settings[i] = memory_format("%s%s", variables[i].setting, values.of[i] ? values.of[i] : "");
    release(&values);
}

bool delivery_owns_setting(const char *setting)
{
    for (size_t i = 0; i < DELIVERY_VARIABLES; i++) {
        if (text_starts_with(setting, variables[i].setting))
            return true;
    }
    return false;
}

/* Refers to the text where it can, since copies are most of what a request costs. */
static cJSON *make_field(size_t variable, const char *text)
{
    if (variables[variable].type == REPEAT_FLAG)
        return cJSON_CreateBool(text && *text == '1');
    if (variables[variable].type == NUMBER)
        return cJSON_CreateRaw(text);
    return text && text_is_utf8(text) ? cJSON_CreateStringReference(text) : text_to_json(text);
}

static void compose(const struct delivery *delivery, char line[DELIVERY_LONGEST_REQUEST])
{
    struct values values;
    gather(&values, delivery);
    cJSON *request = cJSON_CreateObject();
    for (size_t i = 0; i < DELIVERY_VARIABLES; i++)
        cJSON_AddItemToObjectCS(request, variables[i].key, make_field(i, values.of[i]));
    /* It fails only for lack of room. */
    memory_check(cJSON_PrintPreallocated(request, line, DELIVERY_LONGEST_REQUEST, false) ? line
                                                                                         : NULL);
    cJSON_Delete(request);
    release(&values);
}

void delivery_prepare(struct payload *payload)
{
    /* Not on the stack, whose size we inherit. Only the loop's thread comes here. */
    static char line[DELIVERY_LONGEST_REQUEST];
    compose(&(struct delivery){.payload = payload, .attempt = 1}, line);
    payload->request = memory_string(line);
}

size_t delivery_request(const struct delivery *delivery, char line[DELIVERY_LONGEST_REQUEST])
{
    if (delivery->payload->request && delivery->attempt == 1 && !delivery->redelivered)
        stpcpy(line, delivery->payload->request);
    else
        compose(delivery, line);
    size_t length = strlen(line);
    line[length] = '\n';
    return length + 1;
}

static bool write_lines(int fd, const struct delivery *deliveries, size_t count)
{
    char *buffer = memory_alloc(FD_CHUNK + DELIVERY_LONGEST_REQUEST);
    size_t used = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        used += delivery_request(&deliveries[i], buffer + used);
        if (used >= FD_CHUNK || i + 1 == count) {
            ok = fd_write(fd, buffer, used);
            used = 0;
        }
    }
    free(buffer);
    return ok;
}

char *delivery_write_list(const struct dir *directory, const struct delivery *deliveries,
                          size_t count, struct outcome *outcome)
{
    struct stat readers = {0};
    for (size_t i = 0; i < count; i++)
        payload_limit_readers(deliveries[i].payload, &readers);
    char *path;
    int fd = create_temporary(directory, &readers, &path);
    bool ok = fd >= 0 && write_lines(fd, deliveries, count);
    if ((fd < 0 || close(fd) == 0) && ok)
        return path;
    outcome_errno(outcome, "cannot write the batch's list in %s", directory->path);
    if (outcome_lacks_space(outcome))
        outcome_append(outcome,
                       "; a smaller --batch needs less room there, and a run without it none");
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
