#include "probes/bench/placement.h"

#include <numa.h>
#include <sched.h>

#include "lib/log.h"
#include "probes/bench/round/load.h"

#define MOSTLY_IDLE 0.75
#define HALF_BUSY 0.5
#define MOST_PROBES 4
#define PROBE_SECONDS 0.25
#define PROBE_SAMPLES 125

struct survey {
    double before[MAX_CPUS], idle[MAX_CPUS], score[MAX_CPUS];
    struct cpus reserved, wanted, scratch;
};

/* "cpu3 user nice system idle iowait ...". Good enough to rank CPUs, but see load.h. */
static void read_idle(struct root *root, double seconds[MAX_CPUS])
{
    char *rest, *line;

    if (root_read(root, ROOT_ONCE, &rest, "proc/stat") < 0)
        return;
    while ((line = next_line(&rest)) && skip_prefix(line, "cpu")) {
        const char *at = skip_prefix(line, "cpu");
        uint64_t columns[6];
        size_t got = 0;

        while (line[3] != ' ' && got < LENGTH(columns) && scan_count(&at, &columns[got]) == 0)
            got++;
        if (got == LENGTH(columns) && columns[0] < MAX_CPUS)
            seconds[columns[0]] = (double)(columns[4] + columns[5]) / (double)sysconf(_SC_CLK_TCK);
    }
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
    double core_idle = survey->idle[cpu];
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
            core_idle = fmin(core_idle, survey->idle[sibling]);
        }
    }
    survey->score[cpu] = core_idle - second_thread - 2 * (memory_node_of(cpu) < 0) -
                         4 * (1 - survey->idle[cpu] > MOST_BUSY) - 8 * reserved;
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

/* A CPU of which nothing is known counts as busy. */
static void measure_idle(struct survey *survey, struct root *root, double seconds)
{
    double start = monotonic();

    read_idle(root, survey->before);
    usleep((useconds_t)(seconds * 1e6));
    read_idle(root, survey->idle);
    seconds = monotonic() - start;
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++)
        survey->idle[cpu] = fmin(1, fmax(0, (survey->idle[cpu] - survey->before[cpu]) / seconds));
}

static double measure_load(struct root *root, int cpu)
{
    struct load_meter meter = load_meter_new(root);
    struct load start, end;
    double own;

    pin_to_cpu(cpu);
    own = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    start = end = load_read(&meter);
    for (; end.total - start.total < PROBE_SECONDS; end = load_read(&meter))
        load_sleep(&meter, PROBE_SECONDS / PROBE_SAMPLES);
    end.total -= clock_seconds(CLOCK_THREAD_CPUTIME_ID) -
                 own; /* the probe's own CPU time was not there for others to use */
    return load_between(start, end);
}

/* The first CPU that is not too busy. Threads spin while they wait for each other, so there are
 * further CPUs only if all are idle. */
static void narrow_for_round(struct placement *placement, const struct survey *survey,
                             struct root *root)
{
    size_t count = placement->count, first = 0;

    placement->count = 0;
    placement->busy = NAN;
    for (; first < MIN(count, MOST_PROBES) && !placement->count; first++) {
        placement->busy = measure_load(root, placement->cpu[first]);
        if (isnan(placement->busy)) /* a kernel without CONFIG_SCHED_INFO */
            placement->busy = 1 - survey->idle[placement->cpu[first]];
        else if (placement->busy >
                 HALF_BUSY) /* where /proc/stat is not far off, and may see more */
            placement->busy = fmax(placement->busy, 1 - survey->idle[placement->cpu[first]]);
        log_message(LOG_DEBUG, "round: CPU %d is %.0f%% busy", placement->cpu[first],
                    100 * placement->busy);
        if (placement->busy <= MOST_BUSY)
            placement->cpu[placement->count++] = placement->cpu[first];
    }
    for (size_t i = first; placement->count && i < count; i++)
        if (1 - placement->busy >= MOSTLY_IDLE && survey->idle[placement->cpu[i]] >= MOSTLY_IDLE)
            placement->cpu[placement->count++] = placement->cpu[i];
}

void placement_choose(struct placement *placement, struct root *root, double seconds,
                      bool for_round, const char *wanted)
{
    CLEANUP(free_pointer) struct survey *survey = check_alloc(calloc(1, sizeof *survey));
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE] = { 0 };

    sched_getaffinity(0, sizeof allowed, allowed);
    parse_cpus(wanted, &survey->wanted);
    add_reserved(survey, root, "isolated");
    add_reserved(survey, root, "nohz_full");
    measure_idle(survey, root, seconds);
    placement->count = placement->allowed = 0;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        bool unreserved;

        if (!CPU_ISSET_S((size_t)cpu, sizeof allowed, allowed) ||
            (*wanted && !survey->wanted.has[cpu]))
            continue;
        placement->allowed++;
        unreserved = judge_core(survey, root, cpu);
        if (!for_round || unreserved)
            placement->cpu[placement->count++] = cpu;
    }
    qsort_r(placement->cpu, placement->count, sizeof *placement->cpu, compare_cpus, survey->score);

    /* The buffers will be on the first CPU's node, so further threads go there first. */
    for (size_t i = 0; i < placement->count; i++)
        survey->score[placement->cpu[i]] +=
            2 * (node_of(placement->cpu[i]) == node_of(placement->cpu[0]));
    qsort_r(placement->cpu, placement->count, sizeof *placement->cpu, compare_cpus, survey->score);
    if (for_round)
        narrow_for_round(placement, survey, root);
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

bool may_run_on_any(const char *cpus)
{
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE] = { 0 };
    struct cpus wanted;

    sched_getaffinity(0, sizeof allowed, allowed);
    parse_cpus(cpus, &wanted);
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++)
        if (wanted.has[cpu] && CPU_ISSET_S(cpu, sizeof allowed, allowed))
            return true;
    return false;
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
