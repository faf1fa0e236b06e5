/* The daemon's own cost, under the names that every exporter uses. */
#pragma once

#include "probes/host/root.h"
#include "probes/metrics/snapshot.h"

/* Adds the process_* series of the calling process. `self` reads its own /proc. The time of the
 * running child `helper`, unless that is 0, counts with that of the finished ones. */
void self_add_samples(struct root *self, double started, pid_t helper, struct snapshot *snapshot);
