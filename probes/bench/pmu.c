#include "probes/bench/pmu.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#define CACHE_EVENT(cache, operation, outcome)                                                     \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |    \
                            PERF_COUNT_HW_CACHE_RESULT_##outcome << 16

const struct pmu_event hardware_events[] = {
    { "cache_references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
    { "cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
    { "dtlb_loads", CACHE_EVENT(DTLB, READ, ACCESS) },
    { "dtlb_load_misses", CACHE_EVENT(DTLB, READ, MISS) },
    { "dtlb_stores", CACHE_EVENT(DTLB, WRITE, ACCESS) },
    { "dtlb_store_misses", CACHE_EVENT(DTLB, WRITE, MISS) },
    { "itlb_loads", CACHE_EVENT(ITLB, READ, ACCESS) },
    { "itlb_load_misses", CACHE_EVENT(ITLB, READ, MISS) },
    { 0 },
};

void pmu_open(struct pmu *pmu, const struct pmu_event *events)
{
    for (pmu->count = 0; events->name && pmu->count < MAX_PMU_EVENTS; events++) {
        /* User mode alone needs no privilege, and makes runs comparable whoever starts them. */
        struct perf_event_attr attributes = {
            .size = sizeof attributes,
            .type = events->type,
            .config = events->config,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .inherit = 1,
            .exclude_kernel = 1,
            .exclude_hv = 1,
        };
        long fd = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

        if (fd >= 0) {
            pmu->name[pmu->count] = events->name;
            pmu->fd[pmu->count++] = (int)fd;
        }
    }
}

void pmu_close(struct pmu *pmu)
{
    while (pmu->count)
        close(pmu->fd[--pmu->count]);
}

void pmu_read(const struct pmu *pmu, struct pmu_counts *reading)
{
    *reading = (struct pmu_counts){ 0 };
    for (size_t i = 0; i < pmu->count; i++)
        if (read(pmu->fd[i], &reading->event[i], sizeof reading->event[i]) < 0)
            reading->event[i].enabled = 0;
}

void pmu_add_since(const struct pmu *pmu, const struct pmu_counts *start, struct pmu_counts *sum)
{
    struct pmu_counts now;

    pmu_read(pmu, &now);
    for (size_t i = 0; i < pmu->count; i++) {
        if (!now.event[i].enabled || !start->event[i].enabled)
            continue;
        sum->event[i].value += now.event[i].value - start->event[i].value;
        sum->event[i].enabled += now.event[i].enabled - start->event[i].enabled;
        sum->event[i].running += now.event[i].running - start->event[i].running;
    }
}

void pmu_report(const struct pmu *pmu, const struct pmu_counts *sum, struct figures *figures)
{
    for (size_t i = 0; i < pmu->count; i++)
        if (sum->event[i].running)
            figures_set(figures, pmu->name[i],
                        round((double)sum->event[i].value * (double)sum->event[i].enabled /
                              (double)sum->event[i].running));
}
