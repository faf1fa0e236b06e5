/* Divides a service's memory by the size of its pages. The kernel's files tell only of the largest
 * THPs, so the smaller ones are sampled, and only on a host that has some. There are three ways:
 *
 * - with CAP_SYS_ADMIN, random pages of the service itself (process/small_pages.h);
 * - with CAP_DAC_READ_SEARCH, random frames of the host, of which some are the service's cgroup's;
 * - without either, the host's totals, where they leave little doubt. */
#pragma once

#include "probes/process/small_pages.h"
#include "probes/services/groups.h"
#include "probes/services/service.h"

/* The THPs below the largest size that a host has in use. */
struct smaller_thps {
    uint64_t anon_sizes, shared_sizes; /* each the sum of those sizes, which are powers of 2 */
    double anon[MAX_PAGE_ORDERS];      /* bytes of each order; NAN before Linux 6.12 */
    double rest;                       /* all anonymous bytes outside the largest THPs */
};
struct smaller_thps smaller_thps_read(struct root *root, const struct host_paging *paging);

/* What the inspection of one service has found. Zero-initialised is nothing. */
struct size_evidence {
    bool was_sampled;
    struct small_pages pages;
    double likely[MEMORY_KINDS][BASE_REASONS]; /* where smaller THPs lie, as weights */
    struct size_shares hugetlb;                /* empty if only its total is known */
};

/* Sets each service's sizes, moves its smaller THPs from the other reasons to their own, and adds
 * the waste in them. */
void services_divide_by_size(struct root *root, const struct host_paging *paging,
                             const struct smaller_thps *smaller, const struct process_group *groups,
                             const struct size_evidence *evidence, struct service *services,
                             size_t count);
