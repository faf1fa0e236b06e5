/* Random frames of the host, counted by their cgroup and by the size of the page that they lie in.
 * It is the more precise for a service, the larger that service's share of the host's memory is. */
#pragma once

#include "probes/host/frames.h"
#include "probes/host/paging.h"
#include "probes/services/groups.h"

/* The frames of anonymous and shared memory that were found. */
struct frame_hits {
    double all, of_order[MAX_PAGE_ORDERS];
    double bytes_each; /* that one stands for */
};

/* Zero-initialised is empty. */
struct frame_census {
    struct census_row {
        const struct process_group *group;
        uint64_t cgroup;
        struct frame_hits hits;
    } * row;
    size_t count, groups;
};
void frame_census_free(struct frame_census *census);

/* The group must outlast the census. */
void frame_census_add(struct frame_census *census, struct root *root,
                      const struct process_group *group);

/* Finds nothing if it may not read the frames. With no group added it costs nothing. */
void frame_census_take(struct frame_census *census, struct root *root,
                       const struct host_paging *paging);

struct frame_hits frame_census_hits(const struct frame_census *census,
                                    const struct process_group *group);
