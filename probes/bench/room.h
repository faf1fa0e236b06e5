/* How much memory this process could take. */
#pragma once

#include "probes/host/host.h"

/* In bytes. The two parts add up to at most `available`. The rest of it is in use by others, such
 * as active file cache. */
struct headroom {
    double available;
    double free;          /* taking this much evicts nothing */
    double inactive_file; /* taking this much more evicts cache that was not used lately */
};

struct room {
    /* MemAvailable, or what the nodes of this cpuset have of it. NAN if it cannot be read. */
    struct headroom host;

    /* To the nearest limit of this cgroup or one above it. Without a limit, `available` and `free`
     * are INFINITY. */
    struct headroom cgroup;
};

struct room room_read(struct root *root);

/* Its two parts, the second for any cgroup. */
struct headroom room_of_host(struct root *root);
struct headroom room_of_cgroup(struct root *root, const char *cgroup_path);
