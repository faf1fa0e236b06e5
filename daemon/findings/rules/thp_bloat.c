/* THPs may hold memory that was never used. Counters cannot tell a sparse heap from a dense one, so
 * this needs memory to be short, or growth that faults cannot explain, and says "likely". */
#include "daemon/findings/remedy.h"

#define LEAST_OF_LIMIT 0.1 /* fewer THPs than this cannot be why memory is short */
#define LEAST_GROWTH 0.05

/* The host's or a cgroup's. */
struct bloat_figures {
    double anon, huge, limit, left;
};

static bool is_mostly_huge(const struct rule_input *input, const struct finding *finding,
                           const struct bloat_figures *use)
{
    return reaches(finding, "THPs' share of anonymous memory", use->huge / use->anon,
                   input->settings->bloat_share) &&
           reaches(finding, "THPs' share of the limit", use->huge / use->limit, LEAST_OF_LIMIT);
}

static void describe(const struct rule_input *input, struct finding *finding,
                     const struct bloat_figures *use, bool by_collapses)
{
    double ptes_none = input->facts->khugepaged.max_ptes_none;

    evidence(finding, "thp_anon_bytes", use->huge);
    evidence(finding, "anon_bytes", use->anon);
    evidence(finding, "limit_bytes", use->limit);
    evidence(finding, "left_bytes", fmax(0, use->left));
    advise(finding, "A dense heap looks the same, so first compare its memory use without THPs:",
           "thpmon compare -- COMMAND", NULL);
    if (streq(facts_effective_mode(input->facts).mode, "never"))
        advise(finding, "THP is off already. Restart the service, so that it gives up its THPs.",
               NULL, NULL);
    advise_opt_out(input, finding);
    if (by_collapses) {
        evidence(finding, "max_ptes_none", ptes_none);
        advise_khugepaged(input, finding, "Stop khugepaged from filling holes:", "max_ptes_none", 0,
                          ptes_none);
    }
    advise_less_thp(input, finding);
}

static void judge_growth(const struct rule_input *input, struct finding *finding,
                         const struct bloat_figures *host)
{
    double seconds = 2 * input->settings->sustained;
    CLEANUP(delta_free) struct delta sum = window_sum_host(input->window, seconds);
    const struct task_delta *target;
    double thp_size = facts_thp_size(input->facts), growth = sum.increase[ANON_GROWTH];
    double collapsed = sum.increase[COLLAPSES] * thp_size;
    double faulted = sum.increase[PAGE_FAULTS] * facts_page_size(input->facts) +
                     sum.increase[THP_FAULTS] * thp_size;

    if (!(reaches(finding, "growth in bytes", growth,
                  scaled_size(input, input->settings->bloat_growth)) &&
          reaches(finding, "growth's share of anonymous memory", growth / host->anon,
                  LEAST_GROWTH) &&
          reaches(finding, "THPs' share of anonymous memory", host->huge / host->anon,
                  input->settings->bloat_share) &&
          collapsed >= growth / 2 && faulted < growth / 2))
        return;
    finding_set(finding, SEVERITY_INFO,
                "Likely bloat: collapses into THPs grew anonymous memory by %s %s, with few faults",
                show_bytes(growth).text, during(input, &sum).text);
    evidence(finding, "growth_bytes", growth);
    evidence(finding, "collapsed_bytes", collapsed);
    sum = window_sum(input->window, seconds);
    target = top_task(sum.task, sum.task_count, TASK_COLLAPSES);
    if (target)
        name_victim(finding, target->comm, target->cgroup);
    describe(input, finding, host, true);
}

static void judge_cgroup(const struct rule_input *input, const struct cgroup *cgroup,
                         bool collapsing)
{
    struct finding *finding = finding_about(input, SUBJECT_CGROUP, cgroup->path);
    double cache = cgroup->active_file + cgroup->inactive_file + or_zero(cgroup->reclaimable_slab);
    struct bloat_figures use = { cgroup->anon, cgroup->thp_anon, cgroup->limit,
                                 cgroup->limit - cgroup->usage + cache };

    if (!is_mostly_huge(input, finding, &use) ||
        !is_below(finding, "share of the limit left", use.left / use.limit,
                  input->settings->memory_short))
        return;
    finding_set(finding, SEVERITY_WARNING,
                "Likely bloat: %s holds %s in THPs and has %s of its %s limit left", cgroup->path,
                show_bytes(use.huge).text, show_percent(fmax(0, use.left / use.limit)).text,
                show_bytes(use.limit).text);
    finding->extent = use.huge;
    name_victim(finding, NULL, cgroup->path);
    describe(input, finding, &use, collapsing);
}

void judge_thp_bloat(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;
    struct bloat_figures use = { facts->memory.anon, facts->memory.thp_anon, facts->memory.total,
                                 facts_available_memory(facts) };
    bool collapsing = input->window && input->recent.increase[BACKGROUND_COLLAPSES] > 0;

    for (size_t i = 0; i < facts->cgroups.count; i++)
        if (!isnan(facts->cgroups.cgroup[i].limit))
            judge_cgroup(input, &facts->cgroups.cgroup[i], collapsing);
    drop_enclosing_findings(input);
    if (isnan(use.anon + use.huge + use.limit + use.left)) {
        cannot_judge(input, "no THP figures in /proc/meminfo");
    } else if (is_mostly_huge(input, host, &use) && memory_is_short(input, host)) {
        finding_set(host, SEVERITY_WARNING,
                    "Likely bloat: THPs hold %s and only %s of RAM is available",
                    show_bytes(use.huge).text, show_percent(use.left / use.limit).text);
        name_victim(host, NULL, MAIN_HOLDER(facts, thp_anon, use.huge));
        describe(input, host, &use, collapsing);
    } else if (input->window) {
        judge_growth(input, host, &use);
    }
}
