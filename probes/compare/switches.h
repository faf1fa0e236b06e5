/* Gives a program the switch that thpmon advises for its runtime, and no other. */
#pragma once

#include "probes/compare/run.h"
#include "probes/host/paging.h"

/* Replaces what `switches` holds by NAME=VALUE strings to free, each after any value that the
 * variable has in `given` or in our own environment. Returns whether they differ from before, and
 * names the first in `method`. */
bool switches_choose(struct list *switches, const struct list *given,
                     const struct runtime_match *runtime, const struct backing *backing,
                     const struct host_paging *paging, char *method, size_t size);
