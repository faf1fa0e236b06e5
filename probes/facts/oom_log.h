/* What the kernel logged of its latest OOM kills. That is the only record of a victim's limit and
 * huge pages at the moment of its death. */
#pragma once

#include "probes/cgroup/cgroup.h"

#define MAX_OOM_REPORTS 32

struct oom_report {
    double time;        /* seconds since boot, by the log's clock; NAN if it has none */
    double later_kills; /* how many came after it */
    char comm[64], cgroup[CGROUP_PATH_SIZE]; /* the victim's; cleaned */
    bool was_round;                          /* of a thpmon daemon */
    enum {
        OOM_OF_HOST,
        OOM_OF_NODES, /* those that the task was bound to */
        OOM_OF_CGROUP
    } scope;
    size_t owner_length; /* so much of `cgroup` is the path of the one whose limit was hit */
    double limit;        /* NAN unless it was a cgroup's */
    double huge;         /* anonymous and shared memory in PMD-size THPs within the scope */
};

struct oom_log {
    const struct oom_report *report; /* the oldest first; the kernel reports only ten in 5 s */
    size_t count;
    double kills; /* since boot, when the log was read */
};
