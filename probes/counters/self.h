/* The daemon's own cost, under the names that every exporter uses. */
#pragma once

#include "probes/host/root.h"
#include "probes/metrics/snapshot.h"

/* Adds the process_* series of the calling process. `self` reads its own /proc. */
void self_add_samples(struct root *self, double started, struct snapshot *snapshot);
