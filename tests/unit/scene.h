/* A made-up host for the rules to judge: healthy, with two nodes, 64 GiB and a month of uptime. */
#pragma once

#include "daemon/cli/command.h"
#include "daemon/findings/engine.h"
#include "tests/unit/unit.h"

#define G ((double)GIB)
#define M ((double)MIB)
#define MONTH (30 * 86400.0)
#define TICK 15
#define PMD "2097152"

/* A series, and how it grows. One whose value is NAN is absent. */
struct fact {
    bool given;
    enum metric_id metric;
    double value, per_second;
    const char *labels[MAX_LABELS + 1];
};
#define MAX_FACTS 16
#define GROWS(metric, value, rate, ...)                                                            \
    {                                                                                              \
        true, M_##metric, value, rate,                                                             \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define IS(metric, value, ...) GROWS(metric, value, 0, __VA_ARGS__)
#define TOTAL(key, value) IS(VMSTAT, value, key)
#define RATE(key, rate) GROWS(VMSTAT, 0, rate, key)
#define MODE(enabled, defrag) IS(THP_MODE, 1, enabled, defrag, "never")

static const struct fact usual[] = {
    IS(HOST_INFO, 1, "6.12", "", "4096", PMD),
    IS(COLLECTOR_SUCCESS, 1, "boot"),
    GROWS(UPTIME, MONTH, 1),
    MODE("always", "madvise"),
    IS(THP_CAN_DEFER, 1, "sys/kernel/mm/transparent_hugepage"),
    IS(THP_PAGE_SIZE, 2 * M),
    IS(KHUGEPAGED_DEFRAG, 1),
    IS(KHUGEPAGED_COLLAPSED, 0),
    IS(KHUGEPAGED_SCAN_SLEEP, 10),
    IS(KHUGEPAGED_PTES_NONE, 511),
    IS(KTHREAD_CPU, 1, "khugepaged"),
    IS(KTHREAD_CPU, 1, "kcompactd0"),
    TOTAL("compact_stall", 0),
    TOTAL("compact_fail", 0),
    TOTAL("allocstall_normal", 0),
    TOTAL("thp_fault_fallback", 0),
    TOTAL("thp_collapse_alloc", 0),
    TOTAL("thp_collapse_alloc_failed", 0),
    TOTAL("thp_deferred_split_page", 0),
    TOTAL("numa_hint_faults", 0),
    TOTAL("numa_pages_migrated", 0),
    TOTAL("htlb_buddy_alloc_fail", 0),
    TOTAL("pswpout", 0),
    RATE("thp_fault_alloc", 10),
    GROWS(VMSTAT, 1e9, 1000, "pgfault"),
    IS(MEMORY_TOTAL, 64 * G),
    IS(MEMORY_FREE, 32 * G),
    IS(MEMORY_AVAILABLE, 48 * G),
    IS(MEMORY_ANON, 8 * G),
    IS(MEMORY_ACTIVE_ANON, 8 * G),
    IS(MEMORY_INACTIVE_ANON, 0),
    IS(MEMORY_SHMEM, 0),
    IS(SWAP_CACHED, 0),
    IS(THP_ANON, 6 * G),
    IS(PAGE_TABLES, 64 * M),
    IS(FREE_BLOCKS, 1000, "0", "Normal", "0"),
    IS(FREE_BLOCKS, 1000, "0", "Normal", "10"),
    IS(NODE_TOTAL, 32 * G, "0"),
    IS(NODE_TOTAL, 32 * G, "1"),
    IS(NODE_FREE, 16 * G, "0"),
    IS(NODE_FREE, 16 * G, "1"),
    IS(NODE_FILE, 8 * G, "0"),
    IS(NODE_FILE, 8 * G, "1"),
    GROWS(NODE_HIT, 0, 1000, "0"),
    IS(HUGETLB_DEFAULT_SIZE, 2 * M),
    IS(HUGETLB_PAGES, 0, PMD),
    IS(HUGETLB_FREE, 0, PMD),
    IS(HUGETLB_RESERVED, 0, PMD),
    IS(HUGETLB_SURPLUS, 0, PMD),
    IS(HUGETLB_OVERCOMMIT, 0, PMD),
    IS(SYSCTL_PROACTIVENESS, 20),
    IS(SYSCTL_NUMA_BALANCING, 1),
    IS(SYSCTL_ZONE_RECLAIM, 0),
};

struct scene {
    struct settings settings;
    struct snapshot now;
    struct history history;
    struct engine engine;
    struct results results;
    struct streaks streaks;
    struct report report;
    double time;
};

static inline void scene_free(struct scene *scene)
{
    settings_free(&scene->settings);
    snapshot_free(&scene->now);
    history_free(&scene->history);
    engine_free(&scene->engine);
    results_free(&scene->results);
    report_free(&scene->report);
}

/* With the daemon's default settings. */
static inline struct scene scene_new(void)
{
    static const struct command serve = { "serve", SERVE };
    static char name[] = "serve", *arguments[] = { name, NULL };
    struct scene scene = { 0 };
    char error[REASON_SIZE];

    assert_int_equal(settings_load(&scene.settings, &serve, arguments, error), 0);
    history_fit(&scene.history, TICK, scene.settings.judge_window, 2 * scene.settings.sustained);
    return scene;
}
#define SCENE(name) CLEANUP(scene_free) struct scene name = scene_new()

static inline bool is_replaced(const struct fact *fact, const struct fact *by)
{
    for (; by && by->given; by++) {
        bool alike = by->metric == fact->metric;

        for (size_t i = 0; alike && fact->labels[i] && fact->metric != M_THP_MODE; i++)
            alike = by->labels[i] && streq(fact->labels[i], by->labels[i]);
        if (alike)
            return true;
    }
    return false;
}

/* `facts` end with one that is not given, and may be NULL. They replace the usual ones. */
static inline void scene_read(struct scene *scene, const struct fact *facts)
{
    snapshot_truncate(&scene->now, 0);
    for (size_t i = 0; i < LENGTH(usual) || (facts && facts[i - LENGTH(usual)].given); i++) {
        const struct fact *fact = i < LENGTH(usual) ? &usual[i] : &facts[i - LENGTH(usual)];
        double value = fact->value + fact->per_second * scene->time;

        if (isnan(value) || (i < LENGTH(usual) && is_replaced(fact, facts)))
            continue;
        if (value == floor(value))
            snapshot_count(&scene->now, fact->metric, fact->labels, (uint64_t)value);
        else
            snapshot_real(&scene->now, fact->metric, fact->labels, value);
    }
}

static inline void scene_judge(struct scene *scene, const struct history *history)
{
    CLEANUP(view_close)
    struct view view =
        view_open(&scene->settings, &scene->now, history, scene->settings.judge_window);

    streaks_update(&scene->streaks, &scene->results, scene->settings.slower_ratio);
    view.results = &scene->results;
    view.streaks = &scene->streaks;
    engine_judge(&scene->engine, &view, scene->time, scene->time);
    engine_report(&scene->engine, &view, scene->time, &scene->report);
}

/* A reading of the daemon's, after which its interval passes. */
static inline void scene_tick(struct scene *scene, const struct fact *facts, bool own_round)
{
    scene_read(scene, facts);
    history_add(&scene->history, &scene->now, scene->time, own_round);
    scene_judge(scene, &scene->history);
    scene->time += TICK;
}

static inline const struct finding *scene_finding(const struct scene *scene, const char *id)
{
    size_t i = 0;

    while (!streq(scene->report.finding[i].id, id))
        assert_true(++i < RULE_COUNT);
    return &scene->report.finding[i];
}
