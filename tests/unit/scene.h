/* A made-up host for the rules to judge: healthy, with two nodes, 64 GiB and a month of uptime. */
#pragma once

#include "daemon/cli/command.h"
#include "daemon/findings/engine.h"
#include "probes/own_round/facts.h"
#include "tests/unit/unit.h"

#define G ((double)GIB)
#define M ((double)MIB)
#define MONTH (30 * 86400.0)
#define TICK 15
#define THP_ORDER 9

/* One reading, with room for its lists. Entries that nothing is known of are ignored by rules. */
struct made_host {
    struct facts facts;
    struct thp_size size[2]; /* 64 KiB and 2 MiB */
    struct memory_zone zone[2];
    struct numa_node node[3];
    struct hugetlb_pool pool[2]; /* 2 MiB and 1 GiB */
    struct boot_pool boot_pool;
    struct cgroup cgroup[MAX_SUBJECTS + 3];
    struct service service[2];
    struct node_pool node_pool[2];
    struct node_census census;
    struct oom_report oom;
    struct failed_allocation failure;
    struct pool_holder holder;
    struct task_delta task[3];
    struct round_usage round;
    char comm[3][16], task_cgroup[3][32];
};

/* Sets a member of struct made_host, and lets a number grow with time. */
struct change {
    enum {
        SET_NOTHING,
        SET_DOUBLE,
        SET_COUNT,
        SET_FLAG,
        SET_SMALL,
        SET_WORD
    } type;
    size_t offset;
    double value, per_second;
    const char *word;
};
#define MAX_CHANGES 40
/* clang-format off */
#define TYPE_OF(member) _Generic(((struct made_host *)0)->member, double: SET_DOUBLE, uint64_t: SET_COUNT, \
                                 bool: SET_FLAG, unsigned: SET_SMALL)
#define GROWS(member, value, rate) { TYPE_OF(member), offsetof(struct made_host, member), value, rate }
#define SAYS(member, word) { SET_WORD, offsetof(struct made_host, member), 0, 0, word }
/* clang-format on */
#define IS(member, value) GROWS(member, value, 0)
#define MEMORY(member, value) IS(facts.memory.member, value)
#define SYSCTL(member, value) IS(facts.sysctl.member, value)
#define TOTAL(member, value) IS(facts.vmstat.member, value)
#define RATE(member, rate) GROWS(facts.vmstat.member, 0, rate)
#define MODE(enabled_, defrag_) SAYS(facts.thp.enabled, enabled_), SAYS(facts.thp.defrag, defrag_)
#define SIZE_MODE(i, mode) SAYS(facts.thp.by_size.size[i].enabled, mode)
#define BOOTED(mode) SAYS(facts.boot.thp_mode, mode)
#define TASK(i, name, path) SAYS(comm[i], name), SAYS(task_cgroup[i], path)

/* A cgroup with a limit of 4 GiB; the sizes are in GiB. */
#define CGROUP(i, name, usage_, anon_, huge, lists, cache)                                         \
    SAYS(cgroup[i].path, name), IS(cgroup[i].limit, 4 * G), IS(cgroup[i].usage, (usage_)*G),       \
        IS(cgroup[i].anon, (anon_)*G), IS(cgroup[i].thp_anon, (huge)*G),                           \
        IS(cgroup[i].anon_lru, (lists)*G), IS(cgroup[i].inactive_file, (cache)*G)
#define BLOATED(i, name) CGROUP(i, name, 3.9, 3.9, 3, 3.9, 0)

static inline void make_usual_host(struct made_host *host, double time)
{
    struct facts *facts = &host->facts;

    *host = (struct made_host){
        .size = { { 64 * KIB, NAN, NAN, NAN }, { 2 * MIB, NAN, NAN, NAN } },
        .zone = { { 0, "Normal", { [0] = 1000, [10] = 1000 } },
                  { 1, "Normal", { [0] = 1000, [10] = 1000 } } },
        .node = { { 0, 1, false, 32 * G, 16 * G, 8 * G, .hit = 1000 * time },
                  { 1, 1, false, 32 * G, 16 * G, 8 * G },
                  { 2 } },
        .pool = { { 2 * M }, { G } },
        .boot_pool = { 2 * MIB },
        .oom.account = UNKNOWN_ACCOUNT,
        .census.thp_order = THP_ORDER,
    };
    for (size_t i = 0; i < LENGTH(host->cgroup); i++)
        host->cgroup[i] = (struct cgroup){ .id = i + 1,
                                           .limit = NAN,
                                           .hard_limit = NAN,
                                           .faults.known = true,
                                           .thp_faults.known = true,
                                           .thp_collapses.known = true };
    facts_init(facts);
    facts->time = time;
    facts->uptime = MONTH + time;
    facts->host = (struct host){ "6.12", "", 4096, 2 * MIB };
    facts->thp =
        (struct thp_policy){ THP_DIRECTORY, "always",
                             "madvise",     "never",
                             true,          .by_size = { { { 64 * KIB }, { 2 * MIB } }, 2 } };
    facts->khugepaged = (struct khugepaged){ 1, 4096, 10, 60, 511, .pages_collapsed = 0 };
    facts->kthreads = (struct kthread_times){ 1, 1 };
    facts->vmstat = (struct vmstat){ .thp_fault_alloc = 10 * time, .pgfault = 1e9 + 1000 * time };
    facts->memory = (struct host_memory){ 64 * G,
                                          32 * G,
                                          48 * G,
                                          .page_tables = 64 * M,
                                          .anon = 8 * G,
                                          .active_anon = 8 * G,
                                          .thp_anon = 6 * G,
                                          .default_pool = { 2 * M } };
    facts->sysctl.compaction_proactiveness = 20;
    facts->sysctl.numa_balancing = 1;
    facts->sysctl.zone_reclaim_mode = 0;
    facts->thp_sizes = (struct thp_sizes){ host->size, 2 };
    facts->zones = (struct memory_zones){ host->zone, 1, 11 };
    facts->nodes = (struct numa_nodes){ host->node, 3 };
    facts->pools = (struct hugetlb_pools){ host->pool, 2 };
    facts->cgroups = (struct cgroup_scan){ host->cgroup, .time = time + 1, .lists_all = true,
                                           .lists_all_hurt = true };
    for (size_t i = 0; i < LENGTH(host->cgroup); i++)
        host->cgroup[i].time = facts->cgroups.time;
    facts->services = (struct service_scan){
        host->service, .paging = { 4096, 2 * MIB, facts->thp, 511, { 2 * M }, 64 * G, 48 * G },
        .time = time + 1
    };
}

static inline void apply_change(struct made_host *host, const struct change *change, double time)
{
    void *member = (char *)host + change->offset;
    double value = change->value + change->per_second * time;

    if (change->type == SET_DOUBLE)
        *(double *)member = value;
    else if (change->type == SET_COUNT)
        *(uint64_t *)member = (uint64_t)value;
    else if (change->type == SET_SMALL)
        *(unsigned *)member = (unsigned)value;
    else if (change->type == SET_FLAG)
        *(bool *)member = value != 0;
    else
        memcpy(member, change->word, strlen(change->word) + 1);
}

struct scene {
    struct settings settings;
    struct made_host host;
    struct roundless_facts roundless;
    struct delta_reader reader;
    struct window window;
    struct engine engine;
    struct results results;
    struct streaks streaks;
    struct report report;
    struct task_delta tasks[3]; /* their totals at the last reading */
    double time;
    bool is_large;         /* the host has 512 GiB, and its cache is full */
    double counted_before; /* is added to every counter since boot */
};

static inline void scene_free(struct scene *scene)
{
    settings_free(&scene->settings);
    roundless_facts_free(&scene->roundless);
    delta_free(&scene->reader.totals);
    window_free(&scene->window);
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
    window_resize(&scene.window, TICK, scene.settings.judge_window, 2 * scene.settings.sustained);
    return scene;
}
#define SCENE(name) CLEANUP(scene_free) struct scene name = scene_new()

static inline void add_to_counters(struct made_host *host, double constant)
{
    struct facts *facts = &host->facts;
    double *vmstat = (double *)&facts->vmstat;

    for (size_t i = 0; i < sizeof facts->vmstat / sizeof *vmstat; i++)
        vmstat[i] += constant;
    facts->khugepaged.pages_collapsed += constant;
    facts->kthreads.khugepaged += constant;
    facts->kthreads.kcompactd += constant;
    facts->pressure.some.seconds += constant;
    facts->pressure.full.seconds += constant;
    for (size_t i = 0; i < LENGTH(host->node); i++) {
        host->node[i].hit += constant;
        host->node[i].foreign += constant;
    }
    for (struct cgroup *cgroup = host->cgroup; cgroup < host->cgroup + LENGTH(host->cgroup);
         cgroup++) {
        double *events = (double *)&cgroup->events;

        for (size_t i = 0; i < sizeof cgroup->events / sizeof *events; i++)
            events[i] += constant;
        cgroup->pressure += constant;
        cgroup->faults.count += (uint64_t)constant;
        cgroup->thp_faults.count += (uint64_t)constant;
        cgroup->thp_collapses.count += (uint64_t)constant;
    }
}

static inline void enlarge(struct made_host *host)
{
    host->facts.memory.total = host->facts.services.paging.memory = 512 * G;
    host->facts.memory.available = host->facts.services.paging.available = 480 * G;
    host->facts.memory.free = 6 * G;
    for (size_t i = 0; i < 2; i++) {
        host->node[i].total = 256 * G;
        host->node[i].free = 3 * G;
        host->node[i].file = 237 * G;
    }
}

/* `changes` end with an empty one, and may be NULL. */
static inline void scene_read(struct scene *scene, const struct change *changes)
{
    struct made_host *host = &scene->host;
    struct facts *facts = &host->facts;

    make_usual_host(host, scene->time);
    if (scene->is_large)
        enlarge(host);
    for (; changes && changes->type; changes++)
        apply_change(host, changes, scene->time);
    add_to_counters(host, scene->counted_before);
    facts->allocation_log = (struct allocation_log){ &host->failure, *host->failure.comm != 0 };
    facts->pool_holders = (struct pool_holders){ &host->holder, host->holder.bytes > 0 };
    facts->boot.known = true;
    facts->boot.sets_thp_mode = *facts->boot.thp_mode;
    facts->boot.pool = &host->boot_pool;
    facts->boot.pool_count = host->boot_pool.pages > 0;
    while (facts->cgroups.count < LENGTH(host->cgroup) && *host->cgroup[facts->cgroups.count].path)
        facts->cgroups.count++;
    facts->services.count = !!*host->service[0].name + !!*host->service[1].name;
    facts->pools.of_node = host->node_pool;
    facts->pools.node_count = host->node_pool[0].page_size > 0 ? 2 : 0;
    facts->blockers =
        (struct blockers){ &host->census, host->census.of_order[THP_ORDER].unmovable > 0 };
    facts->oom_log = (struct oom_log){ &host->oom, *host->oom.comm != 0, facts->vmstat.oom_kill };
}

static inline const struct facts *scene_facts(struct scene *scene)
{
    return facts_without_round(&scene->roundless, &scene->host.facts, &scene->host.round);
}

static inline void scene_judge(struct scene *scene, const struct window *window)
{
    CLEANUP(rule_input_free)
    struct rule_input input =
        rule_input_new(&scene->settings, scene_facts(scene), window, scene->settings.judge_window);

    streaks_update(&scene->streaks, &scene->results, scene->settings.slower_ratio);
    input.results = &scene->results;
    input.streaks = &scene->streaks;
    engine_judge(&scene->engine, &input, scene->time);
    engine_report(&scene->engine, &input, scene->time, &scene->report);
}

/* A reading of the daemon's, after which its interval passes. */
static inline void scene_tick(struct scene *scene, const struct change *changes)
{
    const struct made_host *host = &scene->host;
    CLEANUP(delta_free) struct delta delta;
    struct delta totals;

    scene_read(scene, changes);
    totals = delta_since_boot(scene_facts(scene));
    totals.round = host->round;
    delta = delta_advance(&scene->reader, totals, scene->time, host->round.anon > 0);
    for (size_t i = 0; i < LENGTH(host->task); i++) {
        for (enum task_counter counter = 0; counter < TASK_COUNTER_COUNT; counter++) {
            const double now = host->task[i].increase[counter];
            const double before = is_task_maximum(counter) ? 0 : scene->tasks[i].increase[counter];

            delta_count_task(&delta, host->comm[i], host->task_cgroup[i], counter, now - before);
        }
        scene->tasks[i] = host->task[i];
    }
    window_add(&scene->window, &host->facts, &delta);
    scene_judge(scene, &scene->window);
    scene->time += TICK;
}

/* The rule's finding on the subject of that name, which is "" for the host; or an empty one. */
static inline const struct finding *scene_finding(const struct scene *scene, const char *id,
                                                  const char *subject)
{
    static const struct finding none;

    for (size_t i = 0; i < scene->report.finding_count; i++)
        if (streq(scene->report.finding[i].id, id) &&
            streq(scene->report.finding[i].subject.name, subject))
            return &scene->report.finding[i];
    return &none;
}
