#include "probes/compare/explain.h"

#include "probes/host/thp_policy.h"

/* Below this share, say how to get more. */
#define GOOD_HUGE_SHARE 0.5

/* Whether sampling came near the peak, so that its share can be believed. */
static bool peak_was_seen(const struct program_run *warm_up)
{
    /* The resident set counts files too, so a gap is no proof of a miss: only with few samples. */
    return warm_up->peak.samples >= 10 || (warm_up->peak.samples && warm_up->is_server) ||
           (warm_up->peak.samples && warm_up->peak.footprint.total >= warm_up->max_rss / 2);
}

bool peak_is_in_doubt(const struct program_run *warm_up)
{
    return !peak_was_seen(warm_up) ||
           warm_up->max_rss > 2 * warm_up->peak.footprint.total + 16 * MIB;
}

double huge_share(const struct program_run *warm_up)
{
    const struct footprint *held = &warm_up->peak.footprint;
    enum backing_kind kind = warm_up->backing->kind;

    if (!peak_was_seen(warm_up))
        return NAN;
    if (kind == BACKING_MTHP)
        return isnan(warm_up->smaller)
                   ? NAN
                   : fmin(warm_up->smaller, held->total - held->thp - held->hugetlb) / held->total;
    return fmin(
        1, ((kind == BACKING_HUGETLB ? 0 : held->thp) + (kind == BACKING_THP ? 0 : held->hugetlb)) /
               held->total);
}

/* One that stands for how the program runs without a switch. */
static bool is_baseline(const struct backing *backing)
{
    return backing->kind == BACKING_BASE || backing->kind == BACKING_CURRENT;
}

bool missed_huge_pages(const struct program_run *timed, const struct program_run *warm_up,
                       const struct program_run *baseline_warm_up)
{
    double saved = baseline_warm_up->faults - warm_up->faults;

    return !is_baseline(timed->backing) && saved > fmax(warm_up->faults, 1000) &&
           timed->faults > warm_up->faults + saved / 2;
}

static void explain_glibc(const struct program_run *run, struct text *text)
{
    const enum runtime_id id = run->peak.runtime.id;
    const struct runtime *runtime = &runtime_table[id];
    const struct backing *backing = run->backing;
    const bool thp = backing->kind != BACKING_HUGETLB;

    if (id == RUNTIME_UNKNOWN)
        text_put(text, "it is a static binary or does not use glibc, so it ignores glibc's malloc "
                       "tunables");
    else if (id == RUNTIME_OLD_GLIBC)
        text_put(text, "its glibc cannot ask for huge pages (2.35 can)");
    else if (runtime->level == LEVEL_C_LIBRARY && id != RUNTIME_MUSL)
        text_put(text, "its memory does not come from glibc's malloc in large enough pieces");
    else
        text_printf(text, "%s has its own allocator, which ignores glibc's malloc tunables",
                    runtime->title);

    /* 2.36 reads the policy into a buffer that it does not terminate, so the stack decides. */
    if (id == RUNTIME_GLIBC && thp)
        text_put(text, ", or glibc ignored the tunable, as some releases can");
    text_printf(text,
                "; if it has a setting of its own, pass that with --env %s:NAME=VALUE or from a "
                "script that reads THPMON_BACKING%s",
                backing->name, thp ? ", or else compare where the THP policy is always" : "");
}

static void explain_runtime(struct root *root, const struct program_run *run, struct text *text)
{
    const struct backing *backing = run->backing;
    const struct runtime *runtime = &runtime_table[run->peak.runtime.id];
    const struct thp_policy policy = thp_policy_read(root);
    const bool thp = backing->kind != BACKING_HUGETLB;
    const bool gets_thps = thp && streq(thp_anon_mode(&policy, backing->page_size).mode, "always");
    const bool has_own_switch = (thp ? runtime->ask_thp : runtime->ask_hugetlb)->name &&
                                !runtime_uses_glibc_switch(run->peak.runtime.id) &&
                                !runtime->needs_hugetlbfs;

    if (gets_thps && runtime->allow_thp.line)
        text_printf(text, "%s disables THPs for itself: give it \"%s\"", runtime->title,
                    runtime->allow_thp.line);
    else if (!thp && runtime->use_pool.line)
        text_printf(text,
                    "%s takes hugetlb pages only with \"%s\", and if the pool holds all of "
                    "its buffers",
                    runtime->title, runtime->use_pool.line);
    else if (gets_thps || has_own_switch)
        text_put(text, "its mappings are too small or short-lived for huge pages, or it opts out");
    else
        explain_glibc(run, text);
}

static void find_cause(struct root *root, const struct program_run *run, double fallbacks,
                       struct text *text)
{
    const struct backing *backing = run->backing;
    const struct footprint *held = &run->peak.footprint;
    double page_size = (double)backing->page_size;
    bool thp = backing->kind != BACKING_HUGETLB;
    bool has_pool_setting = !thp && runtime_table[run->peak.runtime.id].use_pool.line;
    char reason[REASON_SIZE];

    if (backing_ruled_out(root, backing, (size_t)held->total, reason))
        text_printf(text, "%s; %s", reason,
                    thp ? "it takes the policy madvise or always"
                        : "an administrator can reserve pages, as with sysctl vm.nr_hugepages");
    else if (run->peak.denied)
        text_put(text, "some of its processes may not be read, so their memory is not counted");
    else if (held->total < 2 * page_size)
        text_printf(text, "that is too little memory for pages of %s; give it a larger input",
                    show_bytes(page_size).text);
    else if (thp && held->hugetlb > held->total / 2)
        text_put(text, "most of it is on hugetlb pages already");
    else if (backing->kind == BACKING_MTHP && held->thp > held->total / 2)
        text_put(text, "most of it got THPs of the largest size, which the host allows it too");
    else if (held->shared > held->total / 2 && !has_pool_setting)
        text_printf(text,
                    "most of it is shared memory, which %s; use the program's own setting, from a "
                    "script that reads THPMON_BACKING",
                    thp ? "gets THP only as the host's shmem_enabled allows"
                        : "malloc does not manage");
    else if (thp && fallbacks * page_size > held->total / 4)
        text_put(text, "the kernel had no huge pages to give (thp_fault_fallback rose): memory is "
                       "fragmented, or a cgroup is at its limit");
    else
        explain_runtime(root, run, text);
}

bool explain_backing(struct root *root, const struct program_run *warm_up, double fallbacks,
                     char reason[REASON_SIZE])
{
    CLEANUP(text_free) struct text text = { 0 };
    const struct backing *backing = warm_up->backing;
    const struct footprint *held = &warm_up->peak.footprint;
    double share = huge_share(warm_up);

    *reason = '\0';
    if (is_baseline(backing)) {
        if (backing->kind == BACKING_BASE && share >= MIN_HUGE_SHARE)
            text_put(&text, "the program takes huge pages by itself, even on this backing");
    } else if (isnan(share)) {
        if (backing_ruled_out(root, backing, 1, reason))
            return false;
        if (isnan(warm_up->smaller))
            text_put(&text, "its huge pages cannot be verified: Linux counts that size from 6.12");
        else if (warm_up->peak.denied)
            text_put(&text, "its huge pages cannot be verified: its smaps may not be read");
        else
            text_printf(&text,
                        "too short to sample: it ended after %s, before its huge pages could be "
                        "verified; give it a larger input",
                        show_seconds(warm_up->seconds).text);
    } else if (share < GOOD_HUGE_SHARE) {
        text_printf(&text, "%s%.0f%% of its %s was on huge pages: ", share > 0.005 ? "only " : "",
                    100 * share, show_bytes(held->total).text);
        find_cause(root, warm_up, fallbacks, &text);
    } else if (backing->kind == BACKING_HUGETLB && held->thp >= MIN_HUGE_SHARE * held->total) {
        text_printf(&text, "another %.0f%% of its memory was on THP",
                    100 * held->thp / held->total);
    }
    snprintf(reason, REASON_SIZE, "%s", text_string(&text));
    return is_baseline(backing) || share >= MIN_HUGE_SHARE;
}
