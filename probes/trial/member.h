/* One process of the service under trial, and the blocks of it that are moved. */
#pragma once

#include "probes/trial/blocks.h"

/* Why memory is left where it is. */
enum exclusion {
    LEFT_SHARED,
    LEFT_FORKED,
    LEFT_OPTED_OUT,
    LEFT_LOCKED,
    LEFT_SWAPPED,
    LEFT_HUGETLB,
    LEFT_TOO_SMALL,
    EXCLUSION_COUNT,
    NOT_EXCLUDED = EXCLUSION_COUNT
};
extern const struct exclusion_name {
    const char *id, *words;
} exclusion_names[EXCLUSION_COUNT];

struct trial_block {
    uint64_t address;
    bool allowed; /* by the latest look at its mapping */
    enum {
        UNTOUCHED,
        FOUND_BASE,
        FOUND_HUGE
    } origin; /* as it was just before its first move */
};

struct private_mapping {
    uint64_t start, end;
    double anon;
    enum exclusion exclusion;
};

struct member {
    struct process process;
    int pidfd;
    struct block_map map;
    bool thp_always; /* the host gives THPs unasked */

    /* From the latest look. */
    struct private_mapping *mapping; /* by rising address */
    size_t mapping_count;
    double anon, huge;

    struct trial_block *block; /* by rising address */
    size_t block_count;
};

/* Checks that we may move its pages, and keeps other trials off it. Returns -ESRCH if it has ended
 * or has no memory, and another negative errno with the cause in `error`. Close it either way. */
int member_open(struct member *member, struct root *root, const struct host *host,
                char error[REASON_SIZE]);
void member_close(struct member *member);

/* Reads its mappings again, since it may opt out, lock or unmap at any time. Returns false, and
 * allows no block, if it has ended. */
bool member_look(struct member *member, struct root *root);

/* Gives advice on one range. Returns a negative errno. */
int member_advise(const struct member *member, uint64_t address, uint64_t length, int advice);
