/* The steps that give one service huge pages, or take them from it. Every output takes its advice
 * for a service from here. The steps are to be followed in order. */
#pragma once

#include "daemon/advice/startup.h"

/* A service, among the others of its host. */
struct advised_service {
    const struct service *service;
    const struct host_paging *paging;
    const struct service_setup *setup; /* or NULL */
    const struct service_scan *others; /* or NULL; it may hold the service too */
};
struct advised_service service_in_scan(const struct service_scan *scan,
                                       const struct service *service);

void advise_change(struct steps *steps, const struct advised_service *advised,
                   const struct service_change *change);

/* Two of its parts, for a plan: the steps that belong to the service alone, and one for a setting.
 */
void advise_own_part(struct steps *steps, const struct advised_service *advised,
                     const struct service_change *change);
void advise_setting(struct steps *steps, const struct host_setting *setting, const char *remarks);

/* The steps that end its waste, with the host's mode as a second choice where that reaches it. */
void advise_against_waste(struct steps *steps, const struct advised_service *advised);

/* The measurement that tells what huge pages would gain it. With `saved_as`, its command saves
 * the result in that file. */
void advise_measuring(struct steps *steps, const struct service *service, const char *action,
                      const char *saved_as);

/* The one that tells whether its zeroes in doubt are waste. */
void advise_settling_doubt(struct steps *steps, const struct service *service);

/* Stops the waste in small files of shared memory of that kind. */
void advise_within_size(struct steps *steps, enum memory_kind kind, const struct tmpfs_mount *mount,
                        const struct thp_policy *policy, uint64_t thp_size);

/* What every output says of one service. */
struct service_advice {
    struct service_change change; /* to end its waste, or else to get it huge pages */
    struct steps steps;           /* that make that change */
    struct steps to_opt_out;      /* for one that has huge pages, and does not waste them */
    struct steps to_settle;       /* for one that may waste them */
    bool ends_waste;
};

/* A scan with the advice for each of its services. */
struct advised_scan {
    const struct service_scan *scan;
    struct service_advice *advice;
};

/* `others` is the scan that a setting's reach is judged by. */
struct advised_scan advise_services(const struct service_scan *scan,
                                    const struct service_scan *others);
void advised_scan_free(struct advised_scan *advised);
