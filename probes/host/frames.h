/* Physical memory, frame by frame: /proc/kpageflags, /proc/kpagecgroup, and the frames of each
 * node. The two files take CAP_DAC_READ_SEARCH, or root. */
#pragma once

#include <linux/kernel-page-flags.h>

#include "probes/host/root.h"

#define FRAME_FLAG(name) (UINT64_C(1) << KPF_##name)
#define KPF_RESERVED 32 /* the header leaves it to the kernel's own tools */

#define NO_NODE (-1)

/* The largest THP has 2^13 base pages, where those are of 64 KiB. */
#define MAX_PAGE_ORDERS 14

struct frames {
    int flags_fd, cgroups_fd;

    /* The zones of a node are next to each other. */
    struct zone_span {
        int node;
        uint64_t start, count; /* with the gaps in it */
    } * zone;
    size_t zone_count;
};
#define NO_FRAMES ((struct frames){ -1, -1 })

/* Returns a negative errno, with the cause in root->error. Close it either way. */
int frames_open(struct frames *frames, struct root *root);
void frames_close(struct frames *frames);

bool frames_read_flags(const struct frames *frames, uint64_t first, uint64_t *flags, size_t count);

/* The inode of each frame's memory cgroup. It is 0 for a frame without one, and on failure. */
void frames_read_cgroups(const struct frames *frames, uint64_t first, uint64_t *cgroups,
                         size_t count);

/* Whether the frame lies in a compound page of at least so many frames, a power of 2 above 1. */
bool frame_is_in_compound(const struct frames *frames, uint64_t frame, uint64_t count);

/* The order of the page that the frame lies in, counting no more than so many frames. */
unsigned frame_order(const struct frames *frames, uint64_t frame, uint64_t most_frames);

/* NO_NODE where the spans of several nodes overlap. */
int frame_node(const struct frames *frames, uint64_t frame);

/* How many frames the zones of a node span, and the one at that index among them. */
#define ALL_NODES (-2)
uint64_t node_frame_count(const struct frames *frames, int node);
uint64_t node_frame_at(const struct frames *frames, int node, uint64_t index);
