/*
 * Time, as nanoseconds. Deadlines use clock_now, which never jumps; what is shown or stored for
 * people uses clock_wall.
 */
#ifndef HM_UTIL_CLOCK_H
#define HM_UTIL_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef int64_t nanos;

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_MAX

/* Short text returned by value, for use within one expression. */
struct short_text {
    char text[48];
};

nanos clock_now(void);
nanos clock_wall(void);
/* Returns the time since boot, by the same clock that gives a process its start time. */
nanos clock_uptime(void);

/* Sleeps that long, unless a signal cuts it short. */
void clock_sleep(nanos duration);

/* The result is clamped to about 140 years around 1970, so that differences cannot overflow. */
nanos clock_from_timespec(struct timespec time);
struct timespec clock_to_timespec(nanos time);
bool clock_is_same(struct timespec first, struct timespec second);

/* Formats a time as 2026-10-08T14:02:11.123Z. */
struct short_text clock_format(nanos wall);
/*
 * Reads 2026-10-01 or 2026-10-01T14:00[:00[.123]], with an optional Z, +02:00, +0200 or +02. A
 * space may stand for the T, and a time without a zone is UTC. Returns false for anything else.
 */
bool clock_parse(const char *text, nanos *wall);

#endif
