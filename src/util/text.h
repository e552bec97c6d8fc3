/*
 * Names and metadata are arbitrary bytes. These functions make them safe to show on a terminal, to
 * paste into a shell and to put in JSON.
 */
#ifndef HM_UTIL_TEXT_H
#define HM_UTIL_TEXT_H

#include <cJSON.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most bytes that one byte can become when escaped. */
#define TEXT_ESCAPE_GROWTH 4

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Copies as much as fits, and always terminates. */
void text_copy(char *out, size_t size, const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Returns the FNV-1a hash of any bytes. Safe after vfork. */
uint64_t text_hash(const char *bytes, size_t length);

bool text_is_utf8(const char *text);

/* True for valid UTF-8 that holds no control character. */
bool text_is_printable(const char *text);

/* Like text_copy, but control characters and invalid UTF-8 become \xNN. */
void text_escape(char *out, size_t size, const char *text);

/* The same into a new string, which the caller frees. */
char *text_escaped(const char *text);

/* Turns each \xNN back into its byte. The caller frees the result. */
char *text_unescaped(const char *text);

/* Escapes any bytes, except that newlines and tabs stay. The caller frees the result. */
char *text_escape_lines(const char *bytes, size_t length);

/* Quotes the text as one printable shell word. The caller frees the result. */
char *text_quote(const char *text);

/*
 * Returns a JSON string, or null for NULL. Text that is not UTF-8 is escaped, since JSON cannot
 * hold it.
 */
cJSON *text_to_json(const char *text);
void text_add_to_json(cJSON *object, const char *key, const char *text);

#endif
