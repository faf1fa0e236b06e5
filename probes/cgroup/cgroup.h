/* A memory cgroup, of v2 or of v1's memory controller. Paths start with "/". */
#pragma once

#include "probes/host/host.h"
#include "probes/metrics/snapshot.h"

#define CGROUP_PATH_SIZE (ROOT_PATH_SIZE - 100) /* leaves room for the mount and a file's name */

/* From this share of its limit on, memory that THPs add can soon cause reclaim or a kill. */
#define NEAR_LIMIT 0.8

/* How often it, and the cgroups below it, met a limit. Under v2 that includes those that are gone.
 */
struct cgroup_events {
    double limit_hits; /* of memory.high and memory.max */
    double ooms;       /* hits that reclaim could not resolve */
    double own_ooms;   /* those at its own limit */
    double kills;      /* by the OOM killer, whichever limit called it */
    double pool_refusals;
};

/* The hugetlb limit behind its refusals, which may be an ancestor's. */
struct pool_limit {
    double page_size;    /* of the pages that were refused most; NAN if none was */
    double limit, usage; /* NAN if neither it nor an ancestor has a limit */
    size_t owner_length; /* so much of the cgroup's path is that of the limit's owner */
    char file[48];       /* "hugetlb.2MB.max" */
};

/* Sizes are in bytes, and include the cgroups below. What the kernel does not tell is NAN. */
struct cgroup {
    char path[CGROUP_PATH_SIZE]; /* cleaned, so fit for any output */
    uint64_t id;                 /* tells it from an earlier one with the same path */
    double time;                 /* when it was read, on the monotonic clock */
    bool is_service;             /* processes live in it, and not only below it */
    bool is_under_trial;         /* thpmon trial is moving the pages of a process in or below it */
    double usage;                /* with file cache */
    double limit;                /* the lower of memory.high and memory.max; NAN without both */
    double hard_limit;           /* memory.max, at which the kernel kills */
    double anon, shmem, swap_cached;
    double mapped;   /* files and shared memory that a process maps */
    double anon_lru; /* active_anon and inactive_anon: charged, whether mapped or not */
    double active_file, inactive_file, reclaimable_slab, page_tables;
    double locked;       /* unevictable */
    double kernel, slab; /* kernel includes slab and page_tables */
    double thp_anon, thp_shmem, thp_file, hugetlb;
    double pressure; /* the seconds for which some of its tasks have waited for memory */
    struct counter faults, thp_faults, thp_collapses;
    struct cgroup_events events;
    struct pool_limit pool;
    char nodes[64]; /* "0-1": those that it may take memory from; empty if not known */
};

/* Where the memory controller is mounted. */
struct cgroup_tree {
    struct root *root;
    const char *mount;
    bool is_v1;
    struct page_sizes pools;
};

/* These return a negative errno with the cause in root->error. */
int cgroup_tree_find(struct cgroup_tree *tree, struct root *root);

int cgroup_read_usage_alone(const struct cgroup_tree *tree, const char *path, double *usage);

/* The cheap part of a record: path, usage, limit and hugetlb. The rest is unknown. */
int cgroup_read_usage(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup);

/* Completes such a record. */
int cgroup_read_rest(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup);

/* The whole record. After a failure, what was read before it is still there. */
int cgroup_read(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup);

/* Adds `events` and `pool` to a record. Under v1, whose counts are local, they leave out the
 * cgroups below. What cannot be read stays unknown. */
void cgroup_read_events(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup);

/* Of the limits on using and on reserving pages of pool->page_size, here and above, the one that
 * leaves least room. Set the other numbers to NAN first. */
void cgroup_read_pool_limit(const struct cgroup_tree *tree, const char *path,
                            struct pool_limit *pool);

/* The most that it has used; NAN under v2 before Linux 5.19. */
double cgroup_read_peak(const struct cgroup_tree *tree, const char *path);

/* The inode of its directory; 0 if there is none. */
uint64_t cgroup_read_id(const struct cgroup_tree *tree, const char *path);

/* Whether `path` is `ancestor` or lies below it. */
bool cgroup_contains(const char *ancestor, const char *path);

void cgroup_add_samples(const struct cgroup *cgroup, struct snapshot *snapshot);
