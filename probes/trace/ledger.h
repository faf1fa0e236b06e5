/* The stalls and collapses of each task, in bounded memory, and which tasks have a series.
 *
 * Every count is in exactly one row, and was added to exactly one series. What has no row or series
 * of its own goes to the rest of its kind, which has empty names. */
#pragma once

#include <linux/types.h>

#include "probes/trace/shared.h"
#include "probes/trace/tracer.h"

struct ledger_row {
    enum trace_kind kind;
    char *comm, *cgroup;
    struct stall_sum total;
    struct stall_sum pending; /* the part of the total that is in no series yet */
    struct stall_sum series;  /* the part that is in its own */
    uint64_t first_scrape;    /* the number of the first scrape with its series; 0 if it has none */
    double last_active;
};

#define LEDGER_SCRAPERS 16

/* Set the first two and zero the rest. Times are in seconds on any one clock. */
struct ledger {
    unsigned max_series; /* for stalls; collapses get half as many more */
    double expiry;

    double updated; /* when ledger_update last ran */
    struct ledger_row *rows;
    size_t count;
    struct stall_sum rest[KINDS], rest_series[KINDS];
    uint64_t scrapes;
    struct scraper {
        uint64_t hash, last_scrape;
        double last_time;
    } scrapers[LEDGER_SCRAPERS];
};

void ledger_free(struct ledger *ledger);

/* Names that are the same once cleaned share a row. */
void ledger_add(struct ledger *ledger, enum trace_kind kind, const char *comm, const char *cgroup,
                struct stall_sum sum);
void ledger_add_unnamed(struct ledger *ledger, enum trace_kind kind, struct stall_sum sum);

/* Ends idle series, starts some for the heaviest tasks, and adds the pending counts to them. */
void ledger_update(struct ledger *ledger, double now);

/* As tracer_collect, for the kinds that are traced. */
void ledger_collect(struct ledger *ledger, struct snapshot *snapshot, const bool traced[KINDS],
                    const char *scraper, double now);

/* As tracer_tasks and tracer_series. A series that began after scrape `seen` is given as 0. */
struct task_total *ledger_tasks(const struct ledger *ledger, size_t *count);
struct task_total *ledger_series(const struct ledger *ledger, uint64_t seen, size_t *count);
