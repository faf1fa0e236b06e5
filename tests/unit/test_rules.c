/* Each rule on the hosts where it must speak, and on their lookalikes where it must not. */
#include "tests/unit/scene.h"

#define SINCE_BOOT 0

#define SCATTERED IS(FREE_BLOCKS, 0, "0", "Normal", "10")
#define FULL_OF_CACHE IS(MEMORY_FREE, 1 * G), SCATTERED
#define SHORT IS(MEMORY_AVAILABLE, 3 * G)
#define UNDATED                                                                                    \
    IS(UPTIME, NAN), IS(KTHREAD_CPU, NAN, "khugepaged"), IS(KTHREAD_CPU, NAN, "kcompactd0")
#define TRACED(comm, rate, share)                                                                  \
    GROWS(TASK_STALLS, 0, rate, "compaction", comm, "/system.slice/db.service"),                   \
        GROWS(TASK_STALL_SECONDS, 0, share, "compaction", comm, "/system.slice/db.service")
#define CGROUP(usage, anon, huge, lists, cache)                                                    \
    IS(CGROUP_LIMIT, 4 * G, "/pod"), IS(CGROUP_USAGE, (usage)*G, "/pod"),                          \
        IS(CGROUP_ANON, (anon)*G, "/pod"), IS(CGROUP_THP_ANON, (huge)*G, "/pod"),                  \
        IS(CGROUP_ACTIVE_ANON, (lists)*G, "/pod"), IS(CGROUP_INACTIVE_ANON, 0, "/pod"),            \
        IS(CGROUP_SHMEM, 0, "/pod"), IS(CGROUP_ACTIVE_FILE, 0, "/pod"),                            \
        IS(CGROUP_INACTIVE_FILE, (cache)*G, "/pod")
#define POOL(pages, free) IS(HUGETLB_PAGES, pages, PMD), IS(HUGETLB_FREE, free, PMD)
#define BIG_HEAP IS(MEMORY_ANON, 32 * G), IS(THP_ANON, 0)
#define NODE_0_FULL IS(NODE_FREE, 64 * M, "0"), IS(NODE_FILE, 64 * M, "0")
#define BOOTED(mode) IS(BOOT_OPTION, 1, "transparent_hugepage", mode)

static const struct incident {
    const char *name;
    double seconds;
    struct fact facts[MAX_FACTS];
    const char *findings;     /* all of them, the most severe first; NULL for none */
    const char *says, *omits; /* anywhere in their words and commands, or in a rule's reason */
} incidents[] = {
    { "the usual host", 900 },
    { "the usual host in one sample", SINCE_BOOT },
    { "a busy THP user", 900, { RATE("thp_fault_alloc", 5000), IS(THP_ANON, 8 * G) } },
    { "full of cache", 900, { FULL_OF_CACHE, RATE("thp_fault_fallback", 100) } },
    { "old totals that stand still",
      900,
      { SCATTERED, TOTAL("compact_stall", 1e9), TOTAL("compact_fail", 1e9),
        TOTAL("thp_fault_fallback", 1e9), TOTAL("thp_collapse_alloc_failed", 1e9),
        TOTAL("numa_hint_faults", 1e12) } },
    { "a month's totals on a host full of cache",
      SINCE_BOOT,
      { FULL_OF_CACHE, TOTAL("compact_stall", 40000), TOTAL("compact_fail", 20000),
        TOTAL("thp_fault_fallback", 1e6), TOTAL("thp_collapse_alloc_failed", 15000),
        IS(KTHREAD_CPU, NAN, "khugepaged"), TOTAL("numa_hint_faults", 6e8) } },

    { "stalls",
      60,
      { RATE("compact_stall", 2) },
      "allocation_stalls warning",
      "echo defer > /sys/kernel/mm/transparent_hugepage/defrag\necho madvise >" },
    { "rare stalls", 900, { RATE("compact_stall", 0.9) } },
    { "reclaim alone", 900, { RATE("allocstall_normal", 500) } },
    { "khugepaged's stalls", 120, { RATE("compact_stall", 3), GROWS(KHUGEPAGED_COLLAPSED, 0, 3) } },
    { "stalls that stop the host",
      60,
      { RATE("compact_stall", 50), GROWS(PRESSURE_SECONDS, 0, 0.2, "full") },
      "allocation_stalls critical" },
    { "a traced victim",
      60,
      { RATE("compact_stall", 5), TRACED("redis", 5, 0.1) },
      "allocation_stalls warning",
      "most of all redis" },
    { "stalls traced as brief",
      60,
      { RATE("compact_stall", 5), TRACED("redis", 5, 0.001) },
      "allocation_stalls info" },
    { "stalls that pressure shows to be brief",
      60,
      { RATE("compact_stall", 5), GROWS(PRESSURE_SECONDS, 0, 0.001, "some") },
      "allocation_stalls info" },
    { "brief stalls beside a cgroup at its limit",
      60,
      { RATE("compact_stall", 5), TRACED("redis", 5, 0.001),
        GROWS(TASK_STALL_SECONDS, 0, 0.5, "memcg_reclaim", "cp", "/job") },
      "allocation_stalls info" },
    { "a victim without a series",
      60,
      { RATE("compact_stall", 5), TRACED("cron", 0.1, 0.001),
        GROWS(TASK_STALLS, 0, 5, "compaction", "", ""),
        GROWS(TASK_STALL_SECONDS, 0, 0.1, "compaction", "", "") },
      "allocation_stalls warning",
      NULL,
      "cron" },
    { "stalls under defer",
      60,
      { RATE("compact_stall", 5), MODE("always", "defer") },
      "allocation_stalls warning",
      "compaction_proactiveness",
      "/defrag" },
    { "stalls before Linux 4.6",
      60,
      { RATE("compact_stall", 5), MODE("always", "always"),
        IS(THP_CAN_DEFER, 0, "sys/kernel/mm/transparent_hugepage") },
      "allocation_stalls warning",
      "echo never >",
      "defer" },
    { "stalls without THP faults",
      60,
      { RATE("compact_stall", 5), TOTAL("thp_fault_alloc", 9) },
      "allocation_stalls warning",
      "will not help",
      "/defrag" },
    { "stalls on average",
      SINCE_BOOT,
      { TOTAL("compact_stall", 2 * MONTH) },
      "allocation_stalls warning",
      "since boot" },
    { "no compaction", 60, { TOTAL("compact_stall", NAN) }, NULL, "no compaction counters" },

    { "THPs and little memory",
      60,
      { SHORT, IS(THP_ANON, 7 * G) },
      "thp_bloat warning",
      "thpmon compare",
      "echo never" },
    { "little memory and few THPs", 60, { SHORT, IS(THP_ANON, 1 * G) } },
    { "THPs after never",
      60,
      { SHORT, IS(THP_ANON, 7 * G), MODE("never", "never") },
      "thp_bloat warning",
      "off already",
      "/enabled" },
    { "a cgroup near its limit",
      60,
      { CGROUP(3.9, 3.9, 3, 3.9, 0) },
      "thp_bloat warning",
      "Likely bloat: /pod" },
    { "a cgroup full of cache", 60, { CGROUP(4, 3, 3, 3, 1) } },
    { "a cgroup full of dentries",
      60,
      { CGROUP(4, 1, 1, 1, 0), IS(CGROUP_RECLAIMABLE, 3 * G, "/pod") } },
    { "growth by collapses",
      600,
      { GROWS(MEMORY_ANON, 8 * G, 2 * M), RATE("thp_collapse_alloc", 1), RATE("pgfault", 10),
        TOTAL("thp_fault_alloc", 0) },
      "thp_bloat info",
      "echo 0 > /sys/kernel/mm/transparent_hugepage/khugepaged/max_ptes_none" },
    { "growth by faults",
      600,
      { GROWS(MEMORY_ANON, 8 * G, 2 * M), RATE("thp_collapse_alloc", 1) } },

    { "fragmented",
      60,
      { SCATTERED, RATE("thp_fault_fallback", 10), RATE("compact_stall", 0.5),
        RATE("compact_fail", 0.5) },
      "fragmentation warning",
      "echo 1 > /proc/sys/vm/compact_memory" },
    { "fragmented, and nobody waits",
      60,
      { SCATTERED, RATE("thp_fault_fallback", 10) },
      "fragmentation info",
      "echo 40 > /proc/sys/vm/compaction_proactiveness" },
    { "fragmented, and kcompactd is busy",
      60,
      { SCATTERED, RATE("thp_fault_fallback", 10), GROWS(KTHREAD_CPU, 0, 0.5, "kcompactd0") },
      "fragmentation info",
      NULL,
      "proactiveness" },
    { "scattered without demand", 900, { SCATTERED } },
    { "fallbacks at a cgroup's limit",
      60,
      { SCATTERED, RATE("thp_fault_fallback", 10), RATE("thp_fault_fallback_charge", 10) } },

    { "kcompactd at work",
      330,
      { GROWS(KTHREAD_CPU, 0, 0.3, "kcompactd0") },
      "background_churn warning",
      "echo 0 > /proc/sys/vm/compaction_proactiveness" },
    { "kcompactd not yet for long",
      200,
      { GROWS(KTHREAD_CPU, 0, 0.3, "kcompactd0") },
      NULL,
      "needs 5 min of watching" },
    { "a hurried khugepaged",
      330,
      { GROWS(KTHREAD_CPU, 0, 0.3, "khugepaged"), IS(KHUGEPAGED_SCAN_SLEEP, 0) },
      "background_churn warning",
      "echo 10000 >" },
    { "collapses that fail",
      330,
      { RATE("thp_collapse_alloc_failed", 10) },
      "background_churn warning",
      "khugepaged/defrag" },
    { "collapses that succeed", 900, { RATE("thp_collapse_alloc", 10) } },
    { "some undated failures",
      SINCE_BOOT,
      { UNDATED, TOTAL("thp_collapse_alloc_failed", 5000) },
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
      { BIG_HEAP, MODE("madvise", "madvise"), IS(MTHP_ANON, 20 * G, "65536") } },
    { "a heap beside a pool in use", 60, { BIG_HEAP, MODE("never", "never"), POOL(512, 0) } },
    { "a heap on a host that stalls",
      60,
      { BIG_HEAP, MODE("madvise", "madvise"), RATE("compact_stall", 5) },
      "allocation_stalls warning" },
    { "a service's heap",
      60,
      { BIG_HEAP, MODE("madvise", "madvise"), IS(CGROUP_ANON, 30 * G, "/system.slice/db.service") },
      "thp_unused info",
      "/run/systemd/system/db.service.d/thp_unused.conf" },
    { "a service whose name is a command",
      60,
      { BIG_HEAP, MODE("madvise", "madvise"),
        IS(CGROUP_ANON, 30 * G, "/system.slice/$(id).service") },
      "thp_unused info",
      "hugetlb=1 COMMAND",
      "$(id)" },

    { "hint faults",
      330,
      { RATE("numa_hint_faults", 20000) },
      "numa_balancing_churn warning",
      "echo 0 > /proc/sys/kernel/numa_balancing\necho 1 >" },
    { "migrations", 330, { RATE("numa_pages_migrated", 50000) }, "numa_balancing_churn warning" },
    { "tiering", 330, { RATE("numa_hint_faults", 20000), IS(SYSCTL_NUMA_BALANCING, 2) } },
    { "balancing beside tiering",
      330,
      { RATE("numa_hint_faults", 20000), IS(SYSCTL_NUMA_BALANCING, 3), IS(NODE_TOTAL, G, "2"),
        IS(NODE_HAS_CPUS, 0, "2") },
      "numa_balancing_churn warning",
      "--interleave=0,1 ",
      "echo 0 >" },
    { "some balancing", 900, { RATE("numa_hint_faults", 5000) } },
    { "balancing that is off now",
      SINCE_BOOT,
      { TOTAL("numa_hint_faults", 1e12), IS(SYSCTL_NUMA_BALANCING, 0) } },

    { "counted partial THPs", 60, { IS(MTHP_PARTIAL, 4 * G, PMD) }, "partially_mapped_thp info" },
    { "a gap on an older kernel",
      60,
      { IS(MEMORY_INACTIVE_ANON, 4 * G), TOTAL("thp_deferred_split_page", 4000) },
      "partially_mapped_thp info" },
    { "a gap that THPs cannot explain", 60, { IS(MEMORY_INACTIVE_ANON, 4 * G) } },
    { "deferred splits alone", 60, { RATE("thp_deferred_split_page", 1000) } },
    { "partial THPs in a roomy cgroup",
      60,
      { IS(MTHP_PARTIAL, 3 * G, PMD), CGROUP(3, 1, 0, 3, 0) },
      "partially_mapped_thp info",
      "/pod is charged 2 GiB" },
    { "partial THPs in a full cgroup",
      60,
      { IS(MTHP_PARTIAL, 3 * G, PMD), CGROUP(4, 2, 0, 4, 0) },
      "partially_mapped_thp warning" },

    { "an idle pool", 60, { POOL(4096, 3000) }, "hugetlb_pool info", "echo 1096 >" },
    { "an idle pool and little memory", 60, { POOL(4096, 4096), SHORT }, "hugetlb_pool warning" },
    { "an idle pool of nearly all RAM",
      60,
      { POOL(30000, 30000), IS(MEMORY_AVAILABLE, G) },
      "hugetlb_pool critical" },
    { "a hypervisor with few guests",
      60,
      { POOL(31000, 25000), IS(MEMORY_AVAILABLE, 3 * G), IS(THP_ANON, 0) },
      "hugetlb_pool info" },
    { "an idle pool just after boot",
      60,
      { POOL(4096, 4096), IS(UPTIME, 100) },
      NULL,
      "first 5 min after boot" },
    { "a reserved pool", 60, { POOL(4096, 4096), IS(HUGETLB_RESERVED, 4096, PMD) } },
    { "a pool of nearly all RAM in use",
      60,
      { POOL(30000, 0), IS(MEMORY_AVAILABLE, 2 * G), IS(PAGE_TABLES, M) } },
    { "a pool that fails to grow",
      60,
      { POOL(1000, 0), RATE("htlb_buddy_alloc_fail", 1) },
      "hugetlb_pool warning",
      "echo 1100 >" },
    { "a gigantic pool in use beside failures",
      60,
      { IS(HUGETLB_PAGES, 4, "1073741824"), IS(HUGETLB_FREE, 0, "1073741824"),
        IS(HUGETLB_RESERVED, 0, "1073741824"), RATE("htlb_buddy_alloc_fail", 1) } },
    { "a pool that came short",
      60,
      { POOL(600, 0), IS(BOOT_HUGETLB_PAGES, 1000, PMD), TOTAL("htlb_buddy_alloc_success", 600) },
      "hugetlb_pool warning",
      "echo 1000 >" },
    { "a pool that was shrunk",
      60,
      { POOL(600, 0), IS(BOOT_HUGETLB_PAGES, 1000, PMD),
        TOTAL("htlb_buddy_alloc_success", 1000) } },

    { "a full node",
      60,
      { NODE_0_FULL },
      "node_imbalance info",
      "numactl --interleave=all",
      "zone_reclaim_mode" },
    { "a full node that spills",
      60,
      { NODE_0_FULL, GROWS(NODE_FOREIGN, 0, 500, "0") },
      "node_imbalance warning" },
    { "a full node that swaps",
      60,
      { NODE_0_FULL, RATE("pswpout", 100) },
      "node_imbalance warning",
      "swapped" },
    { "a node full of cache",
      60,
      { IS(NODE_FREE, 64 * M, "0"), GROWS(NODE_FOREIGN, 0, 500, "0") } },
    { "a full node beside a GPU's", 60, { NODE_0_FULL, IS(NODE_HAS_CPUS, 0, "1") } },
    { "zone reclaim",
      60,
      { IS(SYSCTL_ZONE_RECLAIM, 1), RATE("pgsteal_direct", 1000) },
      "node_imbalance warning",
      "echo 0 > /proc/sys/vm/zone_reclaim_mode" },
    { "zone reclaim that is only set", 60, { IS(SYSCTL_ZONE_RECLAIM, 1) } },

    { "large page tables",
      60,
      { IS(PAGE_TABLES, 2 * G), IS(MEMORY_SHMEM, 8 * G) },
      "page_table_bloat info",
      "echo 4096 >" },
    { "huge page tables of private memory",
      60,
      { IS(PAGE_TABLES, 8 * G) },
      "page_table_bloat warning",
      NULL,
      "nr_hugepages" },
    { "no room for a pool",
      60,
      { IS(PAGE_TABLES, 8 * G), IS(MEMORY_SHMEM, 30 * G), SHORT },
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
      { IS(MTHP_MODE, 1, PMD, "never", "") },
      "policy_override info",
      "echo inherit > /sys/kernel/mm/transparent_hugepage/hugepages-2048kB/enabled" },
    { "small sizes at their default", 60, { IS(MTHP_MODE, 1, "65536", "never", "") } },
};

static void put_line(struct text *text, const char *line)
{
    if (line)
        text_printf(text, "%s\n", line);
}

static void describe(const struct report *report, struct text *found, struct text *words)
{
    for (const struct finding *at = report->finding; at < report->finding + RULE_COUNT; at++) {
        if (at->severity)
            text_printf(found, "%s%s %s", found->length ? ", " : "", at->id,
                        severity_names[at->severity]);
        assert_true(!at->severity || (at->step_count && at->evidence.count));
        put_line(words, at->summary);
        put_line(words, at->reason);
        for (size_t i = 0; i < at->step_count; i++) {
            put_line(words, at->step[i].action);
            put_line(words, at->step[i].command);
            put_line(words, at->step[i].undo);
        }
    }
}

static bool is_judged_rightly(const struct incident *incident)
{
    CLEANUP(text_free) struct text found = { 0 }, words = { 0 };
    SCENE(scene);

    if (incident->seconds == SINCE_BOOT) {
        scene_read(&scene, incident->facts);
        scene_judge(&scene, NULL);
    }
    while (incident->seconds != SINCE_BOOT && scene.time <= incident->seconds)
        scene_tick(&scene, incident->facts, false);
    describe(&scene.report, &found, &words);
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

/* Replaces the results with those of one more round, and returns the rule's conclusion. */
static const struct finding *after_round(struct scene *scene, const char *benchmark, double speedup,
                                         const struct fact *facts, const char *id)
{
    struct result result = result_new(benchmark, "read", "thp");

    result.speedup = (struct interval){ speedup, speedup - 0.02, speedup + 0.02 };
    result.time = scene->time;
    results_free(&scene->results);
    results_add(&scene->results, &result);
    for (int i = 0; i < 6; i++)
        scene_tick(scene, facts, false);
    return scene_finding(scene, id);
}

TEST(thp_slower_needs_three_losses_running)
{
    static const double speedups[] = { 0.8, 0.8, 0.89, 0.8, 0.8, 0.8, 1 };
    SCENE(scene);

    for (size_t i = 0; i < LENGTH(speedups); i++) {
        const struct finding *slower =
            after_round(&scene, "stream", speedups[i], NULL, "thp_slower");

        assert_int_equal(slower->severity, i == 5 ? SEVERITY_INFO : SEVERITY_NONE);
        assert_int_equal(slower->reason != NULL, i < 2);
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
    static const struct fact facts[MAX_FACTS] = { BIG_HEAP, MODE("madvise", "madvise") };
    SCENE(scene);

    assert_false(after_round(&scene, "chase", 1.05, facts, "thp_unused")->severity);
    assert_non_null(
        strstr(after_round(&scene, "chase", 1.32, facts, "thp_unused")->summary, "30%"));
}

TEST(one_long_stall_is_enough)
{
    SCENE(scene);

    scene_tick(&scene, NULL, false);
    scene_tick(&scene, NULL, false);
    tallies_add(&scene.history.fine.span[0].tasks, "java", "/app", TASK_LONGEST, 0.09);
    scene_tick(&scene, NULL, false);
    scene_tick(&scene, NULL, false);
    assert_int_equal(scene.report.verdict, HEALTH_HEALTHY);
    tallies_add(&scene.history.fine.span[2].tasks, "java", "/app", TASK_LONGEST, 0.3);
    scene_tick(&scene, NULL, false);
    scene_tick(&scene, NULL, false);
    assert_int_equal(scene.report.verdict, HEALTH_WARNING);
    assert_string_equal(scene_finding(&scene, "allocation_stalls")->process, "java");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(incidents_and_lookalikes),
        cmocka_unit_test(thp_slower_needs_three_losses_running),
        cmocka_unit_test(a_case_that_loses_by_design_is_no_finding),
        cmocka_unit_test(thp_unused_needs_a_gain_once_that_is_measured),
        cmocka_unit_test(one_long_stall_is_enough),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
