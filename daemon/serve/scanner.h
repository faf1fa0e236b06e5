/* The reading of the sources that can block, in the launcher or a child of it. */
#pragma once

#include "probes/sources/sources.h"

/* Asks for a reading of these sources, a bit for each, with the options that they have now. */
cJSON *scanner_request(const struct sources *sources, uint32_t wanted);

/* The launcher's `run`: sends a source_message for each. It reads the host that `settings` named
 * when the launcher was opened, whatever the daemon may ask for later. */
int scanner_run(const void *settings, const cJSON *request, bool in_place);
