/* Results as JSON: the form in which they are saved, served and sent by a child. */
#pragma once

#include "lib/json.h"
#include "probes/host/root.h"
#include "probes/measure/result.h"

/* What shaped a result: kernel, CPU, caches, nodes, THP settings, governor, hypervisor. */
cJSON *host_json(struct root *root);

/* {"schema", "host", "results"}. Takes over `host`. With a finite `now`, results show their age. */
cJSON *results_json(const struct results *results, cJSON *host, double now);

/* Details become keys of the result itself, and come back from any key that is not known. */
cJSON *result_json(const struct result *result);

/* Parts of that: the keys that say what was measured, and the "speedup" object. */
void json_case(cJSON *object, const struct result *result);
void json_speedup(cJSON *object, struct interval speedup, bool with_verdict);

/* Returns NULL, or the key that is missing or wrong. */
const char *result_from_json(const cJSON *object, struct result *result);
