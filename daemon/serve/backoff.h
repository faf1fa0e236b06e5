/* How many intervals each experiment rests. One whose results agree with the last ones has measured
 * the same hardware again, so it waits twice as long before the next time. */
#pragma once

#include "probes/bench/experiments.h"
#include "probes/measure/result.h"

/* Zero-initialised lets nothing rest. Rows are those of experiments[]. */
struct backoff {
    uint64_t most; /* intervals; set by the owner */
    uint64_t wait[EXPERIMENT_COUNT];
    bool has_agreed[EXPERIMENT_COUNT], has_differed[EXPERIMENT_COUNT]; /* in its present turn */
};

/* For each result. `before` is that of the same case in the turn before, or NULL. */
void backoff_compare(struct backoff *backoff, const struct result *before,
                     const struct result *now);

/* Once an experiment has had its turn. */
void backoff_end_turn(struct backoff *backoff, size_t row);

/* After a change that may show in the results. */
void backoff_reset(struct backoff *backoff);

/* The share of its rest that an experiment has had after so many intervals; it is due from 1. */
double backoff_progress(const struct backoff *backoff, size_t row, uint64_t intervals);
