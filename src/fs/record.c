#include "config.h"

#include "fs/record.h"

#include <string.h>

#include "util/fd.h"
#include "util/text.h"
#include "util/units.h"

#define VERSION_TAG "hm-consume 1"
/* A reader beside a running consumer can meet a record that is half written. */
#define READ_TRIES 3

#define HASH_DIGITS 16
#define BODY_SIZE (RECORD_SIZE - HASH_DIGITS)

_Static_assert(sizeof VERSION_TAG + RECORD_ROOM <= BODY_SIZE, "the fields fit");

static void write_hash(const char *body, size_t length, char digits[HASH_DIGITS])
{
    uint64_t hash = text_hash(body, length);
    for (int i = HASH_DIGITS - 1; i >= 0; i--, hash >>= 4)
        digits[i] = "0123456789abcdef"[hash & 0xf];
}

bool record_write(int fd, size_t index, const char *const fields[], size_t field_count)
{
    char bytes[RECORD_SIZE] = "";
    if (field_count > 0) {
        char *end = stpcpy(bytes, VERSION_TAG) + 1;
        for (size_t i = 0; i < field_count; i++)
            end = stpcpy(end, fields[i]) + 1;
        write_hash(bytes, (size_t)(end - bytes), bytes + BODY_SIZE);
    }
    return fd < 0 || fd_write_at(fd, bytes, RECORD_SIZE, (off_t)index * RECORD_SIZE);
}

static bool unpack(struct record *record, size_t field_count)
{
    const char *bytes = record->bytes;
    if (memcmp(bytes, VERSION_TAG, sizeof VERSION_TAG) != 0)
        return false;
    size_t used = sizeof VERSION_TAG;
    for (size_t i = 0; i < field_count; i++) {
        record->fields[i] = bytes + used;
        used += strnlen(bytes + used, BODY_SIZE - used) + 1;
        if (used > BODY_SIZE)
            return false;
    }
    char digits[HASH_DIGITS];
    write_hash(bytes, used, digits);
    return memcmp(digits, bytes + BODY_SIZE, HASH_DIGITS) == 0;
}

bool record_read(int fd, size_t index, size_t field_count, struct record *record)
{
    static const char absent[RECORD_SIZE];
    bool ok = true;
    record->is_garbled = true;
    for (int tries = 0; ok && record->is_garbled && tries < READ_TRIES; tries++) {
        memset(record->bytes, 0, RECORD_SIZE);
        ok = fd < 0 || fd_read_at(fd, record->bytes, RECORD_SIZE, (off_t)index * RECORD_SIZE) >= 0;
        record->is_garbled = false;
        if (ok && unpack(record, field_count))
            return true;
        record->is_garbled = memcmp(record->bytes, absent, RECORD_SIZE) != 0;
    }
    for (size_t i = 0; i < RECORD_MOST_FIELDS; i++)
        record->fields[i] = "";
    return ok;
}

int64_t record_number(const char *field, int64_t highest)
{
    int64_t value;
    return units_parse_count(field, 0, highest, &value) ? value : 0;
}
