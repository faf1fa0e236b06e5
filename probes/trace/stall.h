/* A traced stall and its task, as every output names them. */
#pragma once

#include "lib/json.h"
#include "probes/trace/tracer.h"

cJSON *task_json(const char *comm, const char *cgroup, enum trace_kind kind);
cJSON *stall_json(const struct stall *stall);

/* Whether the task is one of the kernel's threads that manage memory in the background. No
 * application waits while these do, so they are never named as the one that stalled. */
bool is_background_thread(const char *comm, const char *cgroup);
