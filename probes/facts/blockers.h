/* What keeps compaction from making large blocks: a census of random blocks of each node. */
#pragma once

#include "probes/host/frames.h"

/* A cgroup by its id, which is 0 for none, and the share of the blocks that have its pages. */
struct block_holder {
    uint64_t cgroup;
    double share;
};

/* Of the aligned blocks of one order. Shares are of those that hold at least one such page. */
struct block_census {
    double unmovable;           /* any page of the kernel's */
    double slab;                /* those among them in the slab, which have no single cgroup */
    double locked;              /* by mlock */
    struct block_holder kernel; /* who is charged for kernel pages in most blocks */
    struct block_holder user; /* who has movable pages in most: only such a one can pin them all */
};

struct node_census {
    uint64_t node;
    unsigned thp_order; /* the largest that was counted */
    struct block_census of_order[MAX_PAGE_ORDERS];
};

/* The list is empty unless a recent census succeeded. */
struct blockers {
    const struct node_census *node;
    size_t count;
};
