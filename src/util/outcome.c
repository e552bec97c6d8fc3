#include "config.h"

#include "util/outcome.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define TRAITS_ROW(name, status, next, dead, suspect, fetch)                                       \
    {#name, STATUS_##status, NEXT_##next, dead, suspect, fetch},

static const struct outcome_traits table[] = {OUTCOME_KINDS(TRAITS_ROW)};

const struct outcome_traits *outcome_traits(enum outcome_kind kind)
{
    return &table[kind];
}

enum outcome_kind outcome_kind_named(const char *name)
{
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        if (strcmp(table[i].name, name) == 0)
            return (enum outcome_kind)i;
    }
    return OUTCOME_FAILED;
}

PRINTF_LIKE(2, 0) static void append(struct outcome *outcome, const char *format, va_list values)
{
    size_t used = strlen(outcome->reason);
    vsnprintf(outcome->reason + used, sizeof outcome->reason - used, format, values);
}

void outcome_clear(struct outcome *outcome)
{
    outcome->kind = OUTCOME_OK;
    outcome->error = 0;
    outcome->reason[0] = '\0';
}

bool outcome_fail(struct outcome *outcome, enum outcome_kind kind, const char *format, ...)
{
    outcome_clear(outcome);
    ASSERT(kind != OUTCOME_OK);
    outcome->kind = kind;
    va_list values;
    va_start(values, format);
    append(outcome, format, values);
    va_end(values);
    return false;
}

bool outcome_errno(struct outcome *outcome, const char *format, ...)
{
    outcome_clear(outcome);
    outcome->kind = OUTCOME_SYSTEM;
    outcome->error = errno;
    va_list values;
    va_start(values, format);
    append(outcome, format, values);
    va_end(values);
    outcome_append(outcome, ": %s", strerror(outcome->error));
    return false;
}

void outcome_append(struct outcome *outcome, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    append(outcome, format, values);
    va_end(values);
}

bool outcome_lacks_space(const struct outcome *outcome)
{
    return outcome->error == ENOSPC || outcome->error == EDQUOT;
}

bool outcome_is_absence(const struct outcome *outcome)
{
    return outcome->error == ENOENT || outcome->error == ENOTDIR || outcome->error == ELOOP;
}
