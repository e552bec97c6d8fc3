#include "config.h"

#include "payload/metadata.h"

#include <cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "fs/dir.h"
#include "util/memory.h"
#include "util/text.h"

/* Above this a double, and so cJSON, cannot hold every integer. */
#define LARGEST_EXACT 9007199254740992.0

#define NUL_STAND_IN '\1'

#define damaged(outcome, ...) outcome_fail(outcome, OUTCOME_DAMAGED, METADATA_FILE __VA_ARGS__)

/*
 * cJSON silently cuts a string short at \u0000, and reads a \u without four hexadecimal digits as
 * that. This makes the first a character that we can see, and the second a syntax error.
 */
static void expose_bad_escapes(char *text)
{
    for (char *escape = text; (escape = strchr(escape, '\\')) && escape[1]; escape += 2) {
        if (text_starts_with(escape, "\\u0000"))
            escape[strlen("\\u000")] = '0' + NUL_STAND_IN;
        else if (escape[1] == 'u' && strspn(escape + 2, "0123456789abcdefABCDEF") < 4)
            escape[1] = '?';
    }
}

static int line_at(const char *text, const char *position)
{
    int line = 1;
    for (; text < position; text++)
        line += *text == '\n';
    return line;
}

static bool parse_object(cJSON **tree, char *text, size_t length, struct outcome *outcome)
{
    if (length > METADATA_LARGEST)
        return damaged(outcome, " is over the limit of 64 KiB");
    if (length == 0)
        return damaged(outcome, " is empty");
    if (memchr(text, '\0', length))
        return damaged(outcome, " holds NUL bytes: it is corrupt, or UTF-16 instead of UTF-8");
    if (!text_is_utf8(text))
        return damaged(outcome, " is not UTF-8: it is corrupt, or was saved in another encoding");

    expose_bad_escapes(text);
    const char *end = text;
    *tree = cJSON_ParseWithOpts(text, &end, true);
    if (!*tree)
        return damaged(outcome, " is not valid JSON (line %d)", line_at(text, end));
    return cJSON_IsObject(*tree) || damaged(outcome, " is not a JSON object");
}

/*
 * Sets *field to NULL if it is absent or null. No field that we read may be an object or an array,
 * and the caller refuses those. They are not compared, which can take cJSON exponential time.
 */
static bool find_field(const cJSON *tree, const char *key, const cJSON **field,
                       struct outcome *outcome)
{
    const cJSON *first = cJSON_GetObjectItemCaseSensitive(tree, key);
    *field = cJSON_IsNull(first) ? NULL : first;
    for (const cJSON *other = first && !first->child ? first->next : NULL; other;
         other = other->next) {
        if (strcmp(other->string, key) == 0 && !cJSON_Compare(first, other, true))
            return damaged(outcome, " gives two different values for %s", key);
    }
    return true;
}

static bool read_string(const cJSON *tree, const char *key, char **value, struct outcome *outcome)
{
    const cJSON *field;
    if (!find_field(tree, key, &field, outcome))
        return false;
    if (!field)
        return true;
    if (!cJSON_IsString(field))
        return damaged(outcome, ": %s is not a string", key);
    *value = memory_string(field->valuestring);
    return !strchr(*value, NUL_STAND_IN) || damaged(outcome, ": %s holds a control character", key);
}

static bool check_version(const cJSON *tree, struct outcome *outcome)
{
    const cJSON *version;
    if (!find_field(tree, "formatVersion", &version, outcome))
        return false;
    if (!version || !cJSON_IsNumber(version))
        return damaged(outcome, ": formatVersion is %s", version ? "not a number" : "missing");
    return version->valuedouble == 1 ||
           outcome_fail(outcome, OUTCOME_UNSUPPORTED,
                        METADATA_FILE " has formatVersion %g, and this release reads only 1; "
                                      "upgrade hm-consume",
                        version->valuedouble);
}

static bool read_bytes_count(struct metadata *metadata, const cJSON *tree, struct outcome *outcome)
{
    const cJSON *field;
    if (!find_field(tree, "bytesCount", &field, outcome))
        return false;
    if (!field)
        return true;
    double count = field->valuedouble;
    if (!cJSON_IsNumber(field) || !(count >= 0 && count <= LARGEST_EXACT) ||
        count != (double)(int64_t)count)
        return damaged(outcome, ": bytesCount is not a whole number of bytes");
    metadata->has_bytes_count = true;
    metadata->bytes_count = (int64_t)count;
    return true;
}

static bool check_payload_file(const char *file, struct outcome *outcome)
{
    if (!file)
        return damaged(outcome, ": payloadFile is missing");
    if (!*file || strchr(file, '/') || strlen(file) >= NAME_SIZE || strcmp(file, ".") == 0 ||
        strcmp(file, "..") == 0 || strcmp(file, METADATA_FILE) == 0)
        return damaged(outcome, ": payloadFile \"%.300s\" is not the plain name of a payload",
                       file);
    return true;
}

static bool check_id(const cJSON *tree, const char *folder_name, struct outcome *outcome)
{
    char *id = NULL;
    bool ok = read_string(tree, "payloadId", &id, outcome) &&
              (!id || strcmp(id, folder_name) == 0 ||
               damaged(outcome, " belongs to another folder: its payloadId is \"%.300s\"", id));
    free(id);
    return ok;
}

static bool read_fields(struct metadata *metadata, const cJSON *tree, const char *folder_name,
                        struct outcome *outcome)
{
    /* The version comes first: in another version the other fields may rightly differ. */
    return check_version(tree, outcome) && check_id(tree, folder_name, outcome) &&
           read_string(tree, "payloadFile", &metadata->payload_file, outcome) &&
           check_payload_file(metadata->payload_file, outcome) &&
           read_string(tree, "streamId", &metadata->stream_id, outcome) &&
           read_string(tree, "publishedTimestamp", &metadata->published, outcome) &&
           read_string(tree, "contentHashAlgorithm", &metadata->hash_algorithm, outcome) &&
           read_string(tree, "contentHash", &metadata->hash, outcome) &&
           read_string(tree, "validationType", &metadata->validation_type, outcome) &&
           read_bytes_count(metadata, tree, outcome);
}

bool metadata_parse(struct metadata *metadata, char *text, size_t length, const char *folder_name,
                    struct outcome *outcome)
{
    cJSON *tree = NULL;
    *metadata = (struct metadata){0};
    bool ok = parse_object(&tree, text, length, outcome) &&
              read_fields(metadata, tree, folder_name, outcome);
    cJSON_Delete(tree);
    return ok;
}

void metadata_free(struct metadata *metadata)
{
    free(metadata->payload_file);
    free(metadata->stream_id);
    free(metadata->published);
    free(metadata->hash_algorithm);
    free(metadata->hash);
    free(metadata->validation_type);
    *metadata = (struct metadata){0};
}
