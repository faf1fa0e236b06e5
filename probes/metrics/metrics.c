#include "probes/metrics/snapshot.h"

#define BENCH_KEYS "benchmark", "case", "backing", "page_size", "threads"

const struct metric metrics[METRIC_COUNT] = {
#define SECTION(title)
#define METRIC(id, type, name, help, ...) { type, name, help, { __VA_ARGS__ } },
#include "probes/metrics/metrics.def"
};
