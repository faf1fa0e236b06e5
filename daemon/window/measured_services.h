/* What the recent scans measured of each service. It outlasts the service, so that a death can be
 * judged by what was known before it. */
#pragma once

#include "probes/services/service.h"

/* Sizes are in bytes. */
struct measured_service {
    char *cgroup, *comm;
    double huge; /* in THPs of any size */
    struct waste waste;
    double time; /* of its scan, in seconds since 1970 */
};

/* Zero-initialised is empty. */
struct measured_services {
    struct measured_service *service;
    size_t count;
    double time; /* of the latest scan */
};

/* Takes the scan if it is new. Of the measurements of one service within `reach` seconds before
 * that, the one with most THPs is kept: a restarted service is small at first. */
void measured_services_add(struct measured_services *measured, const struct service_scan *scan,
                           double reach);
void measured_services_free(struct measured_services *measured);
