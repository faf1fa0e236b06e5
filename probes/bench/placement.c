#include "probes/bench/placement.h"

#include <numa.h>
#include <sched.h>

#define MOSTLY_IDLE 0.75

struct ticks {
    double idle, all;
};

struct survey {
    struct ticks before[MAX_CPUS], now[MAX_CPUS];
    double score[MAX_CPUS];
    struct cpus reserved, wanted, scratch;
};

/* "cpu3 user nice system idle iowait irq softirq steal ...". A CPU in iowait has an owner. */
static void read_ticks(struct root *root, struct ticks *ticks)
{
    char *rest, *line;

    if (root_read(root, ROOT_ONCE, &rest, "proc/stat") < 0)
        return;
    while ((line = next_line(&rest))) {
        const char *at = skip_prefix(line, "cpu");
        uint64_t cpu, count;

        if (!at || *at == ' ' || scan_count(&at, &cpu) < 0 || cpu >= MAX_CPUS)
            continue;
        for (int column = 0; column < 8 && scan_count(&at, &count) == 0; column++) {
            ticks[cpu].all += (double)count;
            if (column == 3)
                ticks[cpu].idle = (double)count;
        }
    }
}

static double idle_share(const struct survey *survey, int cpu)
{
    double all = survey->now[cpu].all - survey->before[cpu].all;

    return all > 0 ? (survey->now[cpu].idle - survey->before[cpu].idle) / all : 0;
}

static void add_reserved(struct survey *survey, struct root *root, const char *file)
{
    char *text;

    if (root_read(root, ROOT_ONCE, &text, CPU_DIRECTORY "/%s", file) < 0 ||
        parse_cpus(text, &survey->scratch) < 0)
        return;
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++)
        survey->reserved.has[cpu] |= survey->scratch.has[cpu];
}

/* Scores the CPU. Returns whether its core is free of reserved CPUs. */
static bool judge_core(struct survey *survey, struct root *root, int cpu)
{
    double core_idle = idle_share(survey, cpu);
    bool reserved = survey->reserved.has[cpu], second_thread = false;
    char *text;

    if (root_read(root, ROOT_ONCE, &text, CPU_DIRECTORY "/cpu%d/topology/thread_siblings_list",
                  cpu) == 0 &&
        parse_cpus(text, &survey->scratch) == 0) {
        for (int sibling = 0; sibling < MAX_CPUS; sibling++) {
            if (!survey->scratch.has[sibling])
                continue;
            reserved |= survey->reserved.has[sibling];
            second_thread |= sibling < cpu;
            core_idle = fmin(core_idle, idle_share(survey, sibling));
        }
    }
    survey->score[cpu] = core_idle - second_thread - 2 * (memory_node_of(cpu) < 0) - 8 * reserved;
    return !reserved;
}

static int node_of(int cpu)
{
    int node = numa_available() < 0 ? 0 : numa_node_of_cpu(cpu);

    return node < 0 ? 0 : node % MAX_NODES;
}

/* Among equals the highest number wins: interrupts and housekeeping favour CPU 0. */
static int compare_cpus(const void *a, const void *b, void *scores)
{
    int x = *(const int *)a, y = *(const int *)b;
    const double *score = scores;

    return score[x] != score[y] ? (score[x] < score[y]) - (score[x] > score[y]) : y - x;
}

void placement_choose(struct placement *placement, struct root *root, double seconds,
                      bool idle_only, const char *wanted)
{
    CLEANUP(free_pointer) struct survey *survey = check_alloc(calloc(1, sizeof *survey));
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE] = { 0 };

    sched_getaffinity(0, sizeof allowed, allowed);
    parse_cpus(wanted, &survey->wanted);
    add_reserved(survey, root, "isolated");
    add_reserved(survey, root, "nohz_full");
    read_ticks(root, survey->before);
    usleep((useconds_t)(seconds * 1e6));
    read_ticks(root, survey->now);
    placement->count = placement->allowed = 0;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        bool unreserved;

        if (!CPU_ISSET_S((size_t)cpu, sizeof allowed, allowed) ||
            (*wanted && !survey->wanted.has[cpu]))
            continue;
        placement->allowed++;
        unreserved = judge_core(survey, root, cpu);
        if (!idle_only || (unreserved && idle_share(survey, cpu) >= MOSTLY_IDLE))
            placement->cpu[placement->count++] = cpu;
    }
    qsort_r(placement->cpu, placement->count, sizeof *placement->cpu, compare_cpus, survey->score);

    /* The buffers will be on the first CPU's node, so further threads go there first. */
    for (size_t i = 0; i < placement->count; i++)
        survey->score[placement->cpu[i]] +=
            2 * (node_of(placement->cpu[i]) == node_of(placement->cpu[0]));
    qsort_r(placement->cpu, placement->count, sizeof *placement->cpu, compare_cpus, survey->score);
}

size_t placement_spread(const struct placement *placement, int *cpus)
{
    size_t placed = 0, nodes = 0;

    for (size_t turn = 0; placed < placement->count; turn++) {
        size_t seen[MAX_NODES] = { 0 };

        for (size_t i = 0; i < placement->count; i++)
            if (seen[node_of(placement->cpu[i])]++ == turn)
                cpus[placed++] = placement->cpu[i];
        if (turn == 0)
            nodes = placed;
    }
    return nodes;
}

void pin_to_cpu(int cpu)
{
    cpu_set_t set[MAX_CPUS / CPU_SETSIZE] = { 0 };

    CPU_SET_S((size_t)cpu, sizeof set, set);
    sched_setaffinity(0, sizeof set, set);
}

int memory_node_of(int cpu)
{
    int node = node_of(cpu);

    return numa_available() < 0 || numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node) ? node
                                                                                             : -1;
}

int nearest_memory_node(int cpu, int except)
{
    int from = node_of(cpu), nearest = -1;

    for (int node = 0; numa_available() >= 0 && node <= numa_max_node(); node++)
        if (node != except && numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node) &&
            (nearest < 0 || numa_distance(from, node) < numa_distance(from, nearest)))
            nearest = node;
    return nearest;
}
