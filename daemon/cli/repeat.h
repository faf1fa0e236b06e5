#pragma once

#include "daemon/settings/options.h"
#include "probes/measure/result.h"

/* Runs this command again with --json in `settings->repeat` fresh processes, one after another, and
 * adds their results, numbered by run. Stops at the first that fails, and returns its status. */
int run_repeatedly(const struct settings *settings, struct results *results);
