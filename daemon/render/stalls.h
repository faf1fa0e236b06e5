/* Who stalled and who holds huge pages, as JSON. */
#pragma once

#include "lib/json.h"
#include "probes/trace/tracer.h"

cJSON *stall_json(const struct stall *stall);

/* A document with "tasks", the longest time first, and "events", the oldest first. */
cJSON *stalls_json(const struct tracer *tracer);

/* Adds "holders" (processes) and "cgroups", most huge pages first, if the snapshot has read them.
 */
void holders_json(cJSON *document, const struct snapshot *snapshot);
