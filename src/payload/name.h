/* What an entry's name alone tells. Every comparison is by byte, whatever the locale. */
#ifndef HM_PAYLOAD_NAME_H
#define HM_PAYLOAD_NAME_H

#include <stdbool.h>

#include "fs/dir.h"

#define ENTRY_PREFIX "p_"
#define ASIDE_PREFIX "aside"
#define PRODUCER_DIRECTORY ".hypermass"

bool name_is_entry(const char *name);

/* Returns true for NAME.~1~ and the like, as an entry in a DEST is called that has made way. */
bool name_is_backup(const char *name);

/* Returns true if a directory that holds this name is a stream's. */
bool name_is_sign_of_stream(const char *name);

/* Returns true for a payload.* name, unless it is an editor's backup. */
bool name_is_payload_file(const char *name);

/* The name up to its first dot. */
void name_id(const char *name, char id[NAME_SIZE]);

/* What follows the first dot, or "". */
const char *name_extension(const char *name);

/* Like strcmp, on the ids of two names. An id is its own id. */
int name_compare_ids(const char *first, const char *second);

#endif
