/* The CPUs and nodes that a run may use. */
#pragma once

#include "probes/host/host.h"

struct placement {
    int cpu[MAX_CPUS]; /* best first */
    size_t count;
    size_t allowed; /* how many there were to choose from */
};

/* The CPUs of this process's affinity and cpuset, most idle first, after watching them for
 * `seconds`. CPUs on a node with usable memory come before the others, and those on the
 * best one's node before the rest.
 * With `idle_only` it keeps just those that are mostly idle, in `wanted` (unless that is empty),
 * and neither isolated, nohz_full nor the sibling of such a CPU. */
void placement_choose(struct placement *placement, struct root *root, double seconds,
                      bool idle_only, const char *wanted);

/* Reorders the CPUs so that neighbours in the list are on different nodes where possible.
 * Returns the number of nodes. */
size_t placement_spread(const struct placement *placement, int *cpus);

/* Binds the calling thread. */
void pin_to_cpu(int cpu);

/* The CPU's node, or -1 if that has no memory that this process may use. */
int memory_node_of(int cpu);

/* The nearest node with usable memory to `cpu` other than `except`, or -1. */
int nearest_memory_node(int cpu, int except);
