/* What is known of one service's memory. Sizes are in bytes, and NAN where they could not be read.
 * The records hold no pointers, so that a child can send them. */
#pragma once

#include "probes/host/frames.h"
#include "probes/host/paging.h"
#include "probes/process/sampling.h"
#include "probes/services/guest.h"
#include "probes/services/kinds.h"
#include "probes/services/program_text.h"
#include "probes/services/setup.h"

/* Why memory is not on huge pages of the largest size. mapping_use decides which counts where
 * several hold. */
enum base_reason {
    BASE_SMALLER_THPS,
    BASE_TOO_SMALL,
    BASE_MISALIGNED,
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
    double asking;    /* in mappings that ask for THPs */
    double unaligned; /* in large shared mappings that lie wrong, whatever the setting */
    double locked;
    double mergeable; /* by KSM */
};
void memory_use_add(struct memory_use *sum, const struct memory_use *use, double weight);

/* The one with most bytes, or BASE_REASONS if all is huge. */
enum base_reason main_reason(const struct memory_use *use);

/* Memory by the size of its pages, the smallest first. It is empty if that is not known. */
struct size_shares {
    struct size_share {
        uint64_t page_size;
        struct interval bytes;
    } share[MAX_PAGE_ORDERS + 4]; /* the sizes of THPs, and of hugetlb pages */
    size_t count;
};

/* Adds to the share of that size, unless there is nothing to add. */
void size_shares_add(struct size_shares *shares, uint64_t page_size, struct interval bytes);

struct service {
    char name[256], cgroup[CGROUP_PATH_SIZE], comm[64]; /* cleaned */
    char program[PROCESS_NAME_SIZE];                    /* the comm with what the kernel cut off */
    pid_t largest_pid, oldest_pid;
    size_t first_pid, pid_count; /* its part of the scan's pids, which rise */
    double started;              /* its oldest process, in seconds since boot */
    struct runtime_match runtime;
    struct switch_state switches;
    bool is_under_trial; /* so its page sizes are thpmon's doing */

    double anon, shared, hugetlb; /* shared memory counts once */
    double huge;                  /* the THPs of the largest size among the first two */
    double smaller;               /* the smaller THPs among them */
    struct size_shares sizes;
    struct interval zero; /* the pages of zeroes in `huge` */
    struct waste waste;
    double waste_in_smaller, waste_in_split; /* parts of waste.bytes; 0 if not known */
    double pinned;                           /* as for RDMA or io_uring */
    double locked, page_tables;              /* of its largest process */
    char bound_nodes[64]; /* "0-1", if a memory policy binds its largest process; or empty */
    double pool_limit; /* of its cgroup, for hugetlb pages of the default size; INFINITY if none */
    struct guest_memory guest;

    /* Without `has_reasons` nothing below is known. Without `has_mappings` all private memory
     * counts as MEMORY_ANON and all shared memory as MEMORY_SHARED, and the sizes are not known. */
    bool has_reasons, has_mappings;
    struct memory_use use[MEMORY_KINDS];
    double mapped[MEMORY_KINDS]; /* the size of those that can hold a huge page, in whole ones */
    double buffers;              /* the same of the private ones that look like a database's */
    double arenas;               /* resident in the heaps that glibc makes for threads */
    double
        fitting[MAX_PAGE_ORDERS]; /* of its BASE_TOO_SMALL, what a THP of each order could hold */
    struct tmpfs_mount mount;     /* that it has most memory in */
    struct program_text text;

    char missing[REASON_SIZE]; /* what could not be read and how to get it, or empty */
};

static inline const struct runtime *service_runtime(const struct service *service)
{
    return &runtime_table[service->runtime.id];
}

/* The sum over the kinds, without hugetlb. */
struct memory_use service_use(const struct service *service);

/* All three sizes, and the share of them on huge pages of any kind and size. */
double service_bytes(const struct service *service);
double service_huge_share(const struct service *service);

/* The smaller THP size that holds most of its memory, or 0. */
uint64_t service_smaller_size(const struct service *service, const struct host_paging *paging);

void service_add_missing(struct service *service, const char *format, ...) PRINTF(2, 3);

struct service_scan {
    const struct service *service;
    size_t count;
    const pid_t *pids;
    struct host_paging paging; /* as it was when they were read */
    size_t seen;               /* services on the host */
    bool some_hidden;          /* /proc hides other users' processes */
    double time;               /* in seconds since 1970; 0 if there is no reading */

    /* One for each service, or NULL. They can hold secrets, so only a command reads them. */
    struct service_setup *setup;
};

void service_scan_read_setups(struct service_scan *scan, struct root *root);
void service_scan_free_setups(struct service_scan *scan);

/* NULL if it was not read. */
const struct service_setup *service_setup_of(const struct service_scan *scan,
                                             const struct service *service);
