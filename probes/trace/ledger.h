/* Who stalled, and who had pages collapsed, in bounded memory; and which of them have a series.
 *
 * Every count is in exactly one row, and was added to exactly one series. What has no row or series
 * of its own goes to the rest of its kind, which has empty names. */
#pragma once

#include <linux/types.h>

#include "probes/trace/shared.h"
#include "probes/trace/tracer.h"

extern const char *const kind_names[KINDS];

struct account {
    enum kind kind;
    char *comm, *cgroup;
    uint64_t hash;
    struct tally total;
    struct tally unsettled, series; /* parts of the total */
    uint64_t born;                  /* the scrape after which its series began; 0 if it has none */
    double active;
};

#define LEDGER_SCRAPERS 16

/* Set the first two and zero the rest. Times are in seconds on any one clock. */
struct ledger {
    unsigned max_series; /* for stalls; collapses get half as many more */
    double expiry;

    double settled; /* when ledger_settle last ran */
    struct account *accounts;
    size_t count;
    struct tally rest[KINDS], rest_series[KINDS];
    uint64_t scrapes;
    struct scraper {
        uint64_t hash, scrape;
        double came;
    } scrapers[LEDGER_SCRAPERS];
};

void ledger_free(struct ledger *ledger);

/* Names that are the same once cleaned share a row. */
void ledger_add(struct ledger *ledger, enum kind kind, const char *comm, const char *cgroup,
                struct tally tally);
void ledger_add_unnamed(struct ledger *ledger, enum kind kind, struct tally tally);

/* Ends idle series, then adds what is new to the series, making some for the heaviest tasks. */
void ledger_settle(struct ledger *ledger, double now);

/* As tracer_collect, for the kinds that are traced. */
void ledger_collect(struct ledger *ledger, struct snapshot *snapshot, const bool traced[KINDS],
                    const char *scraper, double now);

/* As tracer_stallers. */
struct staller *ledger_stallers(const struct ledger *ledger, size_t *count);
