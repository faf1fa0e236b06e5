/* The latest result of each case, and the time series that they become. */
#pragma once

#include "probes/bench/bench.h"
#include "probes/metrics/snapshot.h"

/* Zero-initialised is empty. */
struct latest {
    struct results results;
    double succeeded[EXPERIMENT_COUNT]; /* by row of experiments[]; seconds since 1970, or 0 */
    struct snapshot series;             /* made once for all the scrapes until the next result */
    bool series_current;
};

/* Replaces the result of the same case and backing, also by one that was skipped. */
void latest_put(struct latest *latest, const struct result *result);
void latest_collect(struct latest *latest, struct snapshot *snapshot);
void latest_free(struct latest *latest);

/* The result that this one would replace, or NULL. */
struct result *latest_find(const struct latest *latest, const struct result *result);
