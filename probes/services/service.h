/* What is known of one service's memory. Sizes are in bytes, and NAN where they could not be read.
 * The records hold no pointers, so that a child can send them. */
#pragma once

#include "probes/host/paging.h"
#include "probes/process/runtimes.h"
#include "probes/process/zeroes.h"
#include "probes/services/kinds.h"

/* Why memory is on base pages. mapping_use decides which counts where several hold. */
enum base_reason {
    BASE_TOO_SMALL,
    BASE_OPTED_OUT,
    BASE_POLICY,
    BASE_NEVER_ASKED,
    BASE_NOT_GIVEN,
    BASE_REASONS
};
extern const char *const base_reason_ids[BASE_REASONS];

enum opt_out {
    OPT_OUT_PROCESS,        /* PR_SET_THP_DISABLE */
    OPT_OUT_EXCEPT_ADVISED, /* the same with PR_THP_DISABLE_EXCEPT_ADVISED, from Linux 6.18 */
    OPT_OUT_MAPPING,        /* MADV_NOHUGEPAGE, which MAP_STACK implies from Linux 6.7 */
    OPT_OUTS
};

/* The resident memory of some mappings. It has only doubles. */
struct memory_use {
    double resident, huge;
    double base[BASE_REASONS]; /* with `huge`, these add up to `resident` */
    double opted_out[OPT_OUTS];
    double asking; /* in mappings that ask for THPs */
};
void memory_use_add(struct memory_use *sum, const struct memory_use *use, double weight);

struct service {
    char name[256], cgroup[CGROUP_PATH_SIZE], comm[64]; /* cleaned */
    char program[PROCESS_NAME_SIZE];                    /* the comm with what the kernel cut off */
    pid_t largest_pid;
    size_t first_pid, pid_count; /* its part of the scan's pids, which rise */
    enum runtime_id runtime;
    bool is_under_trial; /* so its page sizes are thpmon's doing */

    double anon, shared, hugetlb; /* shared memory counts once */
    double huge;                  /* the THPs among the first two */
    struct zeroes zeroes;         /* among the THPs */
    struct zeroes small_zeroes;   /* in smaller THPs, taking all private base pages for such */
    double pinned;                /* as for RDMA or io_uring */

    /* Without `has_reasons` nothing below is known. Without `has_mappings` all private memory
     * counts as MEMORY_ANON and all shared memory as MEMORY_SHARED, and the sizes are not known. */
    bool has_reasons, has_mappings;
    struct memory_use use[MEMORY_KINDS];
    double mapped[MEMORY_KINDS]; /* the size of those that can hold a huge page, in whole ones */
    double arenas;               /* resident in the heaps that glibc makes for threads */
    struct tmpfs_mount mount;    /* that it has most memory in */

    char missing[REASON_SIZE]; /* what could not be read and how to get it, or empty */
};

/* The sum over the kinds, without hugetlb. */
struct memory_use service_use(const struct service *service);

/* All three sizes, and the share of them in THPs or hugetlb pages. */
double service_bytes(const struct service *service);
double service_huge_share(const struct service *service);

/* The zeroes, but for THPs that it asked for and that are all zero: those are a heap touched in
 * advance, and would be resident on base pages too. */
double service_waste(const struct service *service);

struct service_scan {
    const struct service *service;
    size_t count;
    const pid_t *pids;
    struct host_paging paging; /* as it was when they were read */
    size_t seen;               /* services on the host */
    bool some_hidden;          /* /proc hides other users' processes */
    double time;               /* in seconds since 1970; 0 if there is no reading */
};
