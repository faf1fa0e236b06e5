/* Results of bench and compare for people: as text and as a plot. */
#pragma once

#include "lib/text.h"
#include "probes/results/result.h"

/* "12.3 GB/s", "85.1 ns", "0.50" */
struct word show_value(enum unit unit, double value);

/* "1.36x (1.31 to 1.40)"; empty without an estimate. */
struct word show_speedup(struct interval speedup);

/* A table for each experiment, with the reasons for what was skipped below it. */
void results_table(struct text *text, const struct results *results, bool colour);

/* A whole SVG file: curves for a sweep, else each speedup with its interval. */
void results_plot(struct text *text, const struct results *results);
