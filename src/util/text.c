#include "config.h"

#include "util/text.h"

#include <openssl/asn1.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

void text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(out, text, length);
    out[length] = '\0';
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

uint64_t text_hash(const char *bytes, size_t length)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* The length of the first character, or 0 if it is not one that we may pass on. */
static size_t character_length(const char *text, bool allow_control)
{
    const unsigned char *bytes = (const unsigned char *)text;
    bool is_control = bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
    if (is_control && !allow_control)
        return 0;
    if (bytes[0] < 0x80)
        return 1;
    unsigned long code;
    int length = UTF8_getc(bytes, (int)strnlen(text, 4), &code);
    /* OpenSSL 1.1.1 lets surrogates through, and what lies beyond Unicode. */
    return length > 0 && (code < 0xd800 || code > 0xdfff) && code <= 0x10ffff ? (size_t)length : 0;
}

static bool is_utf8(const char *text, bool allow_control)
{
    while (*text) {
        size_t length = character_length(text, allow_control);
        if (length == 0)
            return false;
        text += length;
    }
    return true;
}

bool text_is_utf8(const char *text)
{
    return is_utf8(text, true);
}

bool text_is_printable(const char *text)
{
    return is_utf8(text, false);
}

void text_escape(char *out, size_t size, const char *text)
{
    size_t used = 0;
    while (*text && used + TEXT_ESCAPE_GROWTH < size) {
        size_t length = character_length(text, false);
        if (length == 0) {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text++);
        } else {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        }
    }
    out[used] = '\0';
}

char *text_escaped(const char *text)
{
    size_t size = strlen(text) * TEXT_ESCAPE_GROWTH + 1;
    char *escaped = memory_alloc(size);
    text_escape(escaped, size, text);
    return escaped;
}

char *text_unescaped(const char *text)
{
    char *plain = memory_string(text);
    for (char *at = plain; (at = strstr(at, "\\x")); at++) {
        if (strspn(at + 2, "0123456789abcdef") < 2)
            continue;
        *at = (char)strtol((char[]){at[2], at[3], '\0'}, NULL, 16);
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return plain;
}

char *text_escape_lines(const char *bytes, size_t length)
{
    size_t size = length * TEXT_ESCAPE_GROWTH + sizeof "\\x00";
    char *text = memory_zeroed(size, 1);
    char *copy = memcpy(memory_zeroed(length + 1, 1), bytes, length);
    char *end = text;
    for (size_t at = 0; at < length; at++) {
        size_t stop = at + strcspn(copy + at, "\n\t");
        copy[stop] = '\0';
        text_escape(end, size - (size_t)(end - text), copy + at);
        end += strlen(end);
        at = stop;
        if (at < length && bytes[at])
            *end++ = bytes[at];
        else if (at < length)
            end = stpcpy(end, "\\x00");
    }
    free(copy);
    return text;
}

char *text_quote(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,:/@%";
    if (*text && text[strspn(text, plain)] == '\0')
        return memory_string(text);

    bool printable = text_is_printable(text);
    char *word = memory_alloc(strlen(text) * TEXT_ESCAPE_GROWTH + sizeof "$''");
    char *end = stpcpy(word, printable ? "'" : "$'");
    for (; *text; text++) {
        if (!printable && !strchr(plain, *text))
            end += snprintf(end, sizeof "\\000", "\\%03o", (unsigned char)*text);
        else if (*text == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *text;
    }
    memcpy(end, "'", sizeof "'");
    return word;
}

cJSON *text_to_json(const char *text)
{
    if (!text)
        return cJSON_CreateNull();
    if (text_is_utf8(text))
        return cJSON_CreateString(text);
    char *escaped = text_escaped(text);
    cJSON *string = cJSON_CreateString(escaped);
    free(escaped);
    return string;
}

void text_add_to_json(cJSON *object, const char *key, const char *text)
{
    cJSON_AddItemToObject(object, key, text_to_json(text));
}
