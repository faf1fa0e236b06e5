/* Who stalled and who holds huge pages, as JSON. */
#pragma once

#include "lib/json.h"
#include "probes/cgroup/scan.h"
#include "probes/process/scan.h"
#include "probes/trace/stall.h"

/* A document with "tasks", the longest time first, and "events", the oldest first. */
cJSON *stalls_json(const struct tracer *tracer);

/* These add "holders" and "unreadable_processes", and "cgroups". Most huge pages come first. */
void processes_json(cJSON *document, const struct process_scan *scan);
void cgroups_json(cJSON *document, const struct cgroup_scan *scan);
