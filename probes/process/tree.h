/* The processes that descend from this one, and the memory that they hold. */
#pragma once

#include "probes/process/identify.h"

/* Replaces the list with our children, or with all our descendants. The child `except`, unless it
 * is 0, is left out with its own. */
void tree_list(struct root *root, struct process_list *tree, pid_t except, bool children_only);

/* Bytes, with pages that several processes share counted once. Files are left out. */
struct footprint {
    double total; /* anonymous, shared and hugetlb */
    double shared, thp, hugetlb;
};

/* Adds one process, given the total of its smaps. Zero the sum first. Returns its own total. */
struct footprint_sum {
    double anonymous, anonymous_thp, shared, shared_thp, private_hugetlb, shared_hugetlb;
};
double footprint_add(struct footprint_sum *sum, const struct smaps_sizes *sizes);
struct footprint footprint_of(const struct footprint_sum *sum);

#define PROGRAM_NAME_SIZE 64

/* The largest footprint seen so far. Zero it first. */
struct peak {
    struct footprint footprint;
    struct runtime_match runtime; /* of its largest process */
    char name[PROGRAM_NAME_SIZE]; /* the same */
    double identified_at;         /* the size of that process then */
    unsigned samples;
    bool denied; /* a process could not be read */
};

void tree_sample(struct root *root, const struct process_list *tree, struct peak *peak);
