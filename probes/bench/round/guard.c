#include "probes/bench/round/guard.h"

#include "lib/log.h"
#include "probes/host/pressure.h"
#include "probes/process/room.h"

#define SURVEY_SECONDS 0.1 /* 10 clock ticks of /proc/stat */
#define CHECK_RUNNING 0.02
#define CHECK_RESTING 0.5
#define PRESSURE_LIMIT 0.05
#define SWAPPED_PAGES_LIMIT 64 /* fewer is the trickle of idle pages that come back */
#define RECLAIMS_LIMIT 10      /* a running round does not stop for a stray one */
#define EVENTS_WINDOW 2.0      /* seconds, for these two and for refaults */
#define OVERLOAD_SECONDS 1.5
#define BUDGET_FOR_WORK 0.93 /* the rest is for the step in progress and returning the memory */
#define DEADLINE_FOR_WORK 0.95

void guard_stop(struct guard *guard, enum skip skip, const char *format, ...)
{
    if (guard->outcome.skip)
        return;
    guard->outcome.skip = skip;
    FORMAT_ARGUMENTS(guard->outcome.detail, sizeof guard->outcome.detail, format);
}

void guard_report(struct guard *guard)
{
    struct rusage own;

    getrusage(RUSAGE_SELF, &own);
    guard->outcome.usage.page_faults = (double)(own.ru_minflt + own.ru_majflt);
    guard->outcome.cpu_seconds = cpu_seconds_used();
    guard->reported = guard->outcome.usage;
    guard->on_change(guard->data, &guard->outcome);
    pace_excuse(&guard->pace);
}

static struct memory_events read_events(struct root *root)
{
    struct memory_events events = { 0 };
    const struct {
        const char *key;
        double *sum;
        bool by_zone; /* the key is the start of several */
    } rows[] = {
        { "nr_inactive_file", &events.cached, false },
        { "nr_active_file", &events.cached, false },
        { "workingset_refault", &events.refaulted, false },
        { "workingset_refault_file", &events.refaulted, false },
        { "pgsteal_kswapd", &events.reclaimed, true },
        { "pgsteal_direct", &events.reclaimed, true },
        { "pswpin", &events.swapped, false },
        { "pswpout", &events.swapped, false },
        { "allocstall", &events.usage.reclaim_stalls, true },
        { "pgsteal_direct", &events.usage.directly_reclaimed, true },
        { "compact_stall", &events.usage.compact_stalls, false },
        { "compact_fail", &events.usage.compact_failures, false },
        { "thp_fault_alloc", &events.usage.thp_faults, false },
        { "thp_fault_fallback", &events.usage.thp_fallbacks, false },
    };
    char *rest, *line;

    if (root_read(root, ROOT_KEEP_OPEN, &rest, "proc/vmstat") < 0)
        return events;
    while ((line = next_line(&rest))) {
        for (size_t i = 0; i < LENGTH(rows); i++) {
            const char *value = *line == *rows[i].key ? skip_prefix(line, rows[i].key) : NULL;

            if (value && (*value == ' ' || rows[i].by_zone))
                *rows[i].sum += strtod(strchrnul(value, ' '), NULL);
        }
    }
    return events;
}

/* Without PSI, the counters tell of pressure. The round's own stalls have their own budget. */
static void check_pressure(struct guard *guard, const struct memory_events *now)
{
    struct pressure pressure;
    char *text;

    if (root_read(guard->root, ROOT_KEEP_OPEN, &text, "proc/pressure/memory") == 0 &&
        parse_pressure(text, "some", &pressure) == 0) {
        if (pressure.recent_ratio > PRESSURE_LIMIT)
            guard_stop(guard, SKIP_PRESSURE, "memory pressure is %.1f%%, above %.0f%%",
                       100 * pressure.recent_ratio, 100 * PRESSURE_LIMIT);
    } else if (now->usage.reclaim_stalls >
               guard->lately.usage.reclaim_stalls + RECLAIMS_LIMIT * guard->outcome.took_memory) {
        guard_stop(guard, SKIP_PRESSURE, "memory pressure: tasks are in direct reclaim");
    } else if (now->swapped > guard->lately.swapped + SWAPPED_PAGES_LIMIT) {
        guard_stop(guard, SKIP_PRESSURE, "memory pressure: the host is swapping");
    }
}

/* The kernel's word that cache is inactive is a guess. If others soon read back a part of what the
 * round displaced, it was their working set. A small share of the cache is lost in their usual
 * misses, and costs them as little. */
static void check_cache(struct guard *guard, const struct memory_events *now)
{
    double page = getpagesize(), before = guard->at_start.cached * page;
    double lost =
        fmin(guard->at_start.cached - now->cached, now->reclaimed - guard->at_start.reclaimed) *
        page;
    double displaced =
        fmax(guard->outcome.displaced_cache, fmin(fmax(0, lost), guard->outcome.usage.anon));
    double refaulted = (now->refaulted - guard->lately.refaulted) * page;

    if (before <= 0)
        return;
    guard->outcome.displaced_cache = displaced;
    if (displaced > before / 100 && refaulted > displaced / 10)
        guard_stop(guard, SKIP_MEMORY, "others read back %s of the %s of cache that it displaced",
                   show_bytes(refaulted).text, show_bytes(displaced).text);
}

/* Active cache is others' working set, and the newer half of the inactive may become so. The
 * multi-generational LRU calls cache inactive however often it is read. */
static double spare_share_of_inactive(struct root *root)
{
    char *text;

    return root_read(root, ROOT_ONCE, &text, "sys/kernel/mm/lru_gen/enabled") == 0 &&
                   strtoul(text, NULL, 0) & 1
               ? 0.02
               : 0.5;
}

static void fit_memory(struct guard *guard, size_t backings, size_t *buffer_size)
{
    struct room room = room_read(guard->host ?: guard->root);
    double spare = spare_share_of_inactive(guard->root);
    const struct {
        double bytes;
        const char *name;
    } limits[] = {
        { room.host.available / 10, "a tenth of available memory" },
        { room.cgroup.available / 2, "half of the cgroup's headroom" },
        { fmin(room.host.free + room.host.inactive_file * spare,
               room.cgroup.free + room.cgroup.inactive_file * spare),
          "free memory with the spare part of the inactive cache" },
    };

    if (isnan(room.host.available))
        guard_stop(guard, SKIP_MEMORY, "cannot tell how much memory is available");
    for (size_t i = 0; i < LENGTH(limits); i++) {
        double each = limits[i].bytes / (double)backings;

        if (each < (double)SMALLEST_ROUND_BUFFER)
            guard_stop(guard, SKIP_MEMORY, "%s leaves %s for each backing; a round needs %s",
                       limits[i].name, show_bytes(each).text,
                       show_bytes(SMALLEST_ROUND_BUFFER).text);
        else if (each < (double)*buffer_size)
            *buffer_size = (size_t)each;
    }
}

bool guard_admit(struct guard *guard, struct root *root, struct placement *placement,
                 size_t backings, size_t *buffer_size)
{
    struct memory_events now;

    guard->root = root;
    guard->outcome = NO_OUTCOME;
    guard->started = guard->lately_read = monotonic();
    guard->at_start = guard->lately = read_events(root);
    placement_choose(placement, root, SURVEY_SECONDS, true, guard->cpus);
    if (!placement->allowed)
        guard_stop(guard, SKIP_FAILED, NO_ROUND_CPU, guard->cpus);
    now = read_events(root);
    check_pressure(guard, &now);
    fit_memory(guard, backings, buffer_size);
    if (!placement->count && isnan(placement->busy))
        guard_stop(guard, SKIP_BUSY, "every CPU that a round may use is isolated, or a sibling");
    else if (!placement->count)
        guard_stop(
            guard, SKIP_BUSY,
            "every CPU that is not isolated is over %.0f%% busy (the last one tried was at %.0f%%)",
            100 * MOST_BUSY, 100 * placement->busy);
    return !guard->outcome.skip;
}

double guard_spent(const struct guard *guard)
{
    return cpu_seconds_used() / guard->cpu_budget;
}

bool guard_allows(struct guard *guard)
{
    double now = monotonic();
    struct memory_events events;

    if (guard->is_short)
        guard_stop(guard, SKIP_MEMORY, "%s", guard->shortage);
    if (guard->starved)
        guard_stop(guard, SKIP_SHARED_CPU, "other work took all of the round's CPU");
    if (guard->pace.overloaded >= OVERLOAD_SECONDS)
        guard_stop(guard, SKIP_SHARED_CPU, "other work took %.0f%% of the round's CPU",
                   100 * guard->pace.busy);
    if (guard->outcome.skip || now < guard->next_check)
        return !guard->outcome.skip;
    guard->next_check =
        now + (guard->pace.shared ? fmin(CHECK_RESTING, guard->deadline / 200) : CHECK_RUNNING);
    events = read_events(guard->root);
    check_pressure(guard, &events);
    check_cache(guard, &events);
    if (now >= guard->lately_read + EVENTS_WINDOW) {
        guard->lately = events;
        guard->lately_read = now;
    }
    if (guard_spent(guard) > BUDGET_FOR_WORK)
        guard_stop(guard, SKIP_BUDGET, "the CPU budget of %s is spent",
                   show_seconds(guard->cpu_budget).text);
    if (now - guard->started > DEADLINE_FOR_WORK * guard->deadline)
        guard_stop(guard, SKIP_DEADLINE, "other work left too little CPU time before the deadline");
    if (guard->outcome.usage.thp_faults > guard->reported.thp_faults)
        guard_report(guard);
    return !guard->outcome.skip;
}

void guard_before_faults(struct guard *guard)
{
    guard->before_faults = read_events(guard->root);
    guard->faulting = stopwatch_start();
}

/* Clearing a huge page takes time too, and the kernel's counters are the whole host's. So faults
 * have stalled only if it counted a stall, and they took longer than those without one. */
bool guard_after_faults(struct guard *guard)
{
    struct stopwatch faults = stopwatch_since(guard->faulting);
    struct round_usage added = read_events(guard->root).usage;
    double seconds = faults.wall - stopwatch_lost(faults);

    round_usage_add(&added, &guard->before_faults.usage, -1);
    if (added.compact_stalls <= 0 && added.reclaim_stalls <= 0)
        guard->unstalled = guard->unstalled > 0 ? fmin(guard->unstalled, seconds) : seconds;
    else if (seconds > 2 * guard->unstalled)
        added.stall_seconds = seconds;
    else
        added = (struct round_usage){ .thp_faults = added.thp_faults,
                                      .thp_fallbacks = added.thp_fallbacks };
    round_usage_add(&guard->outcome.usage, &added, 1);
    guard->lately.usage.reclaim_stalls += added.reclaim_stalls;
    if (added.stall_seconds > 0)
        guard_report(guard);
    return guard->outcome.usage.stall_seconds < guard->stall_budget;
}
