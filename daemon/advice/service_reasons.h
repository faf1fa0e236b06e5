/* Why a service's memory is on base pages, in words that name the setting or flag at fault. */
#pragma once

#include "probes/services/service.h"

struct service_reasons {
    struct service_reason {
        enum base_reason id;
        double bytes;
        char summary[2 * REASON_SIZE]; /* cleaned */
    } reason[BASE_REASONS];            /* the largest first */
    size_t count;
};
struct service_reasons service_reasons(const struct service *service,
                                       const struct host_paging *paging);

/* "never asked", and "" for BASE_REASONS. */
const char *reason_title(enum base_reason reason);
