#pragma once

#include "daemon/settings/options.h"
#include "probes/sources/sources.h"

/* Opens the live host or --root, and prepares the collectors. Says why if it returns false.
 * Close the root either way, and free the sources if they were read. */
bool open_host(const struct settings *settings, struct root *root, struct sources *sources);
