/* The kinds of page that memory can be backed with, and whether this host offers them. */
#pragma once

#include "probes/host/host.h"
#include "probes/measure/result.h"

#define MAX_BACKINGS 8

enum backing_kind {
    BACKING_BASE,
    BACKING_THP,
    BACKING_MTHP,
    BACKING_HUGETLB,
    BACKING_CURRENT /* a program as it is given, on whatever pages it then gets */
};

struct backing {
    enum backing_kind kind;
    char name[24];
    uint64_t page_size; /* 0 if the host does not have the kind at all */
    bool fixed_pool;    /* takes no surplus pages, for which the kernel would grow the pool */
};

struct backings {
    struct backing backing[MAX_BACKINGS];
    size_t count;
};

/* Parses "base,thp,thp-64k,hugetlb,hugetlb-1g", and for a program "current". Plain hugetlb stands
 * for each pool that has pages, or else for the default one. On failure `error` says what is
 * allowed. */
int backings_parse(struct root *root, const struct host *host, const char *list, bool for_program,
                   struct backings *backings, char error[REASON_SIZE]);

/* Returns true, with the reason, if settings alone rule out `bytes` of this backing. */
bool backing_ruled_out(struct root *root, const struct backing *backing, size_t bytes,
                       char reason[REASON_SIZE]);
