/* The cgroups and processes that the options ask for. The daemon has them read by a child on a
 * timer, and service_collect adds the latest reading. */
#pragma once

#include "daemon/serve/daemon.h"

/* For commands: reads them now, and adds their samples with the collector's success and duration.
 * Tells sources->on_change of a failure. */
void collect_cgroups(const struct settings *settings, struct sources *sources,
                     struct snapshot *snapshot);

/* The reading itself. `previous` is as in struct cgroup_choice. */
void scan_holders(const struct settings *settings, struct sources *sources,
                  const char *const *previous, struct snapshot *snapshot);
