/* A time in the past, as a person types it. */
#pragma once

#include "lib/base.h"

#define DAY 86400.0

#define MOMENT_FORMS                                                                               \
    "a time ago with its unit, such as 30m or 2d, or a date in UTC, such as 22:30, 2026-12-28 or " \
    "2026-12-28T22:30"

/* Also takes "now", "12 hours" and "12-28 10:00". Times are in seconds since 1970. */
bool parse_moment(const char *text, double now, double *time);
