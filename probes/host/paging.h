/* Which pages a host can give a mapping: its page sizes, its THP policy and its hugetlb pool. */
#pragma once

#include "probes/host/thp_policy.h"

/* A hugetlb pool, in pages. `free` includes `reserved`. What is unknown is NAN. */
struct hugetlb_pool {
    double page_size, pages, free, reserved, surplus, overcommit;
};

/* The pages that are neither used nor promised. */
double pool_idle_pages(const struct hugetlb_pool *pool);

/* The size that was set in nr_hugepages. Surplus pages come and go with demand. */
double pool_persistent_pages(const struct hugetlb_pool *pool);

struct host_paging {
    uint64_t page_size, thp_size; /* the latter is 0 on a kernel without THP */
    struct thp_policy thp;
    double max_ptes_none;     /* of khugepaged; NAN if not known */
    struct hugetlb_pool pool; /* of the default size */
    double memory, available; /* bytes; NAN if not known */
};

/* Of the running host. */
struct host_paging host_paging_read(struct root *root);
