#include "probes/bench/guard.h"

#include <stdarg.h>
#include <sys/resource.h>

#include "probes/bench/room.h"
#include "probes/host/pressure.h"

#define SURVEY_SECONDS 0.25 /* 25 clock ticks of /proc/stat */
#define CHECK_SECONDS 0.02
#define PRESSURE_LIMIT 0.05
#define SWAPPED_PAGES_LIMIT 64 /* fewer is the trickle of idle pages that come back */
#define BUDGET_FOR_WORK 0.9    /* the rest is for the slice in progress and returning the memory */

/* Within one window: a neighbour that takes a fifth of the CPU, or that wakes often. */
#define SHARING_WINDOW 0.25
#define SHARING_WAIT 0.05
#define SHARING_SWITCHES 40

const char *const skip_names[] = { "",       "memory", "pressure", "busy",   "shared_cpu",
                                   "stalls", "budget", "deadline", "killed", "failed" };

void guard_stop(struct guard *guard, enum skip skip, const char *format, ...)
{
    va_list arguments;

    if (guard->skip)
        return;
    guard->skip = skip;
    va_start(arguments, format);
    vsnprintf(guard->detail, sizeof guard->detail, format, arguments);
    va_end(arguments);
}

static struct strain read_strain(struct root *root)
{
    struct strain strain = { 0 };
    char *rest, *line;

    if (root_read(root, ROOT_KEEP_OPEN, &rest, "proc/vmstat") < 0)
        return strain;
    while ((line = next_line(&rest))) {
        const char *key;
        uint64_t count;

        if (parse_pair(line, &key, &count) < 0)
            continue;
        if (streq(key, "compact_stall"))
            strain.compactions = count;
        else if (skip_prefix(key, "allocstall"))
            strain.reclaims += count;
        else if (skip_prefix(key, "pswp"))
            strain.swapped += count;
    }
    return strain;
}

static void check_pressure(struct guard *guard)
{
    struct pressure pressure;
    struct strain now;
    char *text;

    if (root_read(guard->root, ROOT_KEEP_OPEN, &text, "proc/pressure/memory") == 0 &&
        parse_pressure(text, "some", &pressure) == 0) {
        if (pressure.recent_ratio > PRESSURE_LIMIT)
            guard_stop(guard, SKIP_PRESSURE, "memory pressure is %.1f%%, above %.0f%%",
                       100 * pressure.recent_ratio, 100 * PRESSURE_LIMIT);
        return;
    }
    now = read_strain(guard->root);
    if (now.reclaims > guard->strain.reclaims)
        guard_stop(guard, SKIP_PRESSURE, "memory pressure: tasks are in direct reclaim");
    else if (now.swapped > guard->strain.swapped + SWAPPED_PAGES_LIMIT)
        guard_stop(guard, SKIP_PRESSURE, "memory pressure: the host is swapping");
}

/* Time off the CPU counts only if we were preempted: a hypervisor or a stall takes some too. */
static void check_sharing(struct guard *guard, double now)
{
    double cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    __typeof__(guard->sharing) *seen = &guard->sharing;
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    if (seen->started > 0) {
        if (usage.ru_nivcsw > seen->switches)
            seen->waited += (now - seen->wall) - (cpu - seen->cpu);
        if (seen->waited > SHARING_WAIT * fmax(1, (now - seen->started) / SHARING_WINDOW) ||
            usage.ru_nivcsw - seen->switches_at_start > SHARING_SWITCHES)
            guard_stop(guard, SKIP_SHARED_CPU, "another task wants the round's CPU");
    }
    if (now - seen->started > SHARING_WINDOW) {
        seen->started = now;
        seen->waited = 0;
        seen->switches_at_start = usage.ru_nivcsw;
    }
    seen->wall = now;
    seen->cpu = cpu;
    seen->switches = usage.ru_nivcsw;
}

void guard_excuse_sharing(struct guard *guard)
{
    guard->sharing.started = 0;
}

static void fit_memory(struct guard *guard, size_t backings, size_t *buffer_size)
{
    struct room room = room_read(guard->root);
    double each = fmin(room.host.available / 10, room.cgroup.available / 2) / (double)backings;

    if (isnan(room.host.available))
        guard_stop(guard, SKIP_MEMORY, "cannot tell how much memory is available");
    else if (each < (double)SMALLEST_ROUND_BUFFER)
        guard_stop(guard, SKIP_MEMORY, "%s leaves %s for each backing; a round needs %s",
                   room.host.available / 10 < room.cgroup.available / 2
                       ? "a tenth of available memory"
                       : "half of the cgroup's headroom",
                   show_bytes(each).text, show_bytes(SMALLEST_ROUND_BUFFER).text);
    else if (each < (double)*buffer_size)
        *buffer_size = (size_t)each;
}

bool guard_admit(struct guard *guard, struct root *root, struct placement *placement,
                 size_t backings, size_t *buffer_size)
{
    guard->root = root;
    guard->strain = read_strain(root);
    placement_choose(placement, root, SURVEY_SECONDS, true, guard->cpus);
    if (!placement->allowed)
        guard_stop(guard, SKIP_FAILED, "bench.cpus = %.60s names no CPU that thpmon may run on",
                   guard->cpus);
    check_pressure(guard);
    fit_memory(guard, backings, buffer_size);
    if (!placement->count)
        guard_stop(guard, SKIP_BUSY, "every CPU that a round may use is busy or isolated");
    return !guard->skip;
}

double guard_spent(const struct guard *guard)
{
    struct rusage children;

    getrusage(RUSAGE_CHILDREN, &children);
    return (clock_seconds(CLOCK_PROCESS_CPUTIME_ID) + timeval_seconds(children.ru_utime) +
            timeval_seconds(children.ru_stime)) /
           guard->cpu_budget;
}

bool guard_allows(struct guard *guard)
{
    double now = monotonic();

    if (!guard->skip && now >= guard->next_check) {
        guard->next_check = now + CHECK_SECONDS;
        check_pressure(guard);
        check_sharing(guard, now);
        if (guard_spent(guard) > BUDGET_FOR_WORK)
            guard_stop(guard, SKIP_BUDGET, "the CPU budget of %s is spent",
                       show_seconds(guard->cpu_budget).text);
    }
    return !guard->skip;
}

void guard_before_faults(struct guard *guard)
{
    guard->before_faults = read_strain(guard->root);
    guard->faults_started = monotonic();
}

/* Clearing a huge page takes time too, so a fault counts only if the kernel counted a stall. */
bool guard_after_faults(struct guard *guard)
{
    double seconds = monotonic() - guard->faults_started;
    struct strain now = read_strain(guard->root), *before = &guard->before_faults;

    if (now.compactions > before->compactions || now.reclaims > before->reclaims) {
        guard->stalled += seconds;
        guard->strain.reclaims += now.reclaims - before->reclaims; /* a stall, not pressure */
        guard->on_stall(now.compactions - MIN(now.compactions, before->compactions), seconds);
    }
    return guard->stalled < guard->stall_budget;
}
