/* What a trial would move, and what that may cost. Making a plan changes nothing. */
#pragma once

#include "probes/trial/member.h"
#include "probes/trial/rehearsal.h"

/* A trial that moves a smaller share of a service's memory tells nothing about the service. */
#define LEAST_MOVED 0.1

/* Sizes are in bytes. Zero it first. */
struct trial_plan {
    struct host host;
    char policy[MODE_SIZE]; /* for THPs of the full size */
    struct rehearsal rehearsal;
    struct member *member;
    size_t member_count;

    double memory, huge; /* anonymous, shared and hugetlb; as of the latest look */
    size_t blocks, huge_blocks;
    double movable; /* resident in those blocks */
    double added;   /* their holes, which a collapse fills */
    double left[EXCLUSION_COUNT];
};

/* Fails, with the cause, if no trial can be made. Free it either way. */
bool plan_make(struct trial_plan *plan, struct root *root, const struct process_list *processes,
               bool ignores_policy, char error[REASON_SIZE]);
void plan_free(struct trial_plan *plan);

/* Looks again at the members that have blocks. Returns false if all of them have ended. */
bool plan_look(struct trial_plan *plan, struct root *root);

/* The main reason why memory is left where it is. */
enum exclusion plan_main_exclusion(const struct trial_plan *plan);
