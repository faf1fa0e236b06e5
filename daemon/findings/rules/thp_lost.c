/* A service is meant to have THPs, and has lost them or did not get them. That costs it speed,
 * which nothing here measures, so it is a note. */
#include "daemon/findings/remedy.h"

#define LEAST_LOST (32.0 * MIB)
#define LEAST_LOST_SHARE 0.25
#define LEAST_NOT_GIVEN_SHARE 0.5

#define BY_FORK                                                                                    \
    "A write after a fork does that (copy-on-write), and so does mprotect or freeing a part"

static void advise_on_splits(const struct rule_input *input, struct finding *finding, bool pages)
{
    const struct khugepaged *khugepaged = &input->facts->khugepaged;
    double pace = 64 * facts_thp_size(input->facts) / facts_page_size(input->facts);

    advise(&finding->steps,
           pages ? "Look for what splits them: reclaim at its limit, swapping, or NUMA balancing."
                 : "If it forks to take snapshots, take them less often, or on a replica.",
           NULL, NULL);
    if (khugepaged->pages_to_scan < pace)
        advise_khugepaged(input->facts, &finding->steps,
                          "Have khugepaged put them together sooner, at some cost in CPU:",
                          "pages_to_scan", pace, khugepaged->pages_to_scan);
    advise(&finding->steps,
           "Whether that is worth it shows in what they gain:", "thpmon trial TARGET", NULL);
}

/* Memory that was freed is not lost. The host's splits must be enough to explain the rest. */
static void judge_cgroup(const struct rule_input *input, const struct cgroup *cgroup)
{
    double seconds = 2 * input->settings->sustained, size = facts_thp_size(input->facts);
    struct cgroup_change change = recent_change(input, cgroup, seconds);
    const double *before = change.most_huge.figure;
    double lost =
        before[CGROUP_THP_ANON] - cgroup->thp_anon - fmax(0, before[CGROUP_ANON] - cgroup->anon);
    struct finding *finding = finding_about(input, SUBJECT_CGROUP, cgroup->path);
    struct delta sum = window_sum_host(input->window, seconds);
    bool pages = sum.increase[SPLIT_PAGES] >= sum.increase[SPLIT_MAPPINGS] / 2;

    if (change.had_trial || !reaches(finding, "bytes no longer huge", lost, LEAST_LOST) ||
        !reaches(finding, "their share of its memory", lost / cgroup->anon, LEAST_LOST_SHARE) ||
        !(fmax(sum.increase[SPLIT_MAPPINGS], sum.increase[SPLIT_PAGES]) >= lost / size / 2))
        return;
    finding_set(finding, SEVERITY_INFO, "%s went from %s in THPs to %s %s, because %s",
                cgroup->path, show_bytes(before[CGROUP_THP_ANON]).text,
                show_bytes(cgroup->thp_anon).text,
                during(input, &(struct delta){ change.seconds }).text,
                pages ? "the kernel split them, as reclaim, swap and migration do"
                      : "their mappings were split. " BY_FORK);
    finding->extent = lost;
    name_victim(finding, NULL, cgroup->path);
    evidence(finding, "lost_bytes", lost);
    evidence(finding, "split_mappings", sum.increase[SPLIT_MAPPINGS]);
    evidence(finding, "split_pages", sum.increase[SPLIT_PAGES]);
    advise_on_splits(input, finding, pages);
}

/* When that happened is not known, so the counts since boot must explain it. */
static void judge_service(const struct rule_input *input, const struct service *service)
{
    const struct vmstat *vmstat = &input->facts->vmstat;
    double lacking = service_use(service).base[BASE_NOT_GIVEN];
    double enough = lacking / facts_thp_size(input->facts) / 2;
    double refused = vmstat->thp_fault_fallback + or_zero(vmstat->thp_file_fallback);
    /* A trial splits as often as it collapses, and khugepaged does not count those collapses. */
    double by_trials =
        fmax(0, vmstat->thp_collapse_alloc - input->facts->khugepaged.pages_collapsed);
    double splits = vmstat->thp_split_pmd - by_trials;
    bool split = splits > refused, pages = vmstat->thp_split_page - by_trials >= splits / 2;
    struct finding *finding = finding_about_service(input, service);

    if (!finding || !reaches(finding, "bytes not given THPs", lacking, 2 * LEAST_LOST) ||
        !reaches(finding, "their share", lacking / service_bytes(service), LEAST_NOT_GIVEN_SHARE) ||
        !(fmax(splits, refused) >= enough))
        return;
    finding_set(finding, SEVERITY_INFO,
                "%s of the %s of %s may have THPs, and is on base pages. %s",
                show_bytes(lacking).text, show_bytes(service_bytes(service)).text, service->name,
                !split  ? vmstat->thp_fault_fallback_charge > refused / 2
                              ? "Faults have fallen back at a cgroup's limit"
                              : "Faults have fallen back, because no huge page was free"
                : pages ? "The kernel has split THPs, as reclaim, swap and migration do"
                        : "Mappings of THPs have been split. " BY_FORK);
    finding->extent = lacking;
    name_victim(finding, service->comm, service->cgroup);
    evidence(finding, "not_given_bytes", lacking);
    if (split)
        advise_on_splits(input, finding, pages);
    else
        advise(&finding->steps,
               "khugepaged mends that slowly once large blocks are free and its limit has room. A "
               "restart then does it at once.",
               NULL, NULL);
}

void judge_thp_lost(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;

    (void)host;
    if (isnan(facts->vmstat.thp_split_pmd))
        return cannot_judge(input, "no THP counters in /proc/vmstat");
    FOR_EACH_CGROUP (cgroup, &facts->cgroups)
        if (input->window && cgroup->is_service)
            judge_cgroup(input, cgroup);
    for (size_t i = 0; i < facts->services.count; i++)
        if (!facts->services.service[i].is_under_trial)
            judge_service(input, &facts->services.service[i]);
}
