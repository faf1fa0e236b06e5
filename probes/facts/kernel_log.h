/* What the kernel logged of its latest OOM kills and failed allocations. That is the only record of
 * the memory at those moments. Sizes are in bytes, and NAN if the log lacks them. */
#pragma once

#include "probes/cgroup/cgroup.h"

#define MAX_OOM_REPORTS 32
#define MAX_FAILED_ALLOCATIONS 32

/* What filled the cgroup, the nodes or the host that ran out. */
struct memory_account {
    double huge; /* anonymous and shared memory in PMD-size THPs */
    double locked;
    double shared;
    double page_tables;
    double slab;      /* that cannot be reclaimed */
    double held_back; /* free, and kept for the kernel's own needs */
    double idle_pool;
};
#define UNKNOWN_ACCOUNT ((struct memory_account){ NAN, NAN, NAN, NAN, NAN, NAN, NAN })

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
    char nodes[64];      /* of OOM_OF_NODES: "1" or "0-1" */
    bool by_cpuset;      /* and not by a memory policy */
    struct memory_account account;
};

struct oom_log {
    const struct oom_report *report; /* the oldest first; the kernel reports only ten in 5 s */
    size_t count;
    double kills; /* since boot, when the log was read */
};

struct failed_allocation {
    double time;   /* seconds since boot, by the log's clock */
    char comm[64]; /* of the task that ran; cleaned */
    unsigned order;
    bool could_not_wait; /* as in an interrupt, so that task may be a bystander */
};

struct allocation_log {
    const struct failed_allocation *failure; /* the oldest first; the kernel logs one in 10 s */
    size_t count;
};
