#include "config.h"

#include "util/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/outcome.h"

#define DIGITS "0123456789"
#define FARTHEST_SECOND (INT64_MAX / SECOND / 2 - 1)

static nanos read_clock(clockid_t clock)
{
    struct timespec time;
    /* Only a clock that the system lacks can fail, and nothing works without these. */
    if (clock_gettime(clock, &time) != 0)
        BUG("no such clock");
    return clock_from_timespec(time);
}

nanos clock_now(void)
{
#ifdef CLOCK_UPTIME_RAW
    /*
     * On macOS the monotonic clock runs on during sleep, so closing the lid would fire --timeout.
     */
    return read_clock(CLOCK_UPTIME_RAW);
#else
    return read_clock(CLOCK_MONOTONIC);
#endif
}

nanos clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

nanos clock_uptime(void)
{
#ifdef HAVE_PROCFS
    return read_clock(CLOCK_BOOTTIME);
#else
    return read_clock(CLOCK_MONOTONIC);
#endif
}

void clock_sleep(nanos duration)
{
    struct timespec time = clock_to_timespec(duration);
    (void)nanosleep(&time, NULL);
}

nanos clock_from_timespec(struct timespec time)
{
    nanos seconds = time.tv_sec;
    if (seconds > FARTHEST_SECOND || seconds < -FARTHEST_SECOND)
        seconds = seconds > 0 ? FARTHEST_SECOND : -FARTHEST_SECOND;
    return seconds * SECOND + time.tv_nsec;
}

struct timespec clock_to_timespec(nanos time)
{
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

bool clock_is_same(struct timespec first, struct timespec second)
{
    return first.tv_sec == second.tv_sec && first.tv_nsec == second.tv_nsec;
}

struct short_text clock_format(nanos wall)
{
    struct short_text result = {""};
    nanos fraction = (wall % SECOND + SECOND) % SECOND;
    time_t seconds = (time_t)(wall / SECOND - (wall % SECOND < 0));
    struct tm fields;
    if (gmtime_r(&seconds, &fields)) {
        size_t used = strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%S", &fields);
        snprintf(result.text + used, sizeof result.text - used, ".%03dZ",
                 (int)(fraction / MILLISECOND));
    }
    return result;
}

/* Reads `prefix` and then exactly that many digits. On a mismatch it leaves *text as it was. */
static bool read_field(const char **text, const char *prefix, int digits, int *value)
{
    const char *start = *text + (*prefix != '\0');
    if ((*prefix && (!**text || !strchr(prefix, **text))) ||
        strspn(start, DIGITS) != (size_t)digits)
        return false;
    *value = (int)strtol(start, NULL, 10);
    *text = start + digits;
    return true;
}

static nanos read_fraction(const char **text)
{
    nanos fraction = 0;
    if (**text != '.' || strspn(*text + 1, DIGITS) == 0)
        return 0;
    for (nanos unit = SECOND / 10; strspn(++*text, DIGITS) > 0; unit /= 10)
        fraction += (**text - '0') * unit;
    return fraction;
}

/* Reads nothing, Z, +02:00, +0200 or +02. */
static bool read_zone(const char *text, nanos *offset)
{
    int sign = *text == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    if (read_field(&text, "+-", 4, &hours)) {
        minutes = hours % 100;
        hours /= 100;
    } else if (read_field(&text, "+-", 2, &hours)) {
        (void)read_field(&text, ":", 2, &minutes);
    } else {
        text += *text == 'Z';
    }
    *offset = sign * (hours * HOUR + minutes * MINUTE);
    return !*text && hours < 24 && minutes < 60;
}

/* Not by strptime, which takes 2026-2-31 and stray spaces. */
bool clock_parse(const char *text, nanos *wall)
{
    struct tm given = {0};
    nanos fraction = 0;
    nanos offset;
    if (!read_field(&text, "", 4, &given.tm_year) || !read_field(&text, "-", 2, &given.tm_mon) ||
        !read_field(&text, "-", 2, &given.tm_mday))
        return false;
    if (read_field(&text, "T ", 2, &given.tm_hour)) {
        if (!read_field(&text, ":", 2, &given.tm_min))
            return false;
        if (read_field(&text, ":", 2, &given.tm_sec))
            fraction = read_fraction(&text);
    }
    given.tm_year -= 1900;
    given.tm_mon--;
    /* timegm carries a field that is too large over into the next one. */
    struct tm carried = given;
    time_t seconds = timegm(&carried);
    if (!read_zone(text, &offset) || carried.tm_mon != given.tm_mon ||
        carried.tm_mday != given.tm_mday || carried.tm_hour != given.tm_hour ||
        carried.tm_min != given.tm_min)
        return false;
    *wall = clock_from_timespec((struct timespec){.tv_sec = seconds}) + fraction - offset;
    return true;
}
