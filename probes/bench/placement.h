/* The CPUs and nodes that a run may use. */
#pragma once

#include "probes/host/host.h"

/* A round gives up a CPU of which other work takes more. */
#define MOST_BUSY 0.85

struct placement {
    int cpu[MAX_CPUS]; /* best first */
    size_t count;
    size_t allowed; /* how many there were to choose from */
    double busy;    /* for a round: how much other work took of the last CPU tried, or NAN */
};

/* The CPUs of this process's affinity and cpuset, most idle first, after watching them for
 * `seconds`. CPUs on a node with usable memory come before the others, and those on the
 * best one's node before the rest.
 * `for_round` keeps just those in `wanted` (unless that is empty) that are neither isolated,
 * nohz_full nor the sibling of such a CPU: the best one up to MOST_BUSY, and others if idle. It
 * leaves the calling thread on the first. */
void placement_choose(struct placement *placement, struct root *root, double seconds,
                      bool for_round, const char *wanted);

/* Reorders the CPUs so that neighbours in the list are on different nodes where possible.
 * Returns the number of nodes. */
size_t placement_spread(const struct placement *placement, int *cpus);

/* Whether this process may run on one of a list of CPUs. */
bool may_run_on_any(const char *cpus);
#define NO_ROUND_CPU "bench.cpus = %.60s names no CPU that thpmon may run on"

/* Binds the calling thread. */
void pin_to_cpu(int cpu);

/* The CPU's node, or -1 if that has no memory that this process may use. */
int memory_node_of(int cpu);

/* The nearest node with usable memory to `cpu` other than `except`, or -1. */
int nearest_memory_node(int cpu, int except);
