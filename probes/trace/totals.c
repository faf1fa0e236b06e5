#include "probes/trace/totals.h"

#define REASON_COMPACTION 0 /* in every kernel that has the tracepoint */

const char *const feature_names[FEATURES] = {
    "compaction", "reclaim",    "memcg_reclaim",  "kcompactd", "kswapd",
    "khugepaged", "file_scans", "file_collapses", "migration", "fallbacks",
};

_Static_assert((int)FEATURE_MEMCG_RECLAIM == (int)KIND_MEMCG_RECLAIM,
               "each kind of stall is the feature of the same number");

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

static const char *bool_label(bool value)
{
    return value ? "true" : "false";
}

double bucket_seconds(size_t bucket)
{
    static const uint64_t bounds[BUCKETS - 1] = { BUCKET_BOUNDS };

    return bucket < LENGTH(bounds) ? seconds(bounds[bucket]) : INFINITY;
}

const char *outcome_name(const struct trace_programs *programs, unsigned kind, unsigned outcome)
{
    if (kind == KIND_COMPACTION)
        return programs->outcomes[outcome].text;
    return outcome ? "reclaimed" : "nothing";
}

static void add_histogram(struct snapshot *snapshot, enum metric_id metric, const char *label,
                          const struct duration_histogram *histogram)
{
    static struct word bounds[BUCKETS] = { [BUCKETS - 1] = { "+Inf" } };
    uint64_t count = 0;

    for (size_t i = 0; i < BUCKETS; i++) {
        if (!*bounds[i].text)
            bounds[i] = show_real(bucket_seconds(i));
        count += histogram->buckets[i];
        snapshot_count(snapshot, metric, LABELS(label, bounds[i].text), count);
    }
    snapshot_real(snapshot, metric, LABELS(label, PART_SUM), seconds(histogram->nanoseconds));
    snapshot_count(snapshot, metric, LABELS(label, PART_COUNT), count);
}

static void add_outcomes(const struct trace_programs *programs, struct snapshot *snapshot,
                         unsigned kind)
{
    for (unsigned huge = 0; huge < 2; huge++) {
        for (unsigned outcome = 0; outcome < OUTCOMES; outcome++) {
            const struct stall_sum *sum = &programs->totals->outcomes[kind][huge][outcome];
            const char *const *labels =
                LABELS(kind_names[kind], kind == KIND_MEMCG_RECLAIM ? "" : bool_label(huge),
                       outcome_name(programs, kind, outcome));

            if (!sum->count)
                continue;
            snapshot_count(snapshot, M_STALLS, labels, sum->count);
            snapshot_real(snapshot, M_STALL_SECONDS, labels, seconds(sum->nanoseconds));
        }
    }
}

static void add_compaction(const struct trace_programs *programs, struct snapshot *snapshot)
{
    static const char *const origins[ORIGINS] = { "direct", "kcompactd", "proactive", "manual",
                                                  "self" };
    const struct trace_totals *totals = programs->totals;

    for (size_t i = 0; i < ORIGINS; i++)
        add_histogram(snapshot, M_COMPACTION_DURATION, origins[i], &totals->compaction[i]);
    snapshot_real(snapshot, M_KCOMPACTD_BUSY, NULL,
                  seconds(totals->compaction[ORIGIN_KCOMPACTD].nanoseconds +
                          totals->compaction[ORIGIN_PROACTIVE].nanoseconds));
    if (programs->attached[FEATURE_MIGRATION]) {
        snapshot_count(snapshot, M_KCOMPACTD_PAGES, LABELS("migrated"), totals->kcompactd_moved);
        snapshot_count(snapshot, M_KCOMPACTD_PAGES, LABELS("failed"), totals->kcompactd_failed);
    }
}

static void add_results(const struct trace_programs *programs, struct snapshot *snapshot,
                        enum metric_id metric, const __u64 counts[SCAN_RESULTS])
{
    for (size_t i = 0; i < SCAN_RESULTS; i++)
        if (counts[i] || i == SCAN_SUCCEED)
            snapshot_count(snapshot, metric, LABELS(programs->scan_results[i].text), counts[i]);
}

static void add_migrations(const struct trace_programs *programs, struct snapshot *snapshot)
{
    for (size_t i = 0; i < MIGRATE_REASONS; i++) {
        const struct migration_counts *row = &programs->totals->migrations[i];
        const char *reason = programs->migrate_reasons[i].text;

        if (!row->moved && !row->failed && i != REASON_COMPACTION)
            continue;
        snapshot_count(snapshot, M_MIGRATED_PAGES, LABELS(reason, "migrated"), row->moved);
        snapshot_count(snapshot, M_MIGRATED_PAGES, LABELS(reason, "failed"), row->failed);
        if (!programs->layout.migrate_counts_thps)
            continue;
        snapshot_count(snapshot, M_MIGRATED_THPS, LABELS(reason, "migrated"), row->thp_moved);
        snapshot_count(snapshot, M_MIGRATED_THPS, LABELS(reason, "failed"), row->thp_failed);
        snapshot_count(snapshot, M_MIGRATED_THPS, LABELS(reason, "split"), row->thp_split);
    }
}

static void add_fallbacks(const struct trace_programs *programs, struct snapshot *snapshot)
{
    const struct enum_name *types = programs->migrate_types;

    for (size_t wanted = 0; wanted < MIGRATE_TYPES; wanted++) {
        for (size_t taken = 0; taken < MIGRATE_TYPES; taken++) {
            const __u64 *counts = programs->totals->fallbacks[wanted][taken];

            for (size_t mixes = 0; mixes < 2 && counts[0] + counts[1]; mixes++)
                snapshot_count(snapshot, M_FALLBACKS,
                               LABELS(types[wanted].text, types[taken].text, bool_label(mixes)),
                               counts[mixes]);
        }
    }
}

void totals_collect(const struct trace_programs *programs, struct snapshot *snapshot)
{
    static const char *const losses[LOSSES] = { "rate_limit", "ring_full", "tasks_full",
                                                "unpaired" };
    const struct trace_totals *totals = programs->totals;
    const bool *attached = programs->attached;

    for (size_t i = 0; i < FEATURES; i++)
        if (programs->wanted[i])
            snapshot_count(snapshot, M_TRACE_ATTACHED, LABELS(feature_names[i]), attached[i]);
    for (size_t i = 0; i < LOSSES; i++)
        snapshot_count(snapshot, M_TRACE_LOST, LABELS(losses[i]), totals->lost[i]);
    for (unsigned kind = 0; kind < STALL_KINDS; kind++) {
        if (!attached[kind])
            continue;
        if (kind == KIND_COMPACTION)
            add_compaction(programs, snapshot);
        else
            add_histogram(snapshot, M_RECLAIM_DURATION, kind_names[kind], &totals->reclaim[kind]);
        add_outcomes(programs, snapshot, kind);
    }
    if (attached[FEATURE_KCOMPACTD])
        snapshot_count(snapshot, M_KCOMPACTD_WAKEUPS, NULL, totals->kcompactd_wakeups);
    if (attached[FEATURE_KHUGEPAGED] || attached[FEATURE_FILE_SCANS])
        add_results(programs, snapshot, M_KHUGEPAGED_SCANS, totals->scans);
    if (attached[FEATURE_KHUGEPAGED] || attached[FEATURE_FILE_COLLAPSES])
        add_results(programs, snapshot, M_KHUGEPAGED_COLLAPSES, totals->collapses);
    if (attached[FEATURE_MIGRATION])
        add_migrations(programs, snapshot);
    if (attached[FEATURE_FALLBACKS])
        add_fallbacks(programs, snapshot);
}
