#include "daemon/window/window.h"

#include "daemon/findings/memory.h"

static double sum_by_prefix(const struct snapshot *snapshot, enum metric_id metric, size_t label,
                            const char *prefix)
{
    double sum = NAN;

    FOR_SAMPLES (sample, snapshot, metric)
        if (skip_prefix(sample_label(snapshot, sample, label), prefix))
            sum = or_zero(sum) + sample_value(sample);
    return sum;
}

static void read_totals(const struct snapshot *snapshot, double total[SERIES_COUNT])
{
    static const char *const vmstat_keys[SERIES_COUNT] = {
        [COMPACT_STALLS] = "compact_stall",
        [COMPACT_FAILURES] = "compact_fail",
        [DIRECTLY_RECLAIMED] = "pgsteal_direct",
        [THP_FAULTS] = "thp_fault_alloc",
        [THP_FALLBACKS] = "thp_fault_fallback",
        [THP_REFUSALS] = "thp_fault_fallback_charge",
        [COLLAPSES] = "thp_collapse_alloc",
        [COLLAPSE_FAILURES] = "thp_collapse_alloc_failed",
        [PAGE_FAULTS] = "pgfault",
        [HINT_FAULTS] = "numa_hint_faults",
        [LOCAL_HINT_FAULTS] = "numa_hint_faults_local",
        [BALANCED_PAGES] = "numa_pages_migrated",
        [SWAPPED_OUT] = "pswpout",
        [POOL_FAILURES] = "htlb_buddy_alloc_fail",
    };

    for (size_t i = 0; i < SERIES_COUNT; i++)
        total[i] = vmstat_keys[i] ? snapshot_get(snapshot, M_VMSTAT, LABELS(vmstat_keys[i])) : NAN;
    total[RECLAIM_STALLS] = sum_by_prefix(snapshot, M_VMSTAT, 0, "allocstall");
    total[MTHP_FAULTS] = sum_by_prefix(snapshot, M_MTHP_EVENTS, 1, "anon_fault_");
    total[BACKGROUND_COLLAPSES] = snapshot_get(snapshot, M_KHUGEPAGED_COLLAPSED, NULL);
    total[SOME_WAITING] = snapshot_get(snapshot, M_PRESSURE_SECONDS, LABELS("some"));
    total[ALL_WAITING] = snapshot_get(snapshot, M_PRESSURE_SECONDS, LABELS("full"));
    total[KCOMPACTD_SECONDS] = sum_by_prefix(snapshot, M_KTHREAD_CPU, 0, "kcompactd");
    total[KHUGEPAGED_SECONDS] = sum_by_prefix(snapshot, M_KTHREAD_CPU, 0, "khugepaged");
    total[ANON_GROWTH] = snapshot_get(snapshot, M_MEMORY_ANON, NULL);
}

static struct tally *tally_append(struct tallies *tallies, const char *name, const char *cgroup)
{
    tallies->tally =
        check_alloc(reallocarray(tallies->tally, tallies->count + 1, sizeof(struct tally)));
    tallies->tally[tallies->count] =
        (struct tally){ check_alloc(strdup(name)), check_alloc(strdup(cgroup)) };
    return &tallies->tally[tallies->count++];
}

static struct tally *tally_named(struct tallies *tallies, const char *name, const char *cgroup)
{
    for (size_t tried = 0; tried < tallies->count; tried++) {
        struct tally *tally = &tallies->tally[tallies->next++ % tallies->count];

        if (streq(tally->name, name) && streq(tally->cgroup, cgroup))
            return tally;
    }
    return tally_append(tallies, name, cgroup);
}

static void tally_add(struct tally *tally, enum amount amount, double value)
{
    double *sum = &tally->amount[amount];

    *sum = amount == TASK_LONGEST ? MAX(*sum, value) : *sum + value;
}

void tallies_add(struct tallies *tallies, const char *name, const char *cgroup, enum amount amount,
                 double value)
{
    if (value > 0)
        tally_add(tally_named(tallies, name, cgroup), amount, value);
}

static void tallies_merge(struct tallies *into, const struct tallies *from)
{
    bool was_empty = !into->count;

    for (size_t i = 0; i < from->count; i++) {
        struct tally *sum = (was_empty ? tally_append : tally_named)(into, from->tally[i].name,
                                                                     from->tally[i].cgroup);

        for (enum amount amount = 0; amount < AMOUNT_COUNT; amount++)
            tally_add(sum, amount, from->tally[i].amount[amount]);
    }
}

static void tallies_free(struct tallies *tallies)
{
    for (size_t i = 0; i < tallies->count; i++) {
        free(tallies->tally[i].name);
        free(tallies->tally[i].cgroup);
    }
    free(tallies->tally);
    *tallies = (struct tallies){ 0 };
}

void span_free(struct span *span)
{
    tallies_free(&span->tasks);
    tallies_free(&span->nodes);
}

static const struct named_metric {
    enum metric_id metric;
    enum amount amount;
    size_t labels; /* a node; a name and a cgroup; or a kind, a name and a cgroup */
    const char *kind;
} named_metrics[] = {
    { M_TASK_STALLS, TASK_COMPACTIONS, 3, "compaction" },
    { M_TASK_STALL_SECONDS, TASK_COMPACTION_SECONDS, 3, "compaction" },
    { M_TASK_STALL_SECONDS, TASK_RECLAIM_SECONDS, 3, "reclaim" },
    { M_TASK_STALL_SECONDS, TASK_LIMIT_SECONDS, 3, "memcg_reclaim" },
    { M_TASK_COLLAPSES, TASK_COLLAPSES, 2 },
    { M_NODE_HIT, NODE_HITS, 1 },
    { M_NODE_FOREIGN, NODE_SPILLS, 1 },
};

/* Tallies the increase since `before`, or with NULL since boot. Saves the totals in `totals`. */
static void tally_metric(struct span *span, const struct named_metric *row,
                         const struct snapshot *now, const struct snapshot *before,
                         struct snapshot *totals)
{
    FOR_SAMPLES (sample, now, row->metric) {
        const char *labels[4] = { 0 };
        double value = sample_value(sample), earlier;

        for (size_t i = 0; i < row->labels; i++)
            labels[i] = sample_label(now, sample, i);
        if (row->kind && !streq(sample_label(now, sample, 0), row->kind))
            continue;
        earlier = before ? snapshot_get(before, row->metric, labels) : 0;
        if (totals)
            snapshot_real(totals, row->metric, labels, value);
        if (!span)
            continue;
        /* A task's series starts from 0 when it appears, or appears again. A node's does not.
         * Every node gets a tally, so that all spans have them in the same order. */
        if (row->labels == 1)
            tally_add((row->amount == NODE_HITS ? tally_append : tally_named)(&span->nodes,
                                                                              labels[0], ""),
                      row->amount, fmax(0, value - earlier));
        else
            tallies_add(&span->tasks, labels[row->labels - 2], labels[row->labels - 1], row->amount,
                        value >= earlier ? value - earlier : value);
    }
}

struct span span_since_boot(const struct snapshot *snapshot)
{
    struct span span = { .seconds = snapshot_get(snapshot, M_UPTIME, NULL),
                         .unusable = worst_fragmentation(snapshot).unusable };

    read_totals(snapshot, span.increase);
    span.increase[ANON_GROWTH] = NAN;
    for (size_t i = 0; i < LENGTH(named_metrics); i++)
        tally_metric(&span, &named_metrics[i], snapshot, NULL, NULL);
    return span;
}

/* 0 is the latest. NULL past the oldest. */
static const struct span *back(const struct ring *ring, size_t age)
{
    if (age >= MIN(ring->count, RING_LENGTH))
        return NULL;
    return &ring->span[(ring->count - 1 - age) % RING_LENGTH];
}

static struct span *open_span(struct ring *ring)
{
    struct span *span = (struct span *)back(ring, 0);

    if (span && span->seconds + span->left_out < 0.9 * ring->step)
        return span;
    span = &ring->span[ring->count++ % RING_LENGTH];
    span_free(span);
    *span = (struct span){ .unusable = NAN };
    return span;
}

static void span_add(struct span *sum, const struct span *span, bool with_tallies)
{
    sum->seconds += span->seconds;
    sum->left_out += span->left_out;
    sum->unusable = fmax(sum->unusable, span->unusable);
    for (size_t i = 0; i < SERIES_COUNT; i++)
        sum->increase[i] += span->increase[i];
    if (with_tallies) {
        tallies_merge(&sum->tasks, &span->tasks);
        tallies_merge(&sum->nodes, &span->nodes);
    }
}

static void note_mode(struct history *history, const struct snapshot *snapshot, double time)
{
    const char *mode = sample_label(snapshot, snapshot_next(snapshot, M_THP_MODE, NULL), 0);

    if (!*mode || streq(mode, history->mode))
        return;
    if (!*history->first_mode)
        FORMAT(history->first_mode, "%s", mode);
    FORMAT(history->mode, "%s", mode);
    history->mode_changed = time;
}

static void ring_fit(struct ring *ring, double interval, double reach)
{
    ring->reach = reach;
    ring->step = fmax(interval, reach / (0.9 * (RING_LENGTH - 1)));
}

void history_fit(struct history *history, double interval, double window, double longest)
{
    ring_fit(&history->fine, interval, window);
    ring_fit(&history->coarse, interval, longest);
}

void history_add(struct history *history, const struct snapshot *snapshot, double time, bool own)
{
    CLEANUP(span_free) struct span span = { .unusable = NAN };
    bool counts = history->started && !own;
    struct snapshot named = { 0 };
    double total[SERIES_COUNT];

    read_totals(snapshot, total);
    if (counts) {
        span.seconds = time - history->time;
        span.unusable = worst_fragmentation(snapshot).unusable;
        for (size_t i = 0; i < SERIES_COUNT; i++) {
            double change = total[i] - history->total[i];

            span.increase[i] = change < 0 && i != ANON_GROWTH ? NAN : change;
            history->moved |= change > 0;
        }
    } else {
        span.left_out = time - history->time;
    }
    for (size_t i = 0; i < LENGTH(named_metrics); i++)
        tally_metric(counts ? &span : NULL, &named_metrics[i], snapshot, &history->named, &named);
    if (history->started) {
        span_add(open_span(&history->fine), &span, true);
        span_add(open_span(&history->coarse), &span, true);
    }
    snapshot_free(&history->named);
    history->named = named;
    memcpy(history->total, total, sizeof total);
    history->time = time;
    history->started = true;
    note_mode(history, snapshot, time);
}

void history_add_stalls(struct history *history, const struct tracer *tracer, uint64_t *cursor,
                        bool own)
{
    const int costly_order = 3; /* above it, the kernel reclaims in order to compact */
    struct span *span = own ? NULL : (struct span *)back(&history->fine, 0);

    for (const struct stall *stall; tracer && (stall = tracer_next_stall(tracer, cursor));)
        if (span && (stall->kind == KIND_COMPACTION ||
                     (stall->kind == KIND_RECLAIM && stall->order > costly_order)))
            tallies_add(&span->tasks, stall->comm, stall->cgroup, TASK_LONGEST, stall->seconds);
}

/* Readings are a little late or early, so a span is taken if most of it is wanted. */
static bool is_wanted(const struct span *span, double covered, double seconds)
{
    return span && (covered == 0 || covered + span->seconds / 2 <= seconds);
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < RING_LENGTH; i++) {
        span_free(&history->fine.span[i]);
        span_free(&history->coarse.span[i]);
    }
    snapshot_free(&history->named);
}

static const struct ring *ring_for(const struct history *history, double seconds)
{
    return MIN(seconds, history->coarse.reach) <= history->fine.reach ? &history->fine
                                                                      : &history->coarse;
}

static struct span sum_spans(const struct history *history, double seconds, bool with_tallies)
{
    struct span sum = { .unusable = NAN };
    const struct ring *ring = ring_for(history, seconds);
    const struct span *span;

    for (size_t age = 0; is_wanted(span = back(ring, age), sum.seconds, seconds); age++)
        span_add(&sum, span, with_tallies);
    for (size_t i = 0; i < SERIES_COUNT; i++)
        if (sum.seconds == 0 && isnan(history->total[i]))
            sum.increase[i] = NAN;
    return sum;
}

struct span history_span(const struct history *history, double seconds)
{
    return sum_spans(history, seconds, true);
}

struct span history_totals(const struct history *history, double seconds)
{
    return sum_spans(history, seconds, false);
}

double history_lowest_rate(const struct history *history, enum series series, double seconds)
{
    double covered = 0, part = 0, increase = 0, lowest = NAN;
    const struct ring *ring = ring_for(history, seconds);
    const struct span *span;

    for (size_t age = 0; is_wanted(span = back(ring, age), covered, seconds); age++) {
        covered += span->seconds;
        part += span->seconds;
        increase += span->increase[series];
        if (isnan(increase))
            return NAN;
        if (part >= 0.9 * seconds / 5) {
            lowest = fmin(lowest, increase / part);
            part = increase = 0;
        }
    }
    return lowest;
}
