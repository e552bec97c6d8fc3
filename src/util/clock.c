#include "config.h"

#include "util/clock.h"

#include <stdio.h>
#include <string.h>

#include "util/bug.h"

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
    /* On macOS the monotonic clock runs on during sleep, so closing the lid would fire --timeout.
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

nanos clock_of_files(void)
{
#ifdef CLOCK_REALTIME_COARSE
    return read_clock(CLOCK_REALTIME_COARSE);
#else
    return clock_wall();
#endif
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

bool clock_parse(const char *text, nanos *wall)
{
    struct tm fields = {0};
    struct tm zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &fields);
    if (!rest)
        return false;
    if (*rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (strcmp(rest, "Z") != 0) {
        const char *end = *rest == '+' || *rest == '-' ? strptime(rest + 1, "%H:%M", &zone) : NULL;
        if (!end || *end)
            return false;
    }
    nanos offset = zone.tm_hour * HOUR + zone.tm_min * MINUTE;
    *wall = clock_from_timespec((struct timespec){.tv_sec = timegm(&fields)}) +
            (*rest == '-' ? offset : -offset);
    return true;
}
