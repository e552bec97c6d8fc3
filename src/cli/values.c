#include "config.h"

#include "cli/values.h"

#include <stdlib.h>
#include <string.h>

#include "loop/settings.h"
#include "payload/name.h"
#include "spool/state.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

#define MOST_IN_BATCH 10000

static bool parse_lock_choice(const char *text, enum if_locked *choice)
{
    static const char *const words[] = {
        [IF_LOCKED_FAIL] = "fail", [IF_LOCKED_SKIP] = "skip", [IF_LOCKED_WAIT] = "wait"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcmp(text, words[i]) == 0) {
            *choice = (enum if_locked)i;
            return true;
        }
    }
    return false;
}

static bool parse_statuses(const char *list, bool statuses[EXIT_STATUSES])
{
    for (;; list++) {
        int length = (int)strcspn(list, ",");
        char *item = memory_format("%.*s", length, list);
        int64_t status;
        bool ok = units_parse_count(item, 1, EXIT_STATUSES - 1, &status);
        free(item);
        if (ok)
            statuses[status] = true;
        list += length;
        if (!ok || !*list)
            return ok;
    }
}

static const char *store_bound(struct bound *bound, const char *value)
{
    nanos time;
    if (text_starts_with(value, ENTRY_PREFIX)) {
        bool is_second = bound->id && strcmp(bound->id, value) != 0;
        bound->id = value;
        return is_second ? "one value only that is an id" : NULL;
    }
    if (!clock_parse(value, &time))
        return "a payload id, which starts with p_, or a real time like 2026-10-01 or "
               "2026-10-01T14:00[:00[.123]], with an optional Z or +02:00";
    bool is_second = bound->has_time && bound->time != time;
    bound->has_time = true;
    bound->time = time;
    return is_second ? "one value only that is a time" : NULL;
}

static const char *store_since(struct bound *since, const char *value)
{
    since->has_time = true;
    if (!units_parse_duration(value, &since->time))
        return clock_parse(value, &since->time)
                   ? NULL
                   : "a duration such as 2h, or a real time like 2026-10-01T14:00";
    since->time = clock_wall() - since->time;
    return NULL;
}

const char *values_store(enum value_type type, void *member, char *value)
{
    _Static_assert(STATE_MOST_HANDLERS == 1024, "the message below names the limit");
    switch (type) {
    case FLAG:
        *(bool *)member = true;
        return NULL;
    case TEXT:
        if (*(char **)member && strcmp(*(char **)member, value) != 0)
            return "one value only";
        *(char **)member = value;
        return NULL;
    case BOUND:
        return store_bound(member, value);
    case SINCE:
        return store_since(member, value);
    case DURATION:
    case OPTIONAL_DURATION:
        return !value || units_parse_duration(value, member)
                   ? NULL
                   : "a duration above zero and up to 100000h, "
                     "such as 30, 0.5, 250ms, 30s, 5m, 2h or 7d";
    case COUNT:
        return units_parse_count(value, 1, INT64_MAX, member) ? NULL : "a whole number from 1 up";
    case JOBS:
        return units_parse_count(value, 1, STATE_MOST_HANDLERS, member)
                   ? NULL
                   : "a whole number from 1 to 1024";
    case BATCH:
        return units_parse_count(value, 1, MOST_IN_BATCH, member)
                   ? NULL
                   : "a whole number from 1 to 10000";
    case STATUSES:
        return parse_statuses(value, member) ? NULL
                                             : "exit statuses from 1 to 255, such as 2 or 6,7,28";
    case RETRIES:
        *(int64_t *)member = UNLIMITED;
        return strcmp(value, "forever") == 0 || units_parse_count(value, 0, INT64_MAX, member)
                   ? NULL
                   : "a whole number from 0 up, or forever";
    case LOCK_CHOICE:
        break;
    }
    return parse_lock_choice(value, member) ? NULL : "fail, skip or wait";
}
