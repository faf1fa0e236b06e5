/* Each rule on the hosts where it must speak, and on their lookalikes where it must not. */
#include "tests/unit/scene.h"

#define SINCE_BOOT 0

#define SCATTERED IS(zone[0].free_blocks[10], 0)
#define FULL_OF_CACHE MEMORY(free, 1 * G), SCATTERED
#define SHORT MEMORY(available, 3 * G)
#define UNDATED                                                                                    \
    IS(facts.uptime, NAN), IS(facts.kthreads.khugepaged, NAN), IS(facts.kthreads.kcompactd, NAN)
#define STALLING(i, rate, share)                                                                   \
    GROWS(task[i].increase[TASK_COMPACTIONS], 0, rate),                                            \
        GROWS(task[i].increase[TASK_COMPACTION_SECONDS], 0, share)
#define TRACED(comm, rate, share)                                                                  \
    TASK(0, comm, "/system.slice/db.service"), STALLING(0, rate, share)
#define WAITED(i, comm, path, seconds)                                                             \
    TASK(i, comm, path), IS(task[i].increase[TASK_LONGEST], seconds)
#define POOL(pages_, free_) IS(pool[0].pages, pages_), IS(pool[0].free, free_)
#define BIG_HEAP MEMORY(anon, 32 * G), MEMORY(thp_anon, 0)
#define NODE_FULL(i) IS(node[i].free, 64 * M), IS(node[i].file, 64 * M)

/* A service in a cgroup of its own; the sizes are in GiB. */
#define SERVICE(i, where, anon_, huge_)                                                            \
    SAYS(service[i].name, where), SAYS(service[i].cgroup, where), SAYS(cgroup[i].path, where),     \
        IS(cgroup[i].is_service, true), IS(service[i].anon, (anon_)*G),                            \
        IS(cgroup[i].anon, (anon_)*G), IS(cgroup[i].usage, (anon_)*G),                             \
        IS(cgroup[i].anon_lru, (anon_)*G), IS(service[i].huge, (huge_)*G),                         \
        IS(cgroup[i].thp_anon, (huge_)*G)
#define UNASKED(i, size)                                                                           \
    IS(service[i].has_reasons, true), SAYS(facts.services.paging.thp.enabled, "madvise"),          \
        IS(service[i].use[MEMORY_ANON].resident, (size)*G),                                        \
        IS(service[i].use[MEMORY_ANON].base[BASE_NEVER_ASKED], (size)*G)
#define KILLS(i)                                                                                   \
    RATE(oom_kill, 0.1), GROWS(cgroup[i].events.kills, 0, 0.1), GROWS(cgroup[i].events.ooms, 0, 0.1)
#define LOGGED(where, limit_, huge_)                                                               \
    SAYS(cgroup[0].path, where), KILLS(0), SAYS(oom.comm, "job"), SAYS(oom.cgroup, where),         \
        IS(oom.scope, OOM_OF_CGROUP), IS(oom.owner_length, sizeof(where) - 1),                     \
        IS(oom.limit, limit_), IS(oom.account.huge, huge_)
#define REFUSED(order)                                                                             \
    RATE(compact_stall, 5), RATE(compact_fail, 5), TRACED("nfs", 5, 0.0001),                       \
        IS(task[0].increase[TASK_ORDER], order)

static const struct incident {
    const char *name;
    double seconds;
    struct change changes[MAX_CHANGES];
    const char *findings;     /* all of them, the most severe first; NULL for none */
    const char *says, *omits; /* anywhere in their words and commands, or in a rule's reason */
} incidents[] = {
    { "the usual host", 900 },
    { "the usual host in one sample", SINCE_BOOT },
    { "a busy THP user", 900, { RATE(thp_fault_alloc, 5000), MEMORY(thp_anon, 8 * G) } },
    { "full of cache", 900, { FULL_OF_CACHE, RATE(thp_fault_fallback, 100) } },
    { "old totals that stand still",
      900,
      { SCATTERED, TOTAL(compact_stall, 1e9), TOTAL(compact_fail, 1e9),
        TOTAL(thp_fault_fallback, 1e9), TOTAL(thp_collapse_alloc_failed, 1e9),
        TOTAL(numa_hint_faults, 1e12) } },
    { "a month's totals on a host full of cache",
      SINCE_BOOT,
      { FULL_OF_CACHE, TOTAL(compact_stall, 40000), TOTAL(compact_fail, 20000),
        TOTAL(thp_fault_fallback, 1e6), TOTAL(thp_collapse_alloc_failed, 15000),
        IS(facts.kthreads.khugepaged, NAN), TOTAL(numa_hint_faults, 6e8) } },

    { "stalls",
      60,
      { RATE(compact_stall, 2) },
      "allocation_stalls warning",
      "echo defer > /sys/kernel/mm/transparent_hugepage/defrag\necho madvise >" },
    { "rare stalls", 900, { RATE(compact_stall, 0.9) } },
    { "reclaim alone", 900, { RATE(allocstall, 500) } },
    { "khugepaged's stalls",
      120,
      { RATE(compact_stall, 3), GROWS(facts.khugepaged.pages_collapsed, 0, 3) } },
    { "stalls that stop the host",
      60,
      { RATE(compact_stall, 50), GROWS(facts.pressure.full.seconds, 0, 0.2) },
      "allocation_stalls critical" },
    { "a traced victim",
      60,
      { RATE(compact_stall, 5), TRACED("redis", 5, 0.1) },
      "allocation_stalls warning",
      "most of all redis" },
    { "stalls traced as brief",
      60,
      { RATE(compact_stall, 5), TRACED("redis", 5, 0.001) },
      "allocation_stalls info" },
    { "stalls that pressure shows to be brief",
      60,
      { RATE(compact_stall, 5), GROWS(facts.pressure.some.seconds, 0, 0.001) },
      "allocation_stalls info" },
    { "brief stalls beside a cgroup at its limit",
      60,
      { RATE(compact_stall, 5), TRACED("redis", 5, 0.001), TASK(1, "cp", "/job"),
        GROWS(task[1].increase[TASK_LIMIT_SECONDS], 0, 0.5) },
      "allocation_stalls info" },
    { "a victim without a series",
      60,
      { RATE(compact_stall, 5), TRACED("cron", 0.1, 0.001), STALLING(1, 5, 0.1) },
      "allocation_stalls warning",
      NULL,
      "cron" },
    { "stalls under defer",
      60,
      { RATE(compact_stall, 5), MODE("always", "defer") },
      "allocation_stalls warning",
      "compaction_proactiveness",
      "/defrag" },
    { "stalls before Linux 4.6",
      60,
      { RATE(compact_stall, 5), MODE("always", "always"), IS(facts.thp.can_defer, false) },
      "allocation_stalls warning",
      "echo never >",
      "defer" },
    { "stalls without THP faults",
      60,
      { RATE(compact_stall, 5), TOTAL(thp_fault_alloc, 9) },
      "allocation_stalls warning",
      "will not help",
      "/defrag" },
    { "stalls on average",
      SINCE_BOOT,
      { TOTAL(compact_stall, 2 * MONTH) },
      "allocation_stalls warning",
      "since boot" },
    { "a stall that is not long", 60, { WAITED(0, "java", "/app", 0.09) } },
    { "long stalls in two services",
      60,
      { WAITED(0, "java", "/app", 0.3), WAITED(1, "sh", "/app", 0.2),
        WAITED(2, "redis", "/db", 0.5) },
      "allocation_stalls warning for cgroup /db, allocation_stalls warning for cgroup /app",
      "java waited 300 ms",
      "sh waited" },
    { "a long stall outside any service",
      60,
      { WAITED(0, "java", "/", 0.3) },
      "allocation_stalls warning",
      "java waited" },
    { "no compaction", 60, { TOTAL(compact_stall, NAN) }, NULL, "no compaction counters" },

    { "THPs and little memory",
      60,
      { SHORT, MEMORY(thp_anon, 7 * G) },
      "thp_bloat info",
      "thpmon services",
      "echo never" },
    { "little memory and few THPs", 60, { SHORT, MEMORY(thp_anon, 1 * G) } },
    { "THPs after never",
      60,
      { SHORT, MEMORY(thp_anon, 7 * G), MODE("never", "never") },
      "thp_bloat info",
      "off already",
      "/enabled" },
    { "a cgroup near its limit",
      60,
      { CGROUP(0, "/pod", 3.9, 3.9, 3, 3.9, 0) },
      "thp_bloat info for cgroup /pod",
      "Possible bloat: /pod" },
    { "two such cgroups on a host that is short",
      60,
      { BLOATED(0, "/a"), BLOATED(1, "/b"), SHORT, MEMORY(thp_anon, 7 * G) },
      "thp_bloat info, thp_bloat info for cgroup /a, thp_bloat info for cgroup /b" },
    { "a container and its pod",
      60,
      { BLOATED(0, "/pod"), BLOATED(1, "/pod/db"), BLOATED(2, "/pod2") },
      "thp_bloat info for cgroup /pod/db, thp_bloat info for cgroup /pod2" },
    { "a pod with more than its container",
      60,
      { BLOATED(0, "/pod"), CGROUP(1, "/pod/db", 3.9, 3.9, 1.2, 3.9, 0) },
      "thp_bloat info for cgroup /pod, thp_bloat info for cgroup /pod/db" },
    { "a cgroup without the host's figures",
      60,
      { BLOATED(0, "/pod"), MEMORY(thp_anon, NAN) },
      "thp_bloat info for cgroup /pod",
      "no THP figures" },
    { "a cgroup full of cache", 60, { CGROUP(0, "/pod", 4, 3, 3, 3, 1) } },
    { "a cgroup full of dentries",
      60,
      { CGROUP(0, "/pod", 4, 1, 1, 1, 0), IS(cgroup[0].reclaimable_slab, 3 * G) } },
    { "growth by collapses",
      600,
      { GROWS(facts.memory.anon, 8 * G, 2 * M), RATE(thp_collapse_alloc, 1), RATE(pgfault, 10),
        GROWS(facts.khugepaged.pages_collapsed, 0, 1), TOTAL(thp_fault_alloc, 0),
        GROWS(facts.memory.thp_anon, 6 * G, 2 * M) },
      "thp_bloat info",
      "echo 0 > /sys/kernel/mm/transparent_hugepage/khugepaged/max_ptes_none" },
    { "growth beside collapses that were split again",
      600,
      { GROWS(facts.memory.anon, 8 * G, 2 * M), RATE(thp_collapse_alloc, 1), RATE(pgfault, 10),
        TOTAL(thp_fault_alloc, 0) } },
    { "growth by faults",
      600,
      { GROWS(facts.memory.anon, 8 * G, 2 * M), RATE(thp_collapse_alloc, 1) } },

    { "fragmented",
      60,
      { SCATTERED, RATE(thp_fault_fallback, 10), RATE(compact_stall, 0.5),
        RATE(compact_fail, 0.38) },
      "fragmentation warning for node 0",
      "echo 1 > /proc/sys/vm/compact_memory" },
    { "fragmented, and every compaction fails with half of memory free",
      60,
      { SCATTERED, RATE(thp_fault_fallback, 10), RATE(compact_stall, 0.5),
        RATE(compact_fail, 0.5) },
      "fragmentation warning for node 0",
      "Compacting more will not help",
      "compact_memory" },
    { "fragmented, and nobody waits",
      60,
      { SCATTERED, RATE(thp_fault_fallback, 10) },
      "fragmentation info for node 0",
      "echo 40 > /proc/sys/vm/compaction_proactiveness" },
    { "fragmented, and kcompactd is busy",
      60,
      { SCATTERED, RATE(thp_fault_fallback, 10), GROWS(facts.kthreads.kcompactd, 0, 0.5) },
      "fragmentation info for node 0",
      NULL,
      "proactiveness" },
    { "two fragmented nodes",
      60,
      { IS(facts.zones.count, 2), SCATTERED, IS(zone[1].free_blocks[10], 0),
        RATE(thp_fault_fallback, 10) },
      "fragmentation info for node 0, fragmentation info for node 1",
      "node/node1/compact",
      "vm/compact_memory" },
    { "one fragmented node of two",
      60,
      { IS(facts.zones.count, 2), IS(zone[1].free_blocks[10], 0), RATE(thp_fault_fallback, 10) },
      "fragmentation info for node 1",
      NULL,
      "node0" },
    { "scattered without demand", 900, { SCATTERED } },
    { "fallbacks at a cgroup's limit",
      60,
      { SCATTERED, RATE(thp_fault_fallback, 10), RATE(thp_fault_fallback_charge, 10) } },

    { "kcompactd at work",
      330,
      { GROWS(facts.kthreads.kcompactd, 0, 0.3) },
      "background_churn warning",
      "echo 0 > /proc/sys/vm/compaction_proactiveness" },
    { "kcompactd not yet for long",
      200,
      { GROWS(facts.kthreads.kcompactd, 0, 0.3) },
      NULL,
      "needs 5 min of watching" },
    { "a hurried khugepaged",
      330,
      { GROWS(facts.kthreads.khugepaged, 0, 0.3), IS(facts.khugepaged.scan_sleep, 0) },
      "background_churn warning",
      "echo 10000 >" },
    { "collapses that fail",
      330,
      { RATE(thp_collapse_alloc_failed, 10), IS(facts.khugepaged.alloc_sleep, 0),
        IS(facts.khugepaged.scan_sleep, 0) },
      "background_churn warning",
      "khugepaged/defrag" },
    { "collapses that succeed", 900, { RATE(thp_collapse_alloc, 10) } },
    { "some undated failures",
      SINCE_BOOT,
      { UNDATED, TOTAL(thp_collapse_alloc_failed, 5000) },
      "background_churn info" },

    { "a heap that does not ask",
      60,
      { BIG_HEAP, MODE("madvise", "madvise") },
      "thp_unused info",
      "was not measured",
      "/enabled" },
    { "a heap under never",
      60,
      { BIG_HEAP, MODE("never", "never") },
      "thp_unused info",
      "echo madvise >",
      "echo always" },
    { "a heap under never since boot",
      60,
      { BIG_HEAP, MODE("never", "never"), BOOTED("never") },
      "thp_unused info",
      "kernel command line" },
    { "a heap that opted out", 60, { BIG_HEAP } },
    { "a heap in smaller THPs",
      60,
      { BIG_HEAP, MODE("madvise", "madvise"), IS(size[0].anon, 20 * G) } },
    { "a heap beside a pool in use", 60, { BIG_HEAP, MODE("never", "never"), POOL(512, 0) } },
    { "a heap on a host that stalls",
      60,
      { BIG_HEAP, MODE("madvise", "madvise"), RATE(compact_stall, 5) },
      "allocation_stalls warning" },
    { "a service's heap",
      60,
      { BIG_HEAP, MODE("madvise", "madvise"), SAYS(cgroup[0].path, "/system.slice/db.service"),
        IS(cgroup[0].anon, 30 * G) },
      "thp_unused info",
      "thpmon services" },
    { "a service whose name is a command",
      60,
      { SERVICE(0, "/system.slice/$(id).service", 2, 0), UNASKED(0, 2) },
      "thp_unused info for cgroup /system.slice/$(id).service",
      "thpmon plan '$(id).service'" },

    { "hint faults",
      330,
      { RATE(numa_hint_faults, 20000) },
      "numa_balancing_churn warning",
      "echo 0 > /proc/sys/kernel/numa_balancing\necho 1 >" },
    { "migrations", 330, { RATE(numa_pages_migrated, 50000) }, "numa_balancing_churn warning" },
    { "tiering", 330, { RATE(numa_hint_faults, 20000), SYSCTL(numa_balancing, 2) } },
    { "balancing beside tiering",
      330,
      { RATE(numa_hint_faults, 20000), SYSCTL(numa_balancing, 3), IS(node[2].total, G),
        IS(node[2].lacks_cpus, true) },
      "numa_balancing_churn warning",
      "--interleave=0,1 ",
      "echo 0 >" },
    { "some balancing", 900, { RATE(numa_hint_faults, 5000) } },
    { "balancing that is off now",
      SINCE_BOOT,
      { TOTAL(numa_hint_faults, 1e12), SYSCTL(numa_balancing, 0) } },

    { "counted partial THPs",
      60,
      { IS(size[1].partially_mapped, 5 * G), MEMORY(inactive_anon, 4 * G) },
      "partially_mapped_thp info" },
    { "a gap on an older kernel",
      60,
      { MEMORY(inactive_anon, 4 * G), TOTAL(thp_deferred_split_page, 4000) },
      "partially_mapped_thp info" },
    { "a gap that THPs cannot explain",
      60,
      { MEMORY(inactive_anon, 4 * G), MODE("never", "never"), MEMORY(thp_anon, 0) } },
    { "deferred splits alone", 60, { RATE(thp_deferred_split_page, 1000) } },
    { "partial THPs in a roomy cgroup",
      60,
      { IS(size[1].partially_mapped, 3 * G), CGROUP(0, "/pod", 3, 1, 0, 3, 0) },
      "partially_mapped_thp info for cgroup /pod",
      "/pod is charged 2 GiB" },
    { "partial THPs in a full cgroup",
      60,
      { IS(size[1].partially_mapped, 3 * G), CGROUP(0, "/pod", 4, 2, 0, 4, 0) },
      "partially_mapped_thp warning for cgroup /pod" },
    { "partial THPs in two cgroups and on the host",
      60,
      { IS(size[1].partially_mapped, 4 * G), MEMORY(inactive_anon, 4 * G),
        CGROUP(0, "/a", 3, 1, 0, 3, 0), CGROUP(1, "/b", 4, 2, 0, 4, 0) },
      "partially_mapped_thp warning for cgroup /b, partially_mapped_thp info, partially_mapped_thp "
      "info for cgroup /a" },

    { "an idle pool", 60, { POOL(4096, 3000) }, "hugetlb_pool info", "echo 1096 >" },
    { "an idle pool and little memory", 60, { POOL(4096, 4096), SHORT }, "hugetlb_pool warning" },
    { "an idle pool of nearly all RAM",
      60,
      { POOL(30000, 30000), MEMORY(available, G) },
      "hugetlb_pool critical" },
    { "a hypervisor with few guests",
      60,
      { POOL(31000, 25000), MEMORY(available, 3 * G), MEMORY(thp_anon, 0) },
      "hugetlb_pool info" },
    { "an idle pool just after boot",
      60,
      { POOL(4096, 4096), IS(facts.uptime, 100) },
      NULL,
      "first 5 min after boot" },
    { "a reserved pool", 60, { POOL(4096, 4096), IS(pool[0].reserved, 4096) } },
    { "a pool of nearly all RAM in use",
      60,
      { POOL(30000, 0), MEMORY(available, 2 * G), MEMORY(page_tables, M) } },
    { "a pool that fails to grow",
      60,
      { POOL(1000, 0), IS(pool[0].overcommit, 500), RATE(htlb_buddy_alloc_fail, 1) },
      "hugetlb_pool warning",
      "echo 1100 >" },
    { "a gigantic pool in use beside failures",
      60,
      { IS(pool[1].pages, 4), RATE(htlb_buddy_alloc_fail, 1) } },
    { "a pool that came short",
      60,
      { POOL(600, 0), IS(boot_pool.pages, 1000), TOTAL(htlb_buddy_alloc_success, 600) },
      "hugetlb_pool warning",
      "echo 1000 >" },
    { "a pool that was shrunk",
      60,
      { POOL(600, 0), IS(boot_pool.pages, 1000), TOTAL(htlb_buddy_alloc_success, 1000) } },

    { "a full node",
      60,
      { NODE_FULL(0) },
      "node_imbalance info for node 0",
      "numactl --interleave=0,1 ",
      "zone_reclaim_mode" },
    { "a full node that spills",
      60,
      { NODE_FULL(0), GROWS(node[0].foreign, 0, 500) },
      "node_imbalance warning for node 0" },
    { "a full node that swaps",
      60,
      { NODE_FULL(0), RATE(pswpout, 100) },
      "node_imbalance warning for node 0",
      "swapped" },
    { "two full nodes",
      60,
      { NODE_FULL(0), NODE_FULL(1), IS(node[2].total, 32 * G), IS(node[2].free, 16 * G),
        GROWS(node[1].foreign, 0, 500) },
      "node_imbalance warning for node 1, node_imbalance info for node 0" },
    { "a node full of cache", 60, { IS(node[0].free, 64 * M), GROWS(node[0].foreign, 0, 500) } },
    { "a full node beside a GPU's", 60, { NODE_FULL(0), IS(node[1].lacks_cpus, true) } },
    { "zone reclaim",
      60,
      { SYSCTL(zone_reclaim_mode, 1), RATE(pgsteal_direct, 1000) },
      "node_imbalance warning",
      "echo 0 > /proc/sys/vm/zone_reclaim_mode" },
    { "zone reclaim that is only set", 60, { SYSCTL(zone_reclaim_mode, 1) } },

    { "large page tables",
      60,
      { MEMORY(page_tables, 2 * G), MEMORY(shmem, 8 * G) },
      "page_table_bloat info",
      "echo 4096 >" },
    { "huge page tables of private memory",
      60,
      { MEMORY(page_tables, 8 * G) },
      "page_table_bloat warning",
      NULL,
      "nr_hugepages" },
    { "no room for a pool",
      60,
      { MEMORY(page_tables, 8 * G), MEMORY(shmem, 30 * G), SHORT },
      "page_table_bloat critical",
      "Stop the service",
      "echo" },

    { "never, overridden", 60, { BOOTED("never") }, "policy_override warning", "echo never >" },
    { "always, overridden",
      60,
      { BOOTED("always"), MODE("madvise", "madvise") },
      "policy_override info" },
    { "a boot option that holds", 60, { BOOTED("always") } },
    { "a misspelt boot option", 60, { BOOTED("off") }, "policy_override info", "ignored", "echo" },
    { "a size of its own",
      60,
      { SIZE_MODE(1, "never") },
      "policy_override info",
      "echo inherit > /sys/kernel/mm/transparent_hugepage/hugepages-2048kB/enabled" },
    { "small sizes at their default", 60, { SIZE_MODE(0, "never") } },

    { "one task that compacts on 64 busy CPUs",
      60,
      { RATE(compact_stall, 5), GROWS(facts.pressure.some.seconds, 0, 0.3 / 64),
        IS(node[0].cpus, 63) },
      "allocation_stalls warning" },
    { "more failed collapses than khugepaged can try",
      1000,
      { RATE(compact_stall, 20), RATE(thp_collapse_alloc_failed, 20) },
      "allocation_stalls warning",
      "calls MADV_COLLAPSE",
      "/defrag" },
    { "stalls in shared memory",
      60,
      { RATE(compact_stall, 5), TOTAL(thp_fault_alloc, 0), RATE(thp_file_alloc, 3),
        RATE(thp_file_fallback, 2) },
      "allocation_stalls warning",
      "echo defer >",
      "will not help" },
    { "many stalls and few THP faults",
      60,
      { RATE(compact_stall, 500), RATE(thp_fault_alloc, 0.1) },
      "allocation_stalls warning",
      "who else asks",
      "/defrag" },
    { "deferred compaction",
      60,
      { RATE(compact_stall, 30), RATE(compact_fail, 30),
        GROWS(facts.pressure.some.seconds, 0, 3e-5) },
      "allocation_stalls info" },
    { "a kernel allocation that fails",
      60,
      { REFUSED(6), SERVICE(0, "/storage", 0.1, 0), IS(census.of_order[THP_ORDER].unmovable, 1),
        IS(census.of_order[6].unmovable, 0.9), IS(census.of_order[6].kernel.cgroup, 1),
        IS(census.of_order[6].kernel.share, 0.9) },
      "allocation_stalls warning",
      "90% of such blocks hold unmovable kernel pages, mostly of /storage",
      "proactiveness" },
    { "THP faults that fall back at once",
      60,
      { REFUSED(9) },
      "allocation_stalls info",
      "order 9" },
    { "a service that waits often, below the host's rate",
      60,
      { RATE(compact_stall, 0.5), TRACED("redis", 0.5, 0.04) },
      "allocation_stalls warning for cgroup /system.slice/db.service",
      "in all" },

    { "a sparse heap with room",
      60,
      { SERVICE(0, "/app", 1, 1), IS(service[0].waste.bytes, 0.9 * G) },
      "thp_bloat warning for cgroup /app",
      "wastes 922 MiB" },
    { "a dense heap near its limit", 60, { BLOATED(0, "/app"), SERVICE(0, "/app", 3.9, 3) } },
    { "a heap that may have been touched in advance",
      60,
      { SERVICE(0, "/app", 1, 1), IS(service[0].waste.in_doubt, G) },
      "thp_bloat info for cgroup /app",
      "thpmon compare" },
    { "a cgroup full of small THPs",
      60,
      { CGROUP(0, "/pod", 3.9, 3.9, 0, 3.9, 0), MEMORY(anon, 4 * G), MEMORY(active_anon, 4 * G),
        MEMORY(thp_anon, 0), MODE("madvise", "madvise"), IS(size[0].anon, 3.8 * G),
        SIZE_MODE(0, "always") },
      "thp_bloat info for cgroup /pod",
      "echo madvise > /sys/kernel/mm/transparent_hugepage/hugepages-64kB/enabled",
      "transparent_hugepage/enabled" },
    { "an idle service that khugepaged grows on a busy host",
      300,
      { SERVICE(0, "/db", 2, 1), GROWS(cgroup[0].anon, 2 * G, M),
        GROWS(cgroup[0].thp_anon, G, 1.6 * M), GROWS(cgroup[0].thp_collapses.count, 0, 0.8),
        RATE(pgfault, 1e6) },
      "thp_bloat warning for cgroup /db",
      "max_ptes_none" },
    { "a cgroup that grows, and whose collapsed memory is gone",
      300,
      { SERVICE(0, "/db", 2, 0), GROWS(cgroup[0].anon, 2 * G, M),
        GROWS(cgroup[0].thp_collapses.count, 0, 0.8), RATE(pgfault, 1e6) } },
    { "a service that grows by its own faults",
      300,
      { SERVICE(0, "/db", 2, 1), GROWS(cgroup[0].anon, 2 * G, M),
        GROWS(cgroup[0].thp_collapses.count, 0, 0.8), GROWS(cgroup[0].faults.count, 0, 256) } },

    { "kills of jobs with THPs, whose cgroups are gone",
      60,
      { SAYS(cgroup[0].path, "/pods"), KILLS(0), GROWS(cgroup[0].thp_faults.count, 0, 12) },
      "oom_kills warning for cgroup /pods",
      "up to 240 MiB in THPs" },
    { "kills without THPs",
      60,
      { SAYS(cgroup[0].path, "/pods"), KILLS(0) },
      "oom_kills info for cgroup /pods",
      "Huge pages played no part",
      "/enabled" },
    { "a kill that the kernel logged",
      60,
      { SAYS(cgroup[0].path, "/pods"), KILLS(0), SAYS(oom.comm, "job"), SAYS(oom.cgroup, "/pods/7"),
        IS(oom.scope, OOM_OF_CGROUP), IS(oom.owner_length, 7), IS(oom.limit, 250 * M),
        IS(oom.account.huge, 240 * M) },
      "oom_kills warning for cgroup /pods",
      "at the 250 MiB limit of /pods/7. It had 240 MiB in THPs",
      "nothp" },
    { "a kill of a service that was measured to waste",
      60,
      { SERVICE(0, "/app", 1, 1), IS(service[0].waste.bytes, 0.9 * G), LOGGED("/app", G, G) },
      "thp_bloat warning for cgroup /app, oom_kills warning for cgroup /app",
      "was measured to waste 922 MiB" },
    { "a kill of a service that uses its THPs",
      60,
      { SERVICE(0, "/app", 1, 1), LOGGED("/app", G, G) },
      "oom_kills info for cgroup /app",
      "played no part",
      "nothp" },
    { "a kill with locked stacks",
      60,
      { LOGGED("/ovs", 400 * M, 300 * M), IS(oom.account.locked, 390 * M) },
      "oom_kills warning for cgroup /ovs",
      "390 MiB was locked",
      "THP" },
    { "a kill on one node",
      60,
      { LOGGED("/right", NAN, 30 * G), IS(oom.scope, OOM_OF_NODES), IS(oom.owner_length, 0),
        SAYS(oom.nodes, "1") },
      "oom_kills warning for cgroup /right",
      "Node 0 has 16 GiB free",
      "limit" },
    { "a kill beside a large reserve",
      60,
      { LOGGED("/db", NAN, 30 * G), IS(oom.scope, OOM_OF_HOST), IS(oom.owner_length, 0),
        IS(oom.account.held_back, 16 * G), SYSCTL(min_free, 16 * G) },
      "oom_kills warning for cgroup /db",
      "> /proc/sys/vm/min_free_kbytes",
      "limit" },
    { "a kill after collapses",
      60,
      { LOGGED("/db", G, G), TASK(0, "db", "/db"),
        GROWS(task[0].increase[TASK_ADDED_PAGES], 0, 9000) },
      "oom_kills warning for cgroup /db",
      "max_ptes_none" },

    { "one failed allocation",
      60,
      { SAYS(failure.comm, "dockerd"), IS(failure.order, 4), IS(failure.time, 30) },
      "allocation_failures warning",
      "order 4 (64 KiB) for dockerd" },
    { "one that failed long ago", 900, { SAYS(failure.comm, "dockerd"), IS(failure.time, 30) } },
    { "kswapd at work beside free memory",
      60,
      { RATE(pgsteal_kswapd, 5000), SCATTERED, TASK(0, "zfs", "/io"),
        GROWS(task[0].increase[TASK_KSWAPD_WAKES], 0, 9),
        IS(task[0].increase[TASK_WAKE_ORDER], 3) },
      "needless_reclaim warning",
      "order 3 (32 KiB), most of all by zfs" },
    { "kswapd at work on one node of two",
      60,
      { RATE(pgsteal_kswapd, 5000), SCATTERED, IS(node[0].free, 64 * M) } },
    { "kswapd after a burst", 60, { RATE(pgsteal_kswapd, 5000) } },
    { "THPs that KSM splits",
      60,
      { SERVICE(0, "/vm", 1, 1), GROWS(cgroup[0].thp_anon, G, -15 * M), RATE(thp_split_page, 8),
        IS(facts.ksm.run, 1), IS(facts.ksm.pages_saved, 256) },
      "thp_lost info for cgroup /vm",
      "KSM saves 1 MiB",
      "pages_to_scan" },
    { "files that nobody maps",
      60,
      { POOL(200, 10), IS(holder.kind, HELD_BY_FILES), SAYS(holder.name, "/dev/hugepages"),
        IS(holder.count, 190), IS(holder.bytes, 380 * M) },
      "hugetlb_pool warning",
      "190 files in /dev/hugepages",
      "nr_hugepages" },
    { "page tables of one process",
      60,
      { SERVICE(0, "/query", 1, 0), MEMORY(page_tables, 8 * G), IS(cgroup[0].page_tables, 8 * G),
        IS(service[0].page_tables, 8 * G) },
      "page_table_bloat warning",
      "leak of address space",
      "fewer processes" },
    { "compaction that fails beside a full cache",
      60,
      { REFUSED(6), MEMORY(free, G), RATE(pgmigrate_fail, 50),
        IS(census.of_order[THP_ORDER].unmovable, 0.1) },
      "allocation_stalls warning",
      "pinned pages are likely" },
    { "old failures to migrate",
      60,
      { REFUSED(6), TOTAL(pgmigrate_fail, 5000), IS(census.of_order[THP_ORDER].unmovable, 0.1) },
      "allocation_stalls warning",
      NULL,
      "pinned" },
    { "a cpuset of two nodes without pool pages",
      60,
      { POOL(100, 100), IS(node_pool[0].page_size, 2 * M), IS(node_pool[1].node, 1),
        IS(node_pool[1].page_size, 2 * M), IS(node_pool[1].pages, 100), IS(node_pool[1].free, 100),
        SERVICE(0, "/db", 0.1, 0), SAYS(cgroup[0].nodes, "0,2") },
      "hugetlb_refused info for node 0",
      "/db is bound" },
    { "old kills",
      60,
      { SAYS(cgroup[0].path, "/pods"), TOTAL(oom_kill, 9), IS(cgroup[0].events.kills, 9) } },

    { "mappings that a fork splits",
      60,
      { SERVICE(0, "/kv", 1, 1), GROWS(cgroup[0].thp_anon, G, -15 * M), RATE(thp_split_pmd, 8),
        IS(size[1].partially_mapped, 4 * G) },
      "thp_lost info for cgroup /kv",
      "fork",
      "freed parts" },
    { "THPs that are freed",
      60,
      { SERVICE(0, "/kv", 1, 1), GROWS(cgroup[0].thp_anon, G, -15 * M),
        GROWS(cgroup[0].anon, G, -15 * M), GROWS(cgroup[0].anon_lru, G, -15 * M),
        RATE(thp_split_pmd, 8) } },

    { "a cgroup that may not use an idle pool",
      60,
      { POOL(4096, 3000), SAYS(cgroup[0].path, "/tenant"),
        GROWS(cgroup[0].events.pool_refusals, 0, 1), IS(cgroup[0].pool.page_size, 2 * M),
        IS(cgroup[0].pool.owner_length, 7), SAYS(cgroup[0].pool.file, "hugetlb.2MB.max") },
      "hugetlb_refused warning for cgroup /tenant, hugetlb_pool info",
      "> /sys/fs/cgroup/tenant/hugetlb.2MB.max",
      "nr_hugepages" },
    { "a pool that is empty on one node",
      60,
      { POOL(6000, 3000), IS(node_pool[0].page_size, 2 * M), IS(node_pool[0].pages, 3000),
        IS(node_pool[1].node, 1), IS(node_pool[1].page_size, 2 * M), IS(node_pool[1].pages, 3000),
        IS(node_pool[1].free, 3000) },
      "hugetlb_pool info, hugetlb_refused info for node 0",
      "node0/hugepages/hugepages-2048kB/nr_hugepages",
      "mm/hugepages" },
    { "a pool too small for its service",
      60,
      { POOL(4096, 4096), IS(facts.services.paging.pool.pages, 4096),
        IS(facts.services.paging.pool.free, 4096), SERVICE(0, "/db", 0.1, 0),
        IS(service[0].mapped[MEMORY_SHARED], 9 * G) },
      "hugetlb_pool info, hugetlb_refused info for cgroup /db",
      "echo 4608 >",
      "give them back" },
    { "a full pool that a resize failed to grow",
      60,
      { POOL(1000, 0), RATE(htlb_buddy_alloc_fail, 1) } },

    { "large blocks in the reserve of DMA32 alone",
      60,
      { IS(facts.zones.count, 2), SAYS(zone[0].name, "DMA32"), IS(zone[0].free_blocks[10], 500),
        IS(zone[1].node, 0), IS(zone[1].free_blocks[0], 1e6), IS(zone[1].free_blocks[10], 0),
        IS(node[0].total, 512 * G), IS(node[1].total, 512 * G), MEMORY(free, 6 * G),
        RATE(thp_fault_fallback, 1000) },
      "fragmentation info for node 0" },
    { "a node that rests at high watermarks",
      60,
      { SYSCTL(watermark_scale_factor, 1000), IS(node[0].free, 3.2 * G), IS(node[0].file, 64 * M),
        GROWS(node[0].foreign, 0, 500) },
      "node_imbalance warning for node 0" },
    { "reclaim at a cgroup's limit beside zone_reclaim_mode",
      60,
      { SYSCTL(zone_reclaim_mode, 1), RATE(pgsteal_direct, 1000),
        SAYS(facts.host.kernel, "7.3.0") } },
    { "zone reclaim on that kernel",
      60,
      { SYSCTL(zone_reclaim_mode, 1), RATE(zone_reclaim_success, 30),
        SAYS(facts.host.kernel, "7.3.0") },
      "node_imbalance warning" },

/* The first of each pair is the host's doing, and the second that of thpmon's own round. */
#define STALLED                                                                                    \
    RATE(compact_stall, 5), RATE(compact_fail, 5), GROWS(facts.pressure.full.seconds, 0, 0.2)
#define OWN_STALLS                                                                                 \
    GROWS(round.compact_stalls, 0, 5), GROWS(round.compact_failures, 0, 5),                        \
        GROWS(round.stall_seconds, 0, 0.2)
    { "failing stalls", 60, { STALLED }, "allocation_stalls critical" },
    { "a round's stalls", 60, { STALLED, OWN_STALLS } },
    { "stalls beside a round's",
      60,
      { STALLED, OWN_STALLS, RATE(compact_stall, 7), RATE(compact_fail, 7) },
      "allocation_stalls warning",
      "stalled 120 times" },
    { "a round's fallbacks",
      60,
      { SCATTERED, RATE(thp_fault_fallback, 10), GROWS(round.thp_fallbacks, 0, 10) } },
    { "large blocks that a round holds",
      60,
      { SCATTERED, RATE(thp_fault_fallback, 10), IS(round.anon, 256 * M),
        IS(round.thp_anon, 128 * M) } },
    { "THPs that a round holds",
      60,
      { SHORT, MEMORY(thp_anon, 7 * G), IS(round.anon, G), IS(round.thp_anon, G) } },
    { "memory that a round holds",
      60,
      { MEMORY(available, 6 * G), MEMORY(thp_anon, 7 * G), IS(round.anon, G) } },
    { "a node that a round fills", 60, { NODE_FULL(0), IS(round.anon, 2 * G) } },
    { "a pool that a round fills",
      60,
      { POOL(64, 0), RATE(htlb_buddy_alloc_fail, 1), IS(round.hugetlb, 128 * M) } },
    { "a round's THPs under never at boot",
      60,
      { BOOTED("never"), MEMORY(thp_anon, 128 * M), IS(round.anon, 256 * M),
        IS(round.thp_anon, 128 * M) },
      "policy_override info" },
};

static void put_line(struct text *text, const char *line)
{
    if (line)
        text_printf(text, "%s\n", line);
}

static void describe(const struct report *report, struct text *found, struct text *words)
{
    for (size_t i = 0; i < RULE_COUNT; i++)
        put_line(words, report->rule[i].reason);
    for (size_t index = 0; index < report->finding_count; index++) {
        const struct finding *at = &report->finding[index];

        text_printf(found, "%s%s %s%s", found->length ? ", " : "", at->id,
                    severity_names[at->severity], subject_phrase(&at->subject).text);
        assert_true(at->steps.count && at->evidence.count);
        put_line(words, at->summary);
        for (size_t i = 0; i < at->steps.count; i++) {
            put_line(words, at->steps.step[i].action);
            put_line(words, at->steps.step[i].command);
            put_line(words, at->steps.step[i].undo);
        }
    }
}

static void enact(const struct incident *incident, double counted_before, bool is_large,
                  struct text *found, struct text *words)
{
    SCENE(scene);

    scene.counted_before = counted_before;
    scene.is_large = is_large;
    if (incident->seconds == SINCE_BOOT) {
        scene_read(&scene, incident->changes);
        scene_judge(&scene, NULL);
    }
    while (incident->seconds != SINCE_BOOT && scene.time <= incident->seconds)
        scene_tick(&scene, incident->changes);
    describe(&scene.report, found, words);
}

static bool is_judged_rightly(const struct incident *incident)
{
    CLEANUP(text_free) struct text found = { 0 }, words = { 0 };

    enact(incident, 0, false, &found, &words);
    if (streq(text_string(&found), incident->findings ? incident->findings : "") &&
        (!incident->says || strstr(text_string(&words), incident->says)) &&
        (!incident->omits || !strstr(text_string(&words), incident->omits)))
        return true;
    print_error("%s: found \"%s\"\n%s\n", incident->name, text_string(&found), text_string(&words));
    return false;
}

TEST(incidents_and_lookalikes)
{
    size_t wrong = 0;

    for (size_t i = 0; i < LENGTH(incidents); i++)
        wrong += !is_judged_rightly(&incidents[i]);
    assert_int_equal(wrong, 0);
}

/* Sizes of the host itself are judged as shares of it, so those incidents are left out. */
static bool sets_the_hosts_memory(const struct incident *incident)
{
    static const struct {
        size_t from, to;
    } parts[] = {
        { offsetof(struct made_host, facts.memory),
          offsetof(struct made_host, facts.memory.impossible) },
        { offsetof(struct made_host, node), offsetof(struct made_host, cgroup) },
    };

    for (const struct change *change = incident->changes; change->type; change++)
        for (size_t i = 0; i < LENGTH(parts); i++)
            if (change->offset >= parts[i].from && change->offset < parts[i].to)
                return true;
    return false;
}

/* These need free memory by their nature, or have a floor that grows with the host. */
static bool depends_on_the_hosts_size(const struct incident *incident)
{
    static const char *const rules[] = { "fragmentation", "node_imbalance", "needless_reclaim",
                                         "thp_lost" };

    for (size_t i = 0; i < LENGTH(rules); i++)
        if (strstr(incident->findings ?: "", rules[i]))
            return true;
    return streq(incident->name, "a kill beside a large reserve");
}

TEST(a_large_host_with_a_full_cache_has_the_same_findings)
{
    size_t compared = 0, wrong = 0;

    for (const struct incident *incident = incidents; incident < incidents + LENGTH(incidents);
         incident++) {
        CLEANUP(text_free) struct text found = { 0 }, words = { 0 };

        if (sets_the_hosts_memory(incident) || depends_on_the_hosts_size(incident))
            continue;
        enact(incident, 0, true, &found, &words);
        compared++;
        if (streq(text_string(&found), incident->findings ?: ""))
            continue;
        print_error("%s: found \"%s\", not \"%s\"\n", incident->name, text_string(&found),
                    incident->findings ?: "");
        wrong++;
    }
    assert_true(compared > 50);
    assert_int_equal(wrong, 0);
}

/* Whether the pool that was asked for at boot ever came is no question about a window. */
TEST(what_was_counted_before_a_window_changes_no_finding)
{
    for (const struct incident *incident = incidents; incident < incidents + LENGTH(incidents);
         incident++) {
        CLEANUP(text_free) struct text plain = { 0 }, ids = { 0 };

        if (incident->seconds == SINCE_BOOT || streq(incident->name, "a pool that came short"))
            continue;
        enact(incident, 0, false, &ids, &plain);
        for (int power = 0; power <= 30; power += 6) {
            CLEANUP(text_free) struct text words = { 0 };

            enact(incident, exp2(power), false, &ids, &words);
            if (!streq(text_string(&words), text_string(&plain)))
                fail_msg("%s: %s\nis not\n%s", incident->name, words.data, plain.data);
        }
    }
}

/* Replaces the results with those of one more round, and returns the rule's conclusion. */
static const struct finding *after_round(struct scene *scene, const char *benchmark, double speedup,
                                         const struct change *changes, const char *id)
{
    struct result result = result_new(benchmark, "read", "thp");

    result.speedup = (struct interval){ speedup, speedup - 0.02, speedup + 0.02 };
    result.time = scene->time;
    results_free(&scene->results);
    results_add(&scene->results, &result);
    for (int i = 0; i < 6; i++)
        scene_tick(scene, changes);
    return scene_finding(scene, id, "");
}

TEST(thp_slower_needs_three_losses_running)
{
    static const double speedups[] = { 0.8, 0.8, 0.89, 0.8, 0.8, 0.8, 1 };
    SCENE(scene);

    for (size_t i = 0; i < LENGTH(speedups); i++) {
        const struct finding *slower =
            after_round(&scene, "stream", speedups[i], NULL, "thp_slower");

        assert_int_equal(slower->severity, i == 5 ? SEVERITY_INFO : SEVERITY_NONE);
        assert_int_equal(scene.report.rule[RULE_thp_slower].reason != NULL, i < 2);
    }
}

TEST(a_case_that_loses_by_design_is_no_finding)
{
    SCENE(scene);

    for (int i = 0; i < 5; i++)
        assert_false(after_round(&scene, "stride", 0.5, NULL, "thp_slower")->severity);
}

TEST(thp_unused_needs_a_gain_once_that_is_measured)
{
    static const struct change changes[MAX_CHANGES] = { BIG_HEAP, MODE("madvise", "madvise") };
    SCENE(scene);

    assert_false(after_round(&scene, "chase", 1.05, changes, "thp_unused")->severity);
    assert_non_null(
        strstr(after_round(&scene, "chase", 1.32, changes, "thp_unused")->summary, "30%"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(incidents_and_lookalikes),
        cmocka_unit_test(what_was_counted_before_a_window_changes_no_finding),
        cmocka_unit_test(a_large_host_with_a_full_cache_has_the_same_findings),
        cmocka_unit_test(thp_slower_needs_three_losses_running),
        cmocka_unit_test(a_case_that_loses_by_design_is_no_finding),
        cmocka_unit_test(thp_unused_needs_a_gain_once_that_is_measured),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
