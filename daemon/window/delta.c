#include "daemon/window/delta.h"

void delta_free(struct delta *delta)
{
    for (size_t i = 0; i < delta->task_count; i++) {
        free(delta->task[i].comm);
        free(delta->task[i].cgroup);
    }
    free(delta->task);
    free(delta->node);
    *delta = (struct delta){ 0 };
}

static int compare_tasks(const void *a, const void *b)
{
    const struct task_delta *left = a, *right = b;

    return strcmp(left->cgroup, right->cgroup) ?: strcmp(left->comm, right->comm);
}

static struct task_delta *find_task(const struct delta *delta, const struct task_delta *key)
{
    return delta->task ? bsearch(key, delta->task, delta->task_count, sizeof *key, compare_tasks)
                       : NULL;
}

void delta_count_task(struct delta *delta, const char *comm, const char *cgroup,
                      enum task_counter counter, double value)
{
    const struct task_delta key = { (char *)comm, (char *)cgroup };
    struct task_delta *task;

    if (!(value > 0))
        return;
    task = find_task(delta, &key);
    if (!task) {
        task = APPEND(delta->task, delta->task_count);
        for (; task > delta->task && compare_tasks(task - 1, &key) > 0; task--)
            *task = task[-1];
        *task = (struct task_delta){ check_alloc(strdup(comm)), check_alloc(strdup(cgroup)) };
    }
    task->increase[counter] = is_task_maximum(counter) ? fmax(task->increase[counter], value)
                                                       : task->increase[counter] + value;
}

static int compare_nodes(const void *a, const void *b)
{
    const struct node_delta *left = a, *right = b;

    return (left->id > right->id) - (left->id < right->id);
}

const struct node_delta *delta_node(const struct delta *delta, uint64_t id)
{
    const struct node_delta key = { id };

    return delta->node ? bsearch(&key, delta->node, delta->node_count, sizeof key, compare_nodes)
                       : NULL;
}

static struct node_delta *find_or_add_node(struct delta *delta, uint64_t id)
{
    struct node_delta *node = (struct node_delta *)delta_node(delta, id);

    if (node)
        return node;
    for (node = APPEND(delta->node, delta->node_count); node > delta->node && node[-1].id > id;
         node--)
        *node = node[-1];
    *node = (struct node_delta){ id, .unusable = NAN, .least_free = NAN };
    return node;
}

void delta_add_host(struct delta *sum, const struct delta *delta)
{
    sum->seconds += delta->seconds;
    sum->round_seconds += delta->round_seconds;
    round_usage_add(&sum->round, &delta->round, 1);
    for (size_t i = 0; i < HOST_COUNTER_COUNT; i++)
        sum->increase[i] += delta->increase[i];
}

static void add_nodes(struct delta *sum, const struct delta *delta)
{
    for (size_t i = 0; i < delta->node_count; i++) {
        struct node_delta *node = find_or_add_node(sum, delta->node[i].id);

        node->hits += delta->node[i].hits;
        node->spills += delta->node[i].spills;
        node->unusable = fmax(node->unusable, delta->node[i].unusable);
        node->least_free = fmin(node->least_free, delta->node[i].least_free);
    }
}

void delta_add_subjects(struct delta *sum, const struct delta *delta)
{
    add_nodes(sum, delta);
    for (size_t i = 0; i < delta->task_count; i++) {
        const struct task_delta *task = &delta->task[i];

        for (enum task_counter counter = 0; counter < TASK_COUNTER_COUNT; counter++)
            delta_count_task(sum, task->comm, task->cgroup, counter, task->increase[counter]);
    }
}

void delta_subtract_round(struct delta *delta)
{
    const struct round_usage *round = &delta->round;
    const double own[HOST_COUNTER_COUNT] = {
        [COMPACT_STALLS] = round->compact_stalls,
        [COMPACT_FAILURES] = round->compact_failures,
        [RECLAIM_STALLS] = round->reclaim_stalls,
        [DIRECTLY_RECLAIMED] = round->directly_reclaimed,
        [THP_FAULTS] = round->thp_faults,
        [THP_FALLBACKS] = round->thp_fallbacks,
        [MTHP_FAULTS] = round->thp_faults + round->thp_fallbacks,
        [PAGE_FAULTS] = round->page_faults,
        [SOME_PRESSURE] = round->stall_seconds,
        [FULL_PRESSURE] = round->stall_seconds,
    };

    /* A round can report a step one reading after the kernel has counted it. */
    for (size_t i = 0; i < HOST_COUNTER_COUNT; i++)
        if (own[i] > 0)
            subtract_round(&delta->increase[i], own[i]);
}

static double mthp_faults(const struct thp_sizes *sizes)
{
    double sum = NAN;

    for (size_t i = 0; i < sizes->count; i++)
        sum = sum_known(sum, sizes->size[i].anon_faults);
    return sum;
}

struct delta delta_since_boot(const struct facts *facts)
{
    const struct vmstat *vmstat = &facts->vmstat;
    struct node_fragmentation fragmentation;
    struct delta totals = {
        .seconds = facts->uptime,
        .increase = {
            [COMPACT_STALLS] = vmstat->compact_stall,
            [COMPACT_FAILURES] = vmstat->compact_fail,
            [RECLAIM_STALLS] = vmstat->allocstall,
            [DIRECTLY_RECLAIMED] = vmstat->pgsteal_direct,
            [KSWAPD_RECLAIMED] = vmstat->pgsteal_kswapd,
            [THP_FAULTS] = vmstat->thp_fault_alloc,
            [THP_FALLBACKS] = vmstat->thp_fault_fallback,
            [THP_LIMIT_FALLBACKS] = vmstat->thp_fault_fallback_charge,
            [MTHP_FAULTS] = mthp_faults(&facts->thp_sizes),
            [COLLAPSES] = vmstat->thp_collapse_alloc,
            [COLLAPSE_FAILURES] = vmstat->thp_collapse_alloc_failed,
            [BACKGROUND_COLLAPSES] = facts->khugepaged.pages_collapsed,
            [PAGE_FAULTS] = vmstat->pgfault,
            [HINT_FAULTS] = vmstat->numa_hint_faults,
            [LOCAL_HINT_FAULTS] = vmstat->numa_hint_faults_local,
            [BALANCED_PAGES] = vmstat->numa_pages_migrated,
            [SWAPPED_OUT] = vmstat->pswpout,
            [POOL_FAILURES] = vmstat->htlb_buddy_alloc_fail,
            [FILE_THP_FAULTS] = sum_known(vmstat->thp_file_alloc, vmstat->thp_file_fallback),
            [POOL_GROWTH] = vmstat->htlb_buddy_alloc_success + vmstat->htlb_buddy_alloc_fail,
            [NODE_RECLAIMS] = sum_known(vmstat->zone_reclaim_success, vmstat->zone_reclaim_failed),
            [MIGRATION_FAILURES] = vmstat->pgmigrate_fail,
            [SPLIT_MAPPINGS] = vmstat->thp_split_pmd,
            [SPLIT_PAGES] = vmstat->thp_split_page,
            [OOM_KILLS] = vmstat->oom_kill,
            [SOME_PRESSURE] = facts->pressure.some.seconds,
            [FULL_PRESSURE] = facts->pressure.full.seconds,
            [KCOMPACTD_SECONDS] = facts->kthreads.kcompactd,
            [KHUGEPAGED_SECONDS] = facts->kthreads.khugepaged,
            [ANON_GROWTH] = facts->memory.anon,
            [THP_GROWTH] = facts->memory.thp_anon,
        },
    };

    for (size_t i = 0; i < facts->nodes.count; i++) {
        struct node_delta *node = find_or_add_node(&totals, facts->nodes.node[i].id);

        node->hits = facts->nodes.node[i].hit;
        node->spills = facts->nodes.node[i].foreign;
        node->least_free = facts->nodes.node[i].free;
    }
    for (size_t zone = 0; facts_next_fragmentation(facts, &zone, &fragmentation);)
        find_or_add_node(&totals, fragmentation.node)->unusable = fragmentation.unusable;
    return totals;
}

static void read_tasks(struct delta *delta, struct tracer *tracer)
{
    static const enum task_counter times[] = { [KIND_COMPACTION] = TASK_COMPACTION_SECONDS,
                                               [KIND_RECLAIM] = TASK_RECLAIM_SECONDS,
                                               [KIND_MEMCG_RECLAIM] = TASK_LIMIT_SECONDS };
    CLEANUP(free_pointer) struct task_total *changes = NULL;
    size_t count;

    tracer_read(tracer);
    changes = tracer_take_changes(tracer, &count);
    for (size_t i = 0; i < count; i++) {
        const struct task_total *task = &changes[i];
        const char *comm = task->comm, *cgroup = task->cgroup;

        if (task->kind == KIND_COLLAPSE) {
            delta_count_task(delta, comm, cgroup, TASK_COLLAPSES, (double)task->count);
            delta_count_task(delta, comm, cgroup, TASK_ADDED_PAGES, (double)task->gained);
        } else if (task->kind == KIND_KSWAPD_WAKE) {
            delta_count_task(delta, comm, cgroup, TASK_KSWAPD_WAKES, (double)task->count);
            delta_count_task(delta, comm, cgroup, TASK_WAKE_ORDER, task->order);
        } else {
            delta_count_task(delta, comm, cgroup, times[task->kind], task->seconds);
        }
        if (task->kind == KIND_COMPACTION) {
            delta_count_task(delta, comm, cgroup, TASK_COMPACTIONS, (double)task->count);
            delta_count_task(delta, comm, cgroup, TASK_SUCCESSES, (double)task->gained);
            delta_count_task(delta, comm, cgroup, TASK_ORDER, task->order);
        }
    }
}

static void read_long_stalls(struct delta *delta, const struct tracer *tracer, uint64_t *cursor)
{
    for (const struct stall *stall; (stall = tracer_next_stall(tracer, cursor));)
        if (stall->kind == KIND_COMPACTION ||
            (stall->kind == KIND_RECLAIM && stall->order > COSTLY_ORDER))
            delta_count_task(delta, stall->comm, stall->cgroup, TASK_LONGEST, stall->seconds);
}

struct delta delta_advance(struct delta_reader *reader, struct delta totals, double time,
                           bool in_round)
{
    const struct delta *before = reader->started ? &reader->totals : &totals;
    struct delta delta = { .seconds = reader->started ? time - reader->time : 0 };

    assert(delta.seconds >= 0);
    delta.round_seconds = in_round ? delta.seconds : 0;
    delta.round = totals.round;
    round_usage_add(&delta.round, &before->round, -1);
    for (size_t i = 0; i < HOST_COUNTER_COUNT; i++) {
        double change = totals.increase[i] - before->increase[i];

        delta.increase[i] = change < 0 && i != ANON_GROWTH && i != THP_GROWTH ? NAN : change;
        reader->has_grown |= change > 0;
    }
    add_nodes(&delta, &totals);
    for (size_t i = 0; i < delta.node_count; i++) {
        struct node_delta *node = &delta.node[i];
        const struct node_delta *earlier = delta_node(before, node->id);

        node->hits = earlier ? fmax(0, node->hits - earlier->hits) : 0;
        node->least_free = fmin(node->least_free, earlier ? earlier->least_free : NAN);
        node->spills = earlier ? fmax(0, node->spills - earlier->spills) : 0;
    }
    delta_free(&reader->totals);
    reader->totals = totals;
    reader->time = time;
    reader->started = true;
    return delta;
}

struct delta delta_read(struct delta_reader *reader, const struct facts *facts,
                        struct tracer *tracer, const struct round_usage *rounds, bool in_round)
{
    struct delta totals = delta_since_boot(facts), delta;

    totals.round = *rounds;
    delta = delta_advance(reader, totals, facts->time, in_round);
    if (tracer) {
        read_tasks(&delta, tracer);
        read_long_stalls(&delta, tracer, &reader->stall_cursor);
    }
    return delta;
}
