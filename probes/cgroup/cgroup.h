/* A memory cgroup, of v2 or of v1's memory controller. Paths start with "/". */
#pragma once

#include "probes/host/host.h"
#include "probes/metrics/snapshot.h"

#define CGROUP_PATH_SIZE (ROOT_PATH_SIZE - 100) /* leaves room for the mount and a file's name */

/* Sizes are in bytes, and include the cgroups below. What the kernel does not tell is NAN. */
struct cgroup {
    char path[CGROUP_PATH_SIZE]; /* cleaned, so fit for any output */
    double usage;                /* with file cache */
    double limit;                /* the lower of its own two; NAN if it has none */
    double anon, shmem, swap_cached;
    double anon_lru; /* active_anon and inactive_anon: charged, whether mapped or not */
    double active_file, inactive_file, reclaimable_slab, page_tables;
    double thp_anon, thp_shmem, thp_file, hugetlb;
    double pressure; /* the seconds for which some of its tasks have waited for memory */
    struct counter faults, thp_faults, thp_collapses;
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

/* The cheap part of a record: path, usage, limit and hugetlb. The rest is unknown. */
int cgroup_read_usage(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup);

/* The whole record. After a failure, what was read before it is still there. */
int cgroup_read(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup);

/* Whether `path` is `ancestor` or lies below it. */
bool cgroup_contains(const char *ancestor, const char *path);

void cgroup_add_samples(const struct cgroup *cgroup, struct snapshot *snapshot);
