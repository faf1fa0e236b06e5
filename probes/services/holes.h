/* What a service would grow by on THPs: the pages that it has not touched in the blocks that it
 * has. */
#pragma once

#include "probes/services/service.h"

/* In the mappings of that kind, or in all private ones for a private kind. It reads the page tables
 * of the service's largest process, and takes the others to be like it. NAN if they cannot be read.
 */
double service_holes(struct root *root, const struct service *service, enum memory_kind kind,
                     const struct host_paging *paging, uint64_t thp_size);
