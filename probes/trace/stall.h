/* A traced stall and its task, as every output names them. */
#pragma once

#include "lib/json.h"
#include "probes/trace/tracer.h"

cJSON *task_json(const char *comm, const char *cgroup, enum trace_kind kind);
cJSON *stall_json(const struct stall *stall);
