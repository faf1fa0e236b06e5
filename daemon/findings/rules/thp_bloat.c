/* THPs may hold memory that was never used. Counters cannot tell a sparse heap from a dense one, so
 * this needs memory to be short, or growth that faults cannot explain, and says "likely". */
#include "daemon/findings/remedy.h"

#define LEAST_OF_LIMIT 0.1 /* fewer THPs than this cannot be why memory is short */
#define LEAST_GROWTH 0.05

struct holder {
    const char *cgroup;
    double anon, huge, limit, left;
};

static bool is_mostly_huge(const struct view *view, const struct holder *holder)
{
    return reaches(view, holder->huge / holder->anon, view->settings->bloat_share) &&
           reaches(view, holder->huge / holder->limit, LEAST_OF_LIMIT);
}

/* Of the cgroups near their limits, the one with most THPs. Its file cache can make way. */
static struct holder tightest_cgroup(const struct view *view)
{
    const struct snapshot *now = view->now;
    struct holder worst = { 0 };

    FOR_SAMPLES (sample, now, M_CGROUP_LIMIT) {
        const char *cgroup = sample_label(now, sample, 0);
        struct holder holder = { cgroup, gauge_of(now, M_CGROUP_ANON, cgroup),
                                 gauge_of(now, M_CGROUP_THP_ANON, cgroup), sample_value(sample) };

        holder.left = holder.limit - gauge_of(now, M_CGROUP_USAGE, cgroup) +
                      gauge_of(now, M_CGROUP_ACTIVE_FILE, cgroup) +
                      gauge_of(now, M_CGROUP_INACTIVE_FILE, cgroup) +
                      or_zero(gauge_of(now, M_CGROUP_RECLAIMABLE, cgroup));
        if (is_mostly_huge(view, &holder) && holder.huge >= worst.huge &&
            is_below(view, holder.left / holder.limit, view->settings->memory_short))
            worst = holder;
    }
    return worst;
}

static void describe(const struct view *view, struct finding *finding, const struct holder *holder,
                     bool by_collapses)
{
    double ptes_none = gauge(view->now, M_KHUGEPAGED_PTES_NONE);

    evidence(finding, "thp_anon_bytes", holder->huge);
    evidence(finding, "anon_bytes", holder->anon);
    evidence(finding, "limit_bytes", holder->limit);
    evidence(finding, "left_bytes", fmax(0, holder->left));
    advise(finding, "A dense heap looks the same, so first compare its memory use without THPs:",
           "thpmon compare -- COMMAND", NULL);
    if (streq(read_policy(view->now).effective, "never"))
        advise(finding, "THP is off already. Restart the service, so that it gives up its THPs.",
               NULL, NULL);
    advise_opt_out(view, finding);
    if (by_collapses) {
        evidence(finding, "max_ptes_none", ptes_none);
        advise_khugepaged(view, finding, "Stop khugepaged from filling holes:", "max_ptes_none", 0,
                          ptes_none);
    }
    advise_less_thp(view, finding);
}

static double growth_time(const struct view *view)
{
    return 2 * view->settings->sustained;
}

static void judge_growth(const struct view *view, struct finding *finding,
                         const struct holder *host)
{
    CLEANUP(span_free) struct span span = history_totals(view->history, growth_time(view));
    const struct tally *target;
    double thp_size = gauge(view->now, M_THP_PAGE_SIZE), growth = span.increase[ANON_GROWTH];
    double collapsed = span.increase[COLLAPSES] * thp_size;
    double faulted = span.increase[PAGE_FAULTS] * base_page_size(view->now) +
                     span.increase[THP_FAULTS] * thp_size;

    if (!(reaches_size(view, growth, view->settings->bloat_growth) &&
          reaches(view, growth / host->anon, LEAST_GROWTH) &&
          reaches(view, host->huge / host->anon, view->settings->bloat_share) &&
          collapsed >= growth / 2 && faulted < growth / 2))
        return;
    finding_set(finding, SEVERITY_INFO,
                "Likely bloat: collapses into THPs grew anonymous memory by %s %s, with few faults",
                show_bytes(growth).text, during(view, &span).text);
    evidence(finding, "growth_bytes", growth);
    evidence(finding, "collapsed_bytes", collapsed);
    span = history_span(view->history, growth_time(view));
    target = top_task(&span, TASK_COLLAPSES);
    if (target)
        name_victim(finding, target->name, target->cgroup);
    describe(view, finding, host, true);
}

void judge_thp_bloat(const struct view *view, struct finding *finding)
{
    const struct snapshot *now = view->now;
    struct holder host = { NULL, gauge(now, M_MEMORY_ANON), gauge(now, M_THP_ANON),
                           gauge(now, M_MEMORY_TOTAL), memory_available(now) };
    struct holder cgroup = tightest_cgroup(view);
    bool collapsing = view->history && view->recent.increase[BACKGROUND_COLLAPSES] > 0;

    if (cgroup.cgroup) {
        finding_set(finding, SEVERITY_WARNING,
                    "Likely bloat: %s holds %s in THPs and has %s of its %s limit left",
                    cgroup.cgroup, show_bytes(cgroup.huge).text,
                    show_percent(fmax(0, cgroup.left / cgroup.limit)).text,
                    show_bytes(cgroup.limit).text);
        name_victim(finding, NULL, cgroup.cgroup);
        describe(view, finding, &cgroup, collapsing);
    } else if (isnan(host.anon + host.huge + host.limit + host.left)) {
        cannot_judge(finding, "no THP figures in /proc/meminfo");
    } else if (is_mostly_huge(view, &host) && memory_is_short(view)) {
        finding_set(finding, SEVERITY_WARNING,
                    "Likely bloat: THPs hold %s and only %s of RAM is available",
                    show_bytes(host.huge).text, show_percent(host.left / host.limit).text);
        name_victim(finding, NULL, main_holder(now, M_CGROUP_THP_ANON, host.huge));
        describe(view, finding, &host, collapsing);
    } else if (view->history) {
        judge_growth(view, finding, &host);
    }
}
