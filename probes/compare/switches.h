/* Gives a known runtime its own switch for a huge backing. */
#pragma once

#include "lib/list.h"
#include "probes/measure/backing.h"
#include "probes/process/runtimes.h"

/* Adds NAME=VALUE strings to free, after any value that the variable has. Returns whether it added
 * one, and then names the first in `method`. */
bool switch_add(struct list *environment, enum runtime_id runtime, const struct backing *backing,
                char *method, size_t size);
