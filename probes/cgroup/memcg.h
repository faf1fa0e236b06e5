/* The files of one memory cgroup. */
#pragma once

#include "probes/cgroup/cgroups.h"
#include "probes/host/host.h"

struct hierarchy {
    struct root *root;
    const char *mount;
    bool is_v1;
    struct page_sizes pools;
};

/* Finds where the memory controller is mounted. */
int hierarchy_find(struct hierarchy *hierarchy, struct root *root);

/* Paths start with "/". What a cgroup does not tell is NAN, as is the limit of one without. */
int memcg_usage(const struct hierarchy *hierarchy, const char *path, double *bytes);
double memcg_limit(const struct hierarchy *hierarchy, const char *path);
double memcg_hugetlb(const struct hierarchy *hierarchy, const char *path);

/* Returns the bytes that THPs could back (anonymous and shared memory, and file THPs), and sets
 * those that anonymous THPs do. */
double memcg_weigh(const struct hierarchy *hierarchy, const char *path, double *anon_thp);

/* Adds all its samples, or none. */
int memcg_collect(const struct hierarchy *hierarchy, const char *path, struct snapshot *snapshot);
