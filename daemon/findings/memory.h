/* What a snapshot says about the host's memory, in the terms that rules and status lines share.
 * What it does not tell is NAN or empty. */
#pragma once

#include "probes/metrics/snapshot.h"

static inline double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* A series without labels, and one with a single label. */
double gauge(const struct snapshot *snapshot, enum metric_id metric);
double gauge_of(const struct snapshot *snapshot, enum metric_id metric, const char *label);

/* MemAvailable, or an estimate of it on a kernel without. */
double memory_available(const struct snapshot *snapshot);

double base_page_size(const struct snapshot *snapshot);

struct policy {
    const char *enabled, *defrag, *shmem;
    const char *effective; /* for PMD-size THPs, whose own setting outranks `enabled` */
    bool overridden;       /* they have such a setting */
    bool can_defer;
    char directory[64];
    char effective_file[128];
};
struct policy read_policy(const struct snapshot *snapshot);

/* The node whose free memory is least fit for a THP. The tiny DMA zone is left out. */
struct fragmentation {
    const char *node;
    double unusable;
    size_t node_count;
    bool order_guessed; /* the THP size is unknown, so the two highest orders count as huge */
};
struct fragmentation worst_fragmentation(const struct snapshot *snapshot);

/* A hugetlb pool, in pages. `idle` ones are neither used nor promised. */
struct pool {
    double page_size, pages, idle, surplus, overcommit, asked_at_boot;
};
#define MAX_POOLS 32
struct pools {
    struct pool pool[MAX_POOLS];
    size_t count;
    double bytes, idle_bytes;
};
struct pools read_pools(const struct snapshot *snapshot);

/* The innermost cgroup that holds at least half of `whole`, going by that metric; or NULL. */
const char *main_holder(const struct snapshot *snapshot, enum metric_id metric, double whole);

/* The value of a memory option on the kernel command line, or NULL. */
const char *boot_option(const struct snapshot *now, const char *name);

/* For numactl: "all", or the nodes with CPUs where a slower tier or a GPU has memory too. */
struct node_list {
    char text[128];
};
struct node_list nodes_to_interleave(const struct snapshot *snapshot);
