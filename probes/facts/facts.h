/* What one reading says about a host. Findings and history are derived from this.
 *
 * A number that could not be read is NAN, so every comparison with it is false. An unknown word is
 * empty, and an unknown list has no items. Sizes are in bytes and times in seconds. Lists are
 * borrowed from whoever read them, and last until the next reading. */
#pragma once

#include "probes/cgroup/scan.h"
#include "probes/facts/blockers.h"
#include "probes/facts/kernel_log.h"
#include "probes/facts/pool_holders.h"
#include "probes/host/paging.h"
#include "probes/host/pressure.h"
#include "probes/process/scan.h"
#include "probes/services/service.h"

/* The counts of a size that is neither enabled nor in use are read only on request. */
struct thp_size {
    uint64_t page_size;
    double anon, partially_mapped;
    double anon_faults; /* the sum of the anon_fault_* events: granted or not */
};

struct thp_sizes {
    const struct thp_size *size; /* smallest first */
    size_t count;
};

struct khugepaged {
    double defrag, pages_to_scan, scan_sleep, alloc_sleep;
    double max_ptes_none, max_ptes_swap, max_ptes_shared;
    double full_scans, pages_collapsed;
};

#define KSM_DIRECTORY "sys/kernel/mm/ksm"
struct ksm {
    double run, pages_saved;
};

/* The counters of /proc/vmstat that are judged, under their names there. */
struct vmstat {
    double allocstall; /* of all zones */
    double compact_stall, compact_fail;
    double thp_fault_alloc, thp_fault_fallback, thp_fault_fallback_charge;
    double thp_collapse_alloc, thp_collapse_alloc_failed, thp_deferred_split_page;
    double numa_hint_faults, numa_hint_faults_local, numa_pages_migrated;
    double htlb_buddy_alloc_success, htlb_buddy_alloc_fail;
    double thp_file_alloc, thp_file_fallback, zone_reclaim_success, zone_reclaim_failed;
    double pgmigrate_fail, thp_underused_split_page;
    double thp_split_pmd, thp_split_page, oom_kill;
    double pgfault, pgsteal_direct, pgsteal_kswapd, pswpout;
    double pageoutrun; /* how often kswapd has run */
};

/* /proc/meminfo. */
struct host_memory {
    double total, free, available, cached, shmem, page_tables;
    double anon, active_anon, inactive_anon;
    double swap_total, swap_free, swap_cached;
    double thp_anon, thp_shmem, thp_shmem_mapped, thp_file, thp_file_mapped;
    double hugetlb;                   /* in pools of all sizes */
    struct hugetlb_pool default_pool; /* its overcommit is not known */
    double active, inactive, unevictable, reclaimable_slab;
    double impossible; /* a bit for each of meminfo_doubts that holds */
};

/* What can be wrong with it. The figure is then unknown. */
#define MEMINFO_DOUBTS 6
extern const char *const meminfo_doubts[MEMINFO_DOUBTS];

#define MAX_ORDERS 32
struct memory_zone {
    uint64_t node;
    char name[16];
    uint64_t free_blocks[MAX_ORDERS]; /* of 2^order pages */
};

/* The zones of a node are next to each other. */
struct memory_zones {
    const struct memory_zone *zone;
    size_t count, orders;
};

struct numa_node {
    uint64_t id;
    unsigned cpus;   /* 0 also if not known */
    bool lacks_cpus; /* known to have none: a GPU's memory, or a slower tier */
    double total, free, file, anon, shmem, reclaimable_slab;
    double thp_anon, thp_shmem, thp_file;
    double hit, miss, foreign, interleave, local, other;
};

struct numa_nodes {
    const struct numa_node *node; /* by rising id, which can have gaps */
    size_t count;
};

/* A node's part of one pool, in pages. Reservations belong to no node. */
struct node_pool {
    uint64_t node;
    double page_size, pages, free, surplus;
};

struct hugetlb_pools {
    const struct hugetlb_pool *pool; /* smallest pages first */
    size_t count;
    const struct node_pool *of_node;
    size_t node_count;
};

struct sysctls {
    double compaction_proactiveness, compact_unevictable_allowed, extfrag_threshold, defrag_mode;
    double min_free, watermark_boost_factor, watermark_scale_factor;
    double zone_reclaim_mode, numa_balancing;
};

/* The pages that the kernel command line asks for. */
struct boot_pool {
    uint64_t page_size, pages;
};

struct boot_options {
    const struct boot_pool *pool;
    size_t pool_count;
    bool known;
    bool sets_thp_mode, sets_thp_sizes; /* it has transparent_hugepage=, or thp_anon= */
    char thp_mode[48];
};

/* CPU time since boot. */
struct kthread_times {
    double khugepaged, kcompactd; /* the latter of all nodes */
};

/* Files of shared memory that take a huge page whatever their size: those of one tmpfs, all SysV
 * segments, or the memfds of one cgroup. */
struct shmem_files {
    enum memory_kind kind;
    struct tmpfs_mount mount;      /* of MEMORY_TMPFS, with a cleaned path */
    char cgroup[CGROUP_PATH_SIZE]; /* of MEMORY_SHARED; cleaned */
    double files, bytes;
    double slack; /* the part of those bytes that lies beyond the ends of the files */
};

struct shmem_scan {
    const struct shmem_files *files;
    size_t count;
};

/* How a source's last reading went. `name` is NULL if the source is off or not yet read. */
#define MAX_SOURCES 32
struct source_health {
    const char *name;
    const char *cause; /* of a failure */
    bool failed;
    bool lost; /* it failed, and not for a file or a capability that it never had */
    bool off;
};

struct facts {
    double time;          /* on the monotonic clock, when the kernel's counters were read */
    double settings_time; /* and when its settings were */
    struct host host;
    struct thp_policy thp;
    struct thp_sizes thp_sizes;
    struct khugepaged khugepaged;
    struct ksm ksm;
    struct vmstat vmstat;
    struct host_memory memory;
    struct memory_zones zones;
    struct numa_nodes nodes;
    struct hugetlb_pools pools;
    struct {
        struct pressure some, full;
    } pressure;
    struct sysctls sysctl;
    struct boot_options boot;
    double uptime;
    struct kthread_times kthreads;
    struct cgroup_scan cgroups;    /* without the memory of thpmon's rounds */
    struct process_scan processes; /* without the rounds */
    struct service_scan services;
    struct oom_log oom_log;
    struct allocation_log allocation_log;
    struct pool_holders pool_holders;
    struct shmem_scan shmem_files;
    struct blockers blockers;
    struct source_health health[MAX_SOURCES];
};

/* Makes every fact unknown. */
void facts_init(struct facts *facts);

/* The host's page sizes as numbers to compute with: NAN where struct host has 0. */
double facts_page_size(const struct facts *facts);
double facts_thp_size(const struct facts *facts);
double facts_thp_order(const struct facts *facts);

/* MemAvailable, or an estimate of it on a kernel without. */
double facts_available_memory(const struct facts *facts);

/* The mode for anonymous THPs of PMD size, and for the size that holds most anonymous memory. */
struct thp_mode facts_effective_mode(const struct facts *facts);
struct thp_mode facts_mode_in_use(const struct facts *facts);

/* The anonymous memory in THPs below PMD size, which meminfo and cgroups count as base pages. The
 * second gives a cgroup's part, taking them to be spread evenly over that memory. */
double facts_small_thp_bytes(const struct facts *facts);
double facts_cgroup_thp_bytes(const struct facts *facts, const struct cgroup *cgroup);

/* Whether the kernel's release is known, and is this one, as in "6.12", or a later one. */
bool facts_kernel_is_from(const struct facts *facts, const char *release);

/* The free pages in blocks below that order. */
double zone_free_pages(const struct memory_zone *zone, size_t below_order);

/* The kernel's unusable free space index, which is 1 where nothing is free. */
static inline double unusable_ratio(double small_pages, double all_pages)
{
    return all_pages > 0 ? small_pages / all_pages : 1;
}

/* How unfit a node's free memory is for a THP. What the kernel keeps of a low zone for
 * devices is left out. */
struct node_fragmentation {
    uint64_t node;
    double unusable;    /* the share of its free memory in smaller blocks */
    size_t node_count;  /* of the nodes compared */
    bool order_guessed; /* the THP size is unknown, so the two highest orders count as huge */
};

/* Gives each node in turn, from a *cursor of 0. False at the end. */
bool facts_next_fragmentation(const struct facts *facts, size_t *cursor,
                              struct node_fragmentation *next);
struct node_fragmentation facts_worst_fragmentation(const struct facts *facts);

/* The pools whose size and use are known; without sysfs, the one that meminfo shows. */
struct pool_usage {
    struct hugetlb_pool pool[MAX_PAGE_SIZES];
    size_t count;
    double bytes, idle_bytes;
};
struct pool_usage facts_pool_usage(const struct facts *facts);

/* The bytes in all pools of a node; 0 if none is known. */
double facts_node_pool_bytes(const struct facts *facts, uint64_t node);

/* The pages that the kernel command line asks for, or NAN. */
double facts_boot_pool_pages(const struct facts *facts, double page_size);

/* The free memory at which kswapd stops on that node. */
double facts_high_watermark(const struct facts *facts, const struct numa_node *node);
