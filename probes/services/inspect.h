/* Looks into services, as deep as permissions and time allow. */
#pragma once

#include "probes/services/groups.h"
#include "probes/services/service.h"

struct service_limits {
    size_t largest;     /* how many services */
    double least_bytes; /* smaller ones are left out */

    /* Reading smaps holds a process's mmap lock while it walks the base pages of a mapping. A
     * service with a process that has more than this in them is judged on its totals. */
    double most_walked;

    bool adds_huge; /* as many services again that are smaller, and have THPs */
};

/* These keep the records in `storage`, which must be empty. The second returns a negative errno
 * with the cause in root->error. */
struct service_scan services_inspect(struct root *root, const struct process_group *groups,
                                     size_t count, double most_walked, struct text *storage);
int services_scan(struct root *root, const struct service_limits *limits, struct text *storage,
                  struct service_scan *scan);

/* Points a scan at its records again, after both were copied. One that they do not fit is emptied.
 */
void service_scan_attach(struct service_scan *scan, const struct text *storage);
