/* What a trial would move, and what that may cost. Making a plan changes nothing. */
#pragma once

#include "probes/process/block.h"
#include "probes/trial/member.h"
#include "probes/trial/rehearsal.h"

/* A trial that moves a smaller share of a service's memory tells nothing about the service. */
#define LEAST_MOVED 0.1

/* The share of a service's memory that a trial may add for good, as holes that stay filled, or take
 * from it, as pages of zeroes that a split frees. Hardly any heap is free of both. */
#define LASTING_SHARE 0.005

/* In place of the frame of a THP that was gone from its address before it could be read. No page
 * has this frame. */
#define UNSEEN_FRAME (UINT64_C(1) << 62)

struct trial_block {
    size_t member; /* its index in the plan */
    uint64_t address;

    /* As it was found, in bytes. */
    bool was_huge;
    uint64_t resident;
    uint64_t zeroes; /* in resident pages of zeroes; 0 where a split would leave them alone */
    uint64_t fill;   /* what a collapse adds: its holes, or the zeroes that a split has freed */

    enum displacement {
        IN_PLACE,
        COLLAPSED, /* we made it huge, and owe it a split */
        SPLIT      /* we split it, and owe it a collapse */
    } displacement;

    /* Of a displaced block. */
    uint64_t frame;    /* the first of its THP, by which it is found after an mremap; or 0 */
    bool asks_for_thp; /* its mapping did */
    uint64_t holes;    /* that our collapse filled */

    uint64_t most_holes; /* that any of our collapses filled */
    bool was_moved;
    bool is_proven; /* it has been collapsed after a split, and no fork was seen since */
};

/* Sizes are in bytes. Zero it first. */
struct trial_plan {
    struct root *root;
    struct host host;
    bool thp_always; /* the host gives THPs unasked */
    struct rehearsal rehearsal;
    struct block_reader reader;

    /* From plan_gather. */
    struct member *member;
    size_t member_count;
    struct trial_block *block; /* the fullest first, after plan_choose */
    size_t block_count;
    bool has_node[MAX_NODES]; /* some block lies on it */
    double left[EXCLUSION_COUNT];
    double holes;      /* among its base pages, which a restart on huge pages would fill */
    double thp_zeroes; /* beside data in its THPs, which a restart on base pages would save */
    struct trial_block forked_block; /* one of those that are shared; its address is 0 if none is */

    /* From plan_choose. */
    double movable, movable_huge; /* resident in the blocks */
    double added;                 /* the holes in them */
    double most_filled;           /* at any one time */

    /* As of the latest survey. */
    double memory; /* anonymous, shared and hugetlb */
    double huge, forced_huge;
};

/* These three are called in this order. Each fails, with the cause, if no trial can be made. Free
 * the plan either way. */
bool plan_open(struct trial_plan *plan, struct root *root, bool ignores_policy,
               char error[REASON_SIZE]);

/* Lists the blocks that could be put back. It may be called again. */
bool plan_gather(struct trial_plan *plan, const struct process_list *processes,
                 char error[REASON_SIZE]);

/* Keeps those whose holes fit into that many bytes. */
bool plan_choose(struct trial_plan *plan, double most_filled, char error[REASON_SIZE]);
void plan_free(struct trial_plan *plan);

/* Reads the mappings of the members that have blocks. Returns false if all of them have ended. */
bool plan_survey(struct trial_plan *plan);

bool plan_read_block(struct trial_plan *plan, const struct trial_block *block,
                     struct block_state *state);

/* Why a block that is in that state must not be moved, or NOT_EXCLUDED. */
enum exclusion block_exclusion(const struct block_state *state);

bool block_is_shared(struct trial_plan *plan, const struct trial_block *block);

/* Whether a good part of the blocks is shared with a child, by a sample. */
bool plan_is_forked(struct trial_plan *plan);
