/* The services that a command's TARGETs name. */
#pragma once

#include "daemon/settings/options.h"
#include "probes/services/inspect.h"

/* One service for each target, in their order, kept in `storage`. Returns false, and has said why,
 * if a target matches no service or several. */
bool inspect_named_services(const struct settings *settings, struct root *root,
                            const struct list *targets, struct text *storage,
                            struct service_scan *scan);
