/* One program for each tracepoint. The loader says in `setup` where the arguments are. */
#include "probes/trace/tasks.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define ON(tracepoint, name)                                                                       \
    SEC("raw_tp/" #tracepoint) int name(const __u64 *arguments __attribute__((unused)))

/* A pass or a reclaim that is under way. */
struct open_span {
    __u64 began;
    int order, node;
    __u32 origin;
    __u32 stalls; /* 1 if it is the first of its stall */
};

struct span_key {
    __u32 thread, kind;
};
#define KIND_WOKEN KINDS /* no span: kcompactd is working for an allocation */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, struct span_key);
    __type(value, struct open_span);
} spans SEC(".maps");

/* Threads that have tried direct compaction. No tracepoint ends an attempt, so a map would fill up;
 * a slot here matters only for the microseconds until the first zone is reached. */
#define ATTEMPT_SLOTS 1024
#define COUNTED (1U << 31)
static __u32 attempts[ATTEMPT_SLOTS];

volatile struct event_limits limits = { 0 };

static struct {
    __u64 began, events, longest;
} this_second;

/* The verifier takes only fixed offsets into the context. */
static __always_inline __u64 argument(const __u64 *arguments, int position)
{
    __u64 value = 0;

    bpf_probe_read_kernel(&value, sizeof value, arguments + position);
    return value;
}

static __always_inline void observe(struct duration_histogram *histogram, __u64 nanoseconds)
{
    const __u64 bounds[BUCKETS - 1] = { BUCKET_BOUNDS };
    __u32 bucket = 0;

#pragma unroll
    for (int i = 0; i < BUCKETS - 1; i++)
        bucket += (bounds[i] - nanoseconds) >> 63;
    ADD(histogram->buckets[clamp_index(bucket, BUCKETS)], 1);
    ADD(histogram->nanoseconds, nanoseconds);
}

/* The longest stall so far in this second always passes: it is the one that somebody will ask for.
 * CPUs race here, which lets a few more through. */
static __always_inline bool within_rate(__u64 now, __u64 nanoseconds)
{
    if ((__s64)(now - this_second.began) >= 1000000000) {
        this_second.began = now;
        this_second.events = this_second.longest = 0;
    }
    if (nanoseconds > this_second.longest)
        this_second.longest = nanoseconds;
    else if (this_second.events >= limits.event_rate)
        return false;
    ADD(this_second.events, 1);
    return true;
}

static __noinline void send_stall(const struct open_span *span, __u32 kind, __u32 outcome,
                                  __u64 nanoseconds)
{
    struct raw_stall *stall;

    if (!within_rate(span->began + nanoseconds, nanoseconds)) {
        ADD(totals.lost[LOSS_RATE_LIMIT], 1);
        return;
    }
    stall = bpf_ringbuf_reserve(&events, sizeof *stall, 0);
    if (!stall) {
        ADD(totals.lost[LOSS_RING_FULL], 1);
        return;
    }
    stall->ended = span->began + nanoseconds;
    stall->nanoseconds = nanoseconds;
    stall->pid = (int)(bpf_get_current_pid_tgid() >> 32);
    stall->order = span->order;
    stall->node = span->node;
    stall->kind = (__u16)kind;
    stall->outcome = (__u16)outcome;
    write_comm(stall->comm, current());
    write_path(&stall->path, cgroup_of(current()));
    bpf_ringbuf_submit(stall, 0);
}

static __always_inline void add_outcome(__u32 kind, int order, __u32 outcome, __u64 nanoseconds)
{
    struct stall_sum *row =
        order >= setup.thp_order ? totals.outcomes[kind][1] : totals.outcomes[kind][0];

    add_sum(&row[clamp_index(outcome, OUTCOMES)], &(struct stall_sum){ 1, nanoseconds });
}

/* If the map is full, the end counts as unpaired. */
static __always_inline int begin_span(__u32 kind, struct open_span *span)
{
    struct span_key key = { current_thread(), kind };

    span->began = bpf_ktime_get_ns();
    bpf_map_update_elem(&spans, &key, span, BPF_ANY);
    return 0;
}

static __always_inline struct open_span *find_span(__u32 kind)
{
    struct span_key key = { current_thread(), kind };

    return bpf_map_lookup_elem(&spans, &key);
}

static __always_inline int drop_span(__u32 kind)
{
    struct span_key key = { current_thread(), kind };

    bpf_map_delete_elem(&spans, &key);
    return 0;
}

static __always_inline int end_span(__u32 kind, __u32 outcome)
{
    __u64 now = bpf_ktime_get_ns(), nanoseconds;
    struct open_span *span = find_span(kind);

    if (!span) {
        ADD(totals.lost[LOSS_UNPAIRED], 1);
        return 0;
    }
    nanoseconds = now - span->began;
    if (kind == KIND_COMPACTION)
        observe(&totals.compaction[clamp_index(span->origin, ORIGINS)], nanoseconds);
    else if (span->origin == ORIGIN_DIRECT)
        observe(&totals.reclaim[kind], nanoseconds);
    if (span->origin == ORIGIN_DIRECT) {
        struct stall_sum sum = { span->stalls, nanoseconds };

        if (kind == KIND_COMPACTION) {
            sum.gained = outcome == (__u32)setup.success_outcome;
            sum.order = (__u64)span->order;
        }
        add_outcome(kind, span->order, outcome, nanoseconds);
        charge(current(), kind, &sum);
        if (nanoseconds >= limits.threshold)
            send_stall(span, kind, clamp_index(outcome, OUTCOMES), nanoseconds);
    }
    return drop_span(kind);
}

static __always_inline __u32 *attempt_slot(void)
{
    return &attempts[current_thread() % ATTEMPT_SLOTS];
}

/* 1 for the first pass or deferral of the current attempt, and 0 for the later ones. */
static __always_inline __u32 count_attempt(void)
{
    __u32 *slot = attempt_slot();

    if (*slot != current_thread())
        return 0;
    *slot |= COUNTED;
    return 1;
}

ON(mm_compaction_try_to_compact_pages, compaction_attempt)
{
    *attempt_slot() = current_thread();
    return 0;
}

/* kcompactd passes here too, but has made no attempt. */
ON(mm_compaction_deferred, compaction_deferred)
{
    if ((*attempt_slot() & ~COUNTED) != current_thread() || is_own(current()))
        return 0;
    add_outcome(KIND_COMPACTION, (int)arguments[1], setup.deferred_outcome, 0);
    if (count_attempt())
        charge(current(), KIND_COMPACTION, &(struct stall_sum){ 1, .order = (__u32)arguments[1] });
    return 0;
}

static __always_inline enum compaction_origin origin_of(struct compact_control *control)
{
    if (!control && BPF_CORE_READ(current(), flags) & PF_KTHREAD)
        return find_span(KIND_WOKEN) ? ORIGIN_KCOMPACTD : ORIGIN_PROACTIVE;
    if (!control)
        return ORIGIN_MANUAL;
    if (BPF_CORE_READ(control, direct_compaction))
        return is_own(current()) ? ORIGIN_SELF : ORIGIN_DIRECT;
    if (bpf_core_field_exists(control->proactive_compaction) &&
        BPF_CORE_READ(control, proactive_compaction))
        return ORIGIN_PROACTIVE;
    return BPF_CORE_READ(control, order) >= 0 ? ORIGIN_KCOMPACTD : ORIGIN_MANUAL;
}

ON(mm_compaction_begin, compaction_begin)
{
    struct compact_control *control = (void *)arguments[0];
    struct task_struct *task = current();
    struct open_span span = { 0 };

    /* Before 5.18 only a direct compaction's control can be reached, through its task. */
    if (!setup.layout.passes_control)
        control = BPF_CORE_READ(task, capture_control, cc);
    span.origin = origin_of(control);
    if (span.origin == ORIGIN_DIRECT) {
        span.order = BPF_CORE_READ(control, order);
        span.node = BPF_CORE_READ(control, zone, zone_pgdat, node_id);
        span.stalls = count_attempt();
    }
    return begin_span(KIND_COMPACTION, &span);
}

ON(mm_compaction_end, compaction_end)
{
    return end_span(KIND_COMPACTION, (__u32)argument(arguments, setup.layout.compaction_status));
}

/* These two tell kcompactd's work from proactive work where the control is out of reach. */
ON(mm_compaction_kcompactd_wake, woken_begin)
{
    return begin_span(KIND_WOKEN, &(struct open_span){ 0 });
}

ON(mm_compaction_kcompactd_sleep, woken_end)
{
    return drop_span(KIND_WOKEN);
}

ON(mm_compaction_kcompactd_wake, kcompactd_wake)
{
    ADD(totals.kcompactd_wakeups, 1);
    return 0;
}

/* The arguments are the node, the zone and the order. It fires only while kswapd sleeps. */
ON(mm_vmscan_wakeup_kswapd, kswapd_wake)
{
    __u32 order = (__u32)arguments[2];

    if (order && !is_own(current()))
        charge(current(), KIND_KSWAPD_WAKE, &(struct stall_sum){ 1, .order = order });
    return 0;
}

static __always_inline int begin_reclaim(__u32 kind, int order)
{
    struct open_span span = { .order = order, .node = (int)bpf_get_numa_node_id(), .stalls = 1 };

    span.origin = is_own(current()) ? ORIGIN_SELF : ORIGIN_DIRECT;
    return begin_span(kind, &span);
}

ON(mm_vmscan_direct_reclaim_begin, reclaim_begin)
{
    return begin_reclaim(KIND_RECLAIM, (int)argument(arguments, setup.layout.reclaim_order));
}

ON(mm_vmscan_direct_reclaim_end, reclaim_end)
{
    return end_span(KIND_RECLAIM, arguments[0] > 0);
}

/* This tracepoint's order is 0 whatever was being charged. */
ON(mm_vmscan_memcg_reclaim_begin, memcg_begin)
{
    return begin_reclaim(KIND_MEMCG_RECLAIM, -1);
}

ON(mm_vmscan_memcg_reclaim_end, memcg_end)
{
    return end_span(KIND_MEMCG_RECLAIM, arguments[0] > 0);
}

static __always_inline int count_scan(__u32 result)
{
    ADD(totals.scans[clamp_index(result, SCAN_RESULTS)], 1);
    return 0;
}

static __always_inline int charge_owner(struct mm_struct *memory, const struct stall_sum *more)
{
    struct task_struct *owner = NULL;

    if (bpf_core_field_exists(memory->owner))
        owner = BPF_CORE_READ(memory, owner);
    if (owner && !is_own(owner))
        charge(owner, KIND_COLLAPSE, more);
    else
        add_sum(&totals.unnamed[KIND_COLLAPSE], more);
    return 0;
}

static __always_inline int count_collapse(struct mm_struct *memory, __u32 result)
{
    ADD(totals.collapses[clamp_index(result, SCAN_RESULTS)], 1);
    return result == SCAN_SUCCEED ? charge_owner(memory, &(struct stall_sum){ 1 }) : 0;
}

/* It comes after the collapse. The argument before the status is none_or_zero. */
ON(mm_khugepaged_scan_pmd, scan)
{
    __u32 result = (__u32)argument(arguments, setup.layout.scan_status);
    __u32 added = (__u32)argument(arguments, setup.layout.scan_status - 1);

    if (result == SCAN_SUCCEED && added)
        charge_owner((void *)arguments[0], &(struct stall_sum){ .gained = added });
    return count_scan(result);
}

ON(mm_collapse_huge_page, collapse)
{
    return count_collapse((void *)arguments[0], (__u32)arguments[2]);
}

ON(mm_khugepaged_scan_file, file_scan)
{
    return count_scan((__u32)argument(arguments, setup.layout.file_scan_status));
}

ON(mm_khugepaged_collapse_file, file_collapse)
{
    return count_collapse((void *)arguments[0],
                          (__u32)argument(arguments, setup.layout.file_collapse_status));
}

ON(mm_migrate_pages, migration)
{
    __u32 reason = (__u32)argument(arguments, setup.layout.migrate_reason);
    struct migration_counts *row = &totals.migrations[clamp_index(reason, MIGRATE_REASONS)];
    struct open_span *pass = find_span(KIND_COMPACTION);

    add_nonzero(&row->moved, arguments[0]);
    add_nonzero(&row->failed, arguments[1]);
    if (setup.layout.migrate_counts_thps) {
        add_nonzero(&row->thp_moved, arguments[2]);
        add_nonzero(&row->thp_failed, arguments[3]);
        add_nonzero(&row->thp_split, arguments[4]);
    }
    if (pass && (pass->origin == ORIGIN_KCOMPACTD || pass->origin == ORIGIN_PROACTIVE)) {
        add_nonzero(&totals.kcompactd_moved, arguments[0]);
        add_nonzero(&totals.kcompactd_failed, arguments[1]);
    }
    return 0;
}

/* Taking less than a whole block leaves two migrate types in it. */
ON(mm_page_alloc_extfrag, fallback)
{
    __u64 *row =
        totals.fallbacks[arguments[3] & (MIGRATE_TYPES - 1)][arguments[4] & (MIGRATE_TYPES - 1)];

    ADD(row[(int)arguments[2] < setup.thp_order], 1);
    return 0;
}
