/* Numbers, durations and sizes as people write and read them. */
#ifndef HM_UTIL_UNITS_H
#define HM_UTIL_UNITS_H

#include <stdbool.h>
#include <stdint.h>

#include "util/clock.h"

/* Far enough from overflow that a duration can be added to any time. */
#define DURATION_LONGEST (100000 * HOUR)

/* Decimal digits and nothing else, from lowest to highest. */
bool units_parse_count(const char *text, int64_t lowest, int64_t highest, int64_t *count);

/* Seconds (30, 0.5) or a number with ms, s, m, h or d; above zero, at most DURATION_LONGEST. */
bool units_parse_duration(const char *text, nanos *duration);

struct short_text units_count(int64_t count);     /* safe after vfork */
struct short_text units_duration(nanos duration); /* 250ms, 1.5s, 5m 3s, 2h 10m, 3d 4h */
struct short_text units_size(int64_t bytes);      /* 35 B, 1.2 MiB */

#endif
