/* What lies outside THPs of the largest size: how much of it is in smaller THPs, and how much is
 * zeroes that came with a THP, either a smaller one or one that has been split since. */
#pragma once

#include "probes/host/frames.h"
#include "probes/process/sampling.h"

struct small_pages {
    double bytes; /* that the samples stand for */

    /* Known only with CAP_SYS_ADMIN, which shows a page's frame. */
    bool has_orders;
    double share[MAX_PAGE_ORDERS]; /* of those bytes, in pages of each order */
    double samples;                /* as many random samples would be as precise */

    /* Without frames, the first takes every aligned run of resident pages for a smaller THP, and
     * the second has all its zeroes in doubt. */
    struct waste in_smaller, in_split;
};

struct small_page_job {
    uint64_t thp_size;
    uint64_t smaller_sizes; /* the sum of those in use, which are powers of 2 */
    double memory;          /* of the whole service, which sets how precise the shares must be */
    uint64_t seed;
};

/* Samples the spans that may hold such pages. Returns a negative errno, with the cause in
 * root->error, if there are some and no page could be read. */
int small_pages_measure(struct root *root, struct memory_span *spans, size_t count,
                        const struct small_page_job *job, struct small_pages *found);
