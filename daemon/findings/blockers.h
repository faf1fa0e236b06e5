/* Why compaction fails, and whose pages are in its way, from the census of probes/scans/blockers.c.
 */
#pragma once

#include "daemon/findings/rule.h"

struct blocker {
    enum {
        BLOCKER_NONE, /* or none is known */
        BLOCKER_KERNEL,
        BLOCKER_SLAB,
        BLOCKER_LOCKED,
        BLOCKER_PINNED
    } kind;
    double share;                /* of the blocks that it spoils; NAN unless a census was taken */
    const struct cgroup *holder; /* or NULL */
    char sentence[CGROUP_PATH_SIZE + 200]; /* to follow a summary, with its ". "; or empty */
};

/* For blocks of that order, on a node or with ANY_NODE on the worst one. */
#define ANY_NODE UINT64_MAX
struct blocker find_blocker(const struct rule_input *input, double order, uint64_t node);

/* Adds its evidence and the steps that clear it. Without one, advises compacting more if that may
 * help: unless compaction has been tried, and mostly failed. */
void advise_on_blocker(const struct rule_input *input, struct finding *finding,
                       const struct blocker *blocker);
