#include "config.h"

#include "fs/record.h"

#include <stdint.h>
#include <string.h>

#define VERSION_TAG "hm-consume 1"
#define HASH_DIGITS 16
#define BODY_SIZE (RECORD_SIZE - HASH_DIGITS)

_Static_assert(sizeof VERSION_TAG + RECORD_ROOM <= BODY_SIZE, "the fields fit");

static void write_hash(const char *body, size_t length, char digits[HASH_DIGITS])
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)body[i]) * UINT64_C(0x100000001b3);
    for (int i = HASH_DIGITS - 1; i >= 0; i--, hash >>= 4)
        digits[i] = "0123456789abcdef"[hash & 0xf];
}

void record_pack(char record[RECORD_SIZE], const char *const fields[], size_t count)
{
    memset(record, 0, RECORD_SIZE);
    char *end = stpcpy(record, VERSION_TAG) + 1;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, fields[i]) + 1;
    write_hash(record, (size_t)(end - record), record + BODY_SIZE);
}

enum record_state record_unpack(const char record[RECORD_SIZE], const char *fields[], size_t count)
{
    static const char absent[RECORD_SIZE];
    if (memcmp(record, absent, RECORD_SIZE) == 0)
        return RECORD_ABSENT;
    if (memcmp(record, VERSION_TAG, sizeof VERSION_TAG) != 0)
        return RECORD_GARBLED;

    size_t used = sizeof VERSION_TAG;
    for (size_t i = 0; i < count; i++) {
        fields[i] = record + used;
        used += strnlen(fields[i], BODY_SIZE - used) + 1;
        if (used > BODY_SIZE)
            return RECORD_GARBLED;
    }
    char digits[HASH_DIGITS];
    write_hash(record, used, digits);
    return memcmp(digits, record + BODY_SIZE, HASH_DIGITS) == 0 ? RECORD_SOUND : RECORD_GARBLED;
}
