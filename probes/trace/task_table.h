/* The stalls and collapses of each task, in bounded memory, and which tasks have a series.
 *
 * Every count is in exactly one row, and was added to exactly one series. What has no row or series
 * of its own goes to the rest of its kind, which has empty names. */
#pragma once

#include <linux/types.h>

#include "probes/trace/shared.h"
#include "probes/trace/tracer.h"

struct table_row {
    enum trace_kind kind;
    char *comm, *cgroup;
    struct stall_sum total;
    struct stall_sum pending; /* the part of the total that is in no series yet */
    struct stall_sum series;  /* the part that is in its own */
    uint64_t first_scrape;    /* the number of the first scrape with its series; 0 if it has none */
    double last_active;
    struct stall_sum untaken; /* since the last task_table_take */
};

#define KNOWN_SCRAPERS 16

/* Set the first two and zero the rest. Times are in seconds on any one clock. */
struct task_table {
    unsigned max_series; /* for stalls; collapses get half as many more */
    double expiry;

    double updated; /* when task_table_update last ran */
    struct table_row *rows;
    size_t count;
    struct stall_sum rest[KINDS], rest_series[KINDS], rest_untaken[KINDS];
    uint64_t scrapes;
    struct scraper {
        uint64_t hash, last_scrape;
        double last_time;
    } scrapers[KNOWN_SCRAPERS];
};

void task_table_free(struct task_table *table);

/* Names that are the same once cleaned share a row. */
void task_table_add(struct task_table *table, enum trace_kind kind, const char *comm,
                    const char *cgroup, struct stall_sum sum);
void task_table_add_unnamed(struct task_table *table, enum trace_kind kind, struct stall_sum sum);

/* Ends idle series, starts some for the heaviest tasks, and adds the pending counts to them. */
void task_table_update(struct task_table *table, double now);

/* As tracer_collect, for the kinds that are traced. */
void task_table_collect(struct task_table *table, struct snapshot *snapshot,
                        const bool traced[KINDS], const char *scraper, double now);

/* As tracer_tasks and tracer_take_changes. */
struct task_total *task_table_tasks(const struct task_table *table, size_t *count);
struct task_total *task_table_take(struct task_table *table, size_t *count);

/* What the series count, to free. One that began after scrape `seen` is given as 0. */
struct task_total *task_table_series(const struct task_table *table, uint64_t seen, size_t *count);
