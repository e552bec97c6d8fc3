#include "config.h"

#include "util/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

static const char digits[] = "0123456789";

bool units_parse_count(const char *text, int64_t lowest, int64_t highest, int64_t *count)
{
    if (!*text || text[strspn(text, digits)])
        return false;
    errno = 0;
    *count = strtoll(text, NULL, 10);
    return errno == 0 && *count >= lowest && *count <= highest;
}

bool units_parse_duration(const char *text, nanos *duration)
{
    static const struct {
        const char *name;
        nanos length;
    } units[] = {{"", SECOND},  {"ms", MILLISECOND}, {"s", SECOND},
                 {"m", MINUTE}, {"h", HOUR},         {"d", DAY}};

    /* strtod alone would also take signs, exponents, hexadecimal and "inf". */
    const char *unit = text + strspn(text, digits);
    if (*unit == '.')
        unit += 1 + strspn(unit + 1, digits);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) != 0)
            continue;
        double length = strtod(text, NULL) * (double)units[i].length;
        if (length <= 0 || length > (double)DURATION_LONGEST)
            return false;
        *duration = length < 1 ? 1 : (nanos)(length + 0.5);
        return true;
    }
    return false;
}

/* Without snprintf, which a child may not call between vfork and exec. */
struct short_text units_count(int64_t count)
{
    char reversed[sizeof "-9223372036854775808"];
    size_t length = 0;
    for (uint64_t rest = count < 0 ? -(uint64_t)count : (uint64_t)count; rest > 0 || length == 0;
         rest /= 10)
        reversed[length++] = digits[rest % 10];
    if (count < 0)
        reversed[length++] = '-';
    struct short_text result = {""};
    for (size_t i = 0; i < length; i++)
        result.text[i] = reversed[length - 1 - i];
    return result;
}

static struct short_text two_units(nanos duration, nanos large, nanos small, const char *letters)
{
    struct short_text result;
    int used =
        snprintf(result.text, sizeof result.text, "%d%c", (int)(duration / large), letters[0]);
    int rest = (int)(duration % large / small);
    if (rest > 0)
        snprintf(result.text + used, sizeof result.text - (size_t)used, " %d%c", rest, letters[1]);
    return result;
}

struct short_text units_duration(nanos duration)
{
    if (duration >= DAY)
        return two_units(duration, DAY, HOUR, "dh");
    if (duration >= HOUR)
        return two_units(duration, HOUR, MINUTE, "hm");
    if (duration >= MINUTE)
        return two_units(duration, MINUTE, SECOND, "ms");

    struct short_text result;
    if (duration >= SECOND)
        snprintf(result.text, sizeof result.text, "%.2gs", (double)duration / (double)SECOND);
    else
        snprintf(result.text, sizeof result.text, "%dms", (int)(duration / MILLISECOND));
    return result;
}

struct short_text units_size(int64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(names); unit++)
        size /= 1024;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, size, names[unit]);
    return result;
}
