/*
 * The stored form of state: fixed-size records, so that each update is a single write.
 *
 * A record is the version tag, then its fields as text, each ended by a NUL; then NULs; and in the
 * last 16 bytes the hexadecimal FNV-1a hash of the tag and fields. All NULs means "no record". The
 * hash exposes a torn or garbled record without starting libcrypto. Pure, and safe after vfork.
 */
#ifndef HM_FS_RECORD_H
#define HM_FS_RECORD_H

#include <stddef.h>

#define RECORD_SIZE 1024

/* The most that a record's fields may take up together, with their NULs. */
#define RECORD_ROOM 990

enum record_state {
    RECORD_ABSENT,
    RECORD_GARBLED,
    RECORD_SOUND,
};

void record_pack(char record[RECORD_SIZE], const char *const fields[], size_t count);

/* The fields point into the record. */
enum record_state record_unpack(const char record[RECORD_SIZE], const char *fields[], size_t count);

#endif
