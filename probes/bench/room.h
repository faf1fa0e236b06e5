/* How much memory this process could take. */
#pragma once

#include "probes/host/host.h"

/* In bytes. `host` is NAN where it cannot be read; `cgroup` is INFINITY where there is no limit. */
struct room {
    double host;   /* MemAvailable, or what the nodes of this cpuset have of it */
    double cgroup; /* to the nearest limit of this cgroup or one above it */
};

struct room room_read(struct root *root);
