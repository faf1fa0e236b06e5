/* THPs of which a program has freed a part. They stay whole, and charged, until memory is short. */
#include "daemon/findings/remedy.h"

#define HURTING_SHARE 0.25

/* Anonymous memory that is on the kernel's lists and that nothing maps. Often a little below 0. */
static double unmapped_on_host(const struct snapshot *now)
{
    return gauge(now, M_MEMORY_ACTIVE_ANON) + gauge(now, M_MEMORY_INACTIVE_ANON) -
           gauge(now, M_MEMORY_ANON) - gauge(now, M_MEMORY_SHMEM) - gauge(now, M_SWAP_CACHED);
}

static double unmapped_in_cgroup(const struct snapshot *now, const char *cgroup)
{
    double swap_cached = gauge_of(now, M_CGROUP_SWAP_CACHED, cgroup);

    return gauge_of(now, M_CGROUP_ACTIVE_ANON, cgroup) +
           gauge_of(now, M_CGROUP_INACTIVE_ANON, cgroup) - gauge_of(now, M_CGROUP_ANON, cgroup) -
           gauge_of(now, M_CGROUP_SHMEM, cgroup) -
           (isnan(swap_cached) ? gauge(now, M_SWAP_CACHED) : swap_cached);
}

/* The whole size of all such THPs, which newer kernels count. */
static double counted_bytes(const struct snapshot *now)
{
    double bytes = NAN;

    FOR_SAMPLES (sample, now, M_MTHP_PARTIAL)
        bytes = or_zero(bytes) + sample_value(sample);
    return bytes;
}

/* The most that THPs can explain. Without their count: all that were ever queued for a split. */
static double explained_bytes(const struct snapshot *now)
{
    double counted = counted_bytes(now), size = gauge(now, M_THP_PAGE_SIZE);

    if (!isnan(counted))
        return counted;
    return gauge_of(now, M_VMSTAT, "thp_deferred_split_page") *
           (isnan(size) ? gauge(now, M_HUGETLB_DEFAULT_SIZE) : size);
}

static bool is_large(const struct view *view, double bytes, double whole)
{
    return reaches_size(view, bytes, view->settings->partial_size) &&
           reaches(view, bytes / whole, view->settings->partial_share);
}

static bool fills_limit(const struct view *view, const char *cgroup, double unmapped)
{
    double limit = gauge_of(view->now, M_CGROUP_LIMIT, cgroup);
    double left = 1 - gauge_of(view->now, M_CGROUP_USAGE, cgroup) / limit;

    return reaches(view, unmapped / limit, HURTING_SHARE) &&
           is_below(view, left, view->settings->memory_short);
}

void judge_partially_mapped_thp(const struct view *view, struct finding *finding)
{
    const struct snapshot *now = view->now;
    double counted = counted_bytes(now), explained = explained_bytes(now);
    double unmapped = unmapped_on_host(now), whole = gauge(now, M_MEMORY_TOTAL);
    double bytes = isnan(counted) ? unmapped : counted, most = 0;
    bool on_host = is_large(view, bytes, whole) && explained >= bytes / 2;
    const char *holder = NULL;

    FOR_SAMPLES (sample, now, M_CGROUP_USAGE) {
        const char *cgroup = sample_label(now, sample, 0);
        double own = unmapped_in_cgroup(now, cgroup);
        double limit = gauge_of(now, M_CGROUP_LIMIT, cgroup);

        if (!streq(cgroup, "/") && own >= most && explained >= own / 2 &&
            (is_large(view, own, limit) || (on_host && own > unmapped / 2))) {
            holder = cgroup;
            most = own;
        }
    }
    if (holder && is_large(view, most, gauge_of(now, M_CGROUP_LIMIT, holder))) {
        unmapped = most;
        whole = gauge_of(now, M_CGROUP_LIMIT, holder);
        finding_set(finding, fills_limit(view, holder, most) ? SEVERITY_WARNING : SEVERITY_INFO,
                    "%s is charged %s, %s of its limit, for freed parts of THPs", holder,
                    show_bytes(most).text, show_percent(most / whole).text);
    } else if (on_host) {
        finding_set(finding, SEVERITY_INFO, "Up to %s, %s of RAM, is held by freed parts of THPs",
                    show_bytes(bytes).text, show_percent(bytes / whole).text);
    } else {
        if (isnan(bytes + whole))
            cannot_judge(finding, "no THP figures in /proc/meminfo");
        else if (is_large(view, bytes, whole) && isnan(explained))
            cannot_judge(finding, "no THP counters in /proc/vmstat");
        return;
    }
    evidence(finding, "partially_mapped_bytes", counted);
    evidence(finding, "unmapped_anon_bytes", unmapped > 0 ? unmapped : NAN);
    evidence(finding, "limit_bytes", whole);
    name_victim(finding, NULL, holder);
    advise(finding,
           "The kernel frees this when memory runs short. It matters where usage is billed, or "
           "decides an eviction.",
           NULL, NULL);
    advise_opt_out(view, finding);
    advise_less_thp(view, finding);
}
