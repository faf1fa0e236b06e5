/* Pressure stall information, as in /proc/pressure/memory and a cgroup's memory.pressure. */
#pragma once

#include "lib/base.h"

struct pressure {
    double recent_ratio; /* the share of the last 10 s spent waiting */
    double seconds;      /* spent waiting since boot */
};

/* Parses "some avg10=1.50 avg60=0.30 avg300=0.06 total=1321842" for `kind`, some or full.
 * Returns 0, -ENOENT if there is no such line, or -EBADMSG. */
int parse_pressure(const char *text, const char *kind, struct pressure *pressure);
