/* Metric descriptors, and a set of their samples from one moment. */
#pragma once

#include "lib/text.h"

enum metric_id {
#define SECTION(title)
#define METRIC(id, ...) M_##id,
#include "probes/metrics/metrics.def"
#undef METRIC
#undef SECTION
    METRIC_COUNT
};

enum metric_type {
    GAUGE,
    COUNTER,
    HISTOGRAM
};

#define MAX_LABELS 7

struct metric {
    enum metric_type type;
    const char *name, *help;
    const char *keys[MAX_LABELS + 1];
};

extern const struct metric metrics[METRIC_COUNT];

/* A histogram's sample has one value more than its metric has keys: the bound of a bucket,
 * or one of these. */
#define PART_SUM "sum"
#define PART_COUNT "count"

/* Label values, in the order of the metric's keys. An empty one is a label that is not known. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A kernel counter with all of its 64 bits, which a double would round. */
struct counter {
    uint64_t count;
    bool known;
};

struct sample {
    enum metric_id metric;
    bool is_real;
    bool withdrawn;
    uint32_t next;                  /* of the same metric, counted from 1; 0 ends the list */
    uint32_t labels, labels_length; /* in snapshot.labels: each value, then a NUL */
    union {
        uint64_t count;
        double real;
    };
};

/* Zero-initialised is empty. Clearing keeps the memory, so a scrape allocates none. */
struct snapshot {
    struct sample *samples;
    uint32_t count, capacity;
    uint32_t *index; /* a hash table of 2 * capacity sample numbers, counted from 1 */
    uint32_t first[METRIC_COUNT], last[METRIC_COUNT];
    struct text labels;
};

void snapshot_free(struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);

/* Adds a sample; labels may be NULL, and are cleaned. A series given twice with different values
 * is withdrawn, since neither can be trusted. A real that is not finite is not added. */
void snapshot_count(struct snapshot *snapshot, enum metric_id metric, const char *const *labels,
                    uint64_t count);
void snapshot_real(struct snapshot *snapshot, enum metric_id metric, const char *const *labels,
                   double real);

/* Adds a record's count of bytes or pages, to be shown with all of its digits. NAN is not added. */
void snapshot_whole(struct snapshot *snapshot, enum metric_id metric, const char *const *labels,
                    double whole);

static inline void snapshot_counter(struct snapshot *snapshot, enum metric_id metric,
                                    const char *const *labels, struct counter counter)
{
    if (counter.known)
        snapshot_count(snapshot, metric, labels, counter.count);
}

void snapshot_append(struct snapshot *snapshot, const struct snapshot *other);

/* The metric's first sample if `previous` is NULL, else the next; NULL at the end. */
const struct sample *snapshot_next(const struct snapshot *snapshot, enum metric_id metric,
                                   const struct sample *previous);
#define FOR_SAMPLES(variable, snapshot, metric)                                                    \
    for (const struct sample *(variable) = NULL;                                                   \
         ((variable) = snapshot_next(snapshot, metric, variable));)
