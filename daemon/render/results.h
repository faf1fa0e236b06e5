/* Results of bench and compare in each output. */
#pragma once

#include <cJSON.h>

#include "probes/host/root.h"
#include "probes/results/result.h"

/* What shaped a result: kernel, CPU, caches, nodes, THP settings, governor, hypervisor. */
cJSON *host_json(struct root *root);

/* {"schema", "host", "results"}. Takes over `host`. With a finite `now`, results show their age. */
cJSON *results_json(const struct results *results, cJSON *host, double now);

/* Details become keys of the result itself, and come back from any key that is not known. */
cJSON *result_json(const struct result *result);

/* Returns NULL, or the key that is missing or wrong. */
const char *result_from_json(const cJSON *object, struct result *result);

/* "12.3 GB/s", "85.1 ns", "0.50" */
struct word show_value(enum unit unit, double value);

/* "1.36x (1.31 to 1.40)"; empty without an estimate. */
struct word show_speedup(struct interval speedup);

/* A table for each experiment, with the reasons for what was skipped below it. */
void results_table(struct text *text, const struct results *results, bool colour);

/* A whole SVG file: curves for a sweep, else each speedup with its interval. */
void results_plot(struct text *text, const struct results *results);
