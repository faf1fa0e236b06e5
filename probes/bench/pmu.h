/* Cache and TLB counters of this process and the threads that it starts later. */
#pragma once

#include "probes/measure/result.h"

#define MAX_PMU_EVENTS 8

struct pmu_event {
    const char *name;
    uint32_t type;
    uint64_t config;
};

/* Ends with an empty row. */
extern const struct pmu_event hardware_events[];

struct pmu {
    const char *name[MAX_PMU_EVENTS];
    int fd[MAX_PMU_EVENTS];
    size_t count;
};

/* A reading, or a sum of differences between readings. */
struct pmu_counts {
    struct {
        uint64_t value, enabled, running;
    } event[MAX_PMU_EVENTS];
};

/* Opens those events that the CPU offers and the kernel permits, which may be none. */
void pmu_open(struct pmu *pmu, const struct pmu_event *events);
void pmu_close(struct pmu *pmu);

void pmu_read(const struct pmu *pmu, struct pmu_counts *reading);
void pmu_add_since(const struct pmu *pmu, const struct pmu_counts *start, struct pmu_counts *sum);

/* Scales events that shared a hardware counter, and leaves out those that never got one. */
void pmu_report(const struct pmu *pmu, const struct pmu_counts *sum, struct figures *figures);
