/* One process of the service under trial, and its private mappings. */
#pragma once

#include "probes/process/pagemap.h"

/* Why memory is left where it is. */
enum exclusion {
    LEFT_SHARED,
    LEFT_FORKED,
    LEFT_OPTED_OUT,
    LEFT_LOCKED,
    LEFT_SWAPPED,
    LEFT_HUGETLB,
    LEFT_TOO_SMALL,
    LEFT_LAZILY_FREED,
    LEFT_SEVERAL_NODES,
    LEFT_SMALLER_THPS,
    LEFT_ZEROES,
    LEFT_SPARSE,
    EXCLUSION_COUNT,
    NOT_EXCLUDED = EXCLUSION_COUNT
};
extern const struct exclusion_name {
    const char *id, *words;
} exclusion_names[EXCLUSION_COUNT];

struct private_mapping {
    uint64_t start, end;
    double anon;
    bool asks_for_thp;
    enum exclusion exclusion;
};

struct member {
    struct process process;
    int pidfd;
    struct pagemap pagemap;
    bool thp_always; /* the host gives THPs unasked */
    bool has_blocks; /* that the trial moves */

    /* From the latest survey. */
    struct private_mapping *mapping; /* by rising address */
    size_t mapping_count;
    double anon, huge;
    double forced_huge; /* in mappings to which the kernel gives no THP by itself */
};

/* Checks that we may move its pages, and keeps other trials off it. Returns -ESRCH if it has ended
 * or has no memory, and another negative errno with the cause in `error`. Close it either way. */
int member_open(struct member *member, struct root *root, uint64_t thp_size,
                char error[REASON_SIZE]);
void member_close(struct member *member);

bool member_has_ended(const struct member *member);

/* Reads its mappings again, since it may opt out, lock or unmap at any time. Returns -ESRCH if it
 * has ended, and then it has no mappings. After another failure it keeps those that it had. */
int member_survey(struct member *member, struct root *root);

/* The mapping that holds all of that range, or NULL. */
const struct private_mapping *member_mapping(const struct member *member, uint64_t address,
                                             uint64_t length);

/* Gives advice on one range. Returns a negative errno. */
int member_advise(const struct member *member, uint64_t address, uint64_t length, int advice);
