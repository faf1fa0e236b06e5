/* One scan, in a child of the launcher. The daemon sends it a request, and it sends its reading
 * back. Both are the same program, so structs travel as their bytes. */
#pragma once

#include "daemon/settings/options.h"
#include "lib/launcher.h"
#include "probes/sources/sources.h"

/* A job for each source, by its number. A scan reads the host that `settings` name when the
 * launcher is opened, whatever the daemon may ask for later. */
struct launcher_jobs scanner_jobs(const struct settings *settings);

/* Appends what a scan must be told: the options that the sources have now. */
void scanner_request(const struct sources *sources, enum source_id id, struct text *request);
