/* The directory of thpmon plan --write. */
#pragma once

#include "daemon/advice/plan/plan.h"

/* Makes the directory, which must be new or empty, for its owner alone. plan.json is written last,
 * so a directory that has it is whole. */
bool plan_write_directory(const char *path, const struct host_plan *plan, const cJSON *document,
                          char error[REASON_SIZE]);
