/* Free room: how much more memory the host, a node or a cgroup could give. */
#pragma once

#include "probes/host/host.h"

/* In bytes. The two parts add up to at most `available`. The rest of it is in use by others, such
 * as active file cache. */
struct headroom {
    double available;
    double free;          /* taking this much evicts nothing */
    double inactive_file; /* taking this much more evicts cache that was not used lately */
};

/* By MemAvailable. NAN if it cannot be read, with the cause in root->error. */
struct headroom room_of_host(struct root *root);
struct headroom room_of_node(struct root *root, int node);

/* To the nearest limit of that cgroup or one above it. Without a limit, `available` and `free` are
 * INFINITY. */
struct headroom room_of_cgroup(struct root *root, const char *path);

/* The same from the most that each has ever used, which it may need again at any time. It is 0
 * under a limit if the kernel does not tell that. */
double room_above_peak(struct root *root, const char *path);

/* What this process could take. */
struct room {
    struct headroom host; /* as far as it lies on the nodes of our cpuset */
    struct headroom cgroup;
};
struct room room_read(struct root *root);
