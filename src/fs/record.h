/*
 * The stored form of state: fixed-size records, so that each update is a single write.
 *
 * A record is the version tag, then its fields as text, each ended by a NUL; then NULs; and in the
 * last 16 bytes the hexadecimal FNV-1a hash of the tag and fields. All NULs means "no record". The
 * hash exposes a torn or garbled record without starting libcrypto.
 */
#ifndef HM_FS_RECORD_H
#define HM_FS_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RECORD_SIZE 1024

/* The most that a record's fields may take up together, with their NULs. */
#define RECORD_ROOM 990

#define RECORD_MOST_FIELDS 7

/* Room for a number as a field. */
#define RECORD_NUMBER_ROOM sizeof "-9223372036854775808"

struct record {
    char bytes[RECORD_SIZE];
    const char *fields[RECORD_MOST_FIELDS]; /* each is "" if the record is absent or garbled */
    bool is_garbled;
};

/* Reading and writing both fail with errno set. An fd of -1 acts as a file that stays empty. */
bool record_read(int fd, size_t index, size_t field_count, struct record *record);

/* Writing no fields erases the record. Safe after vfork. */
bool record_write(int fd, size_t index, const char *const fields[], size_t field_count);

/* A field that is no number from 0 to `highest` gives 0. */
int64_t record_number(const char *field, int64_t highest);

#endif
