/* A service is meant to have THPs, and has lost them or did not get them. That costs it speed,
 * which nothing here measures, so it is a note. */
#include "daemon/findings/remedy.h"

#define LEAST_LOST (32.0 * MIB)
#define LEAST_LOST_SHARE 0.25
#define LEAST_NOT_GIVEN_SHARE 0.5

enum loss_cause {
    LOSS_UNKNOWN,
    LOSS_BY_KSM,
    LOSS_BY_KERNEL_SPLITS,
    LOSS_BY_SPLIT_MAPPINGS,
    LOSS_AT_LIMIT,
    LOSS_NONE_FREE
};

static const char *const loss_sentences[] = {
    [LOSS_UNKNOWN] =
        "Nothing that thpmon has watched explains that, so the cause is not known: "
        "no huge page was free, the memory grew in small steps, or its THPs were split",
    [LOSS_BY_KSM] = "KSM (same-page merging) splits each THP in which it finds a page to merge, "
                    "and splits again what khugepaged mends",
    [LOSS_BY_KERNEL_SPLITS] = "The kernel split its THPs, as reclaim, swap and migration do",
    [LOSS_BY_SPLIT_MAPPINGS] =
        "The mappings of its THPs were split. A write after a fork does that "
        "(copy-on-write), and so does mprotect or freeing a part",
    [LOSS_AT_LIMIT] = "Faults have fallen back at a cgroup's limit",
    [LOSS_NONE_FREE] = "Faults have fallen back, because no huge page was free",
};

/* Where the mappings are not known, it is enough that KSM has merged something. */
static bool is_merged(const struct facts *facts, const struct service *service, double lost)
{
    return facts->ksm.pages_saved > 0 &&
           (!service || !service->has_mappings || service_use(service).mergeable >= lost / 2);
}

/* The host's events in that time must be enough to explain the loss. `service` may be NULL. */
static enum loss_cause cause_of(const struct rule_input *input, const struct delta *sum,
                                const struct service *service, double lost)
{
    const double *increase = sum->increase, enough = lost / facts_thp_size(input->facts) / 2;
    /* A trial splits as often as it collapses, and khugepaged does not count those collapses. */
    const double by_trials = fmax(0, increase[COLLAPSES] - increase[BACKGROUND_COLLAPSES]);
    const double pages = increase[SPLIT_PAGES] - by_trials;
    const double mappings = increase[SPLIT_MAPPINGS] - by_trials;
    const bool by_mappings = mappings >= enough && !(pages >= mappings / 2);

    if (!by_mappings && is_merged(input->facts, service, lost) &&
        (pages >= enough || (service && service->has_mappings)))
        return LOSS_BY_KSM;
    if (increase[THP_FALLBACKS] >= fmax(enough, fmax(pages, mappings)))
        return increase[THP_LIMIT_FALLBACKS] > increase[THP_FALLBACKS] / 2 ? LOSS_AT_LIMIT
                                                                           : LOSS_NONE_FREE;
    if (by_mappings)
        return LOSS_BY_SPLIT_MAPPINGS;
    return pages >= enough ? LOSS_BY_KERNEL_SPLITS : LOSS_UNKNOWN;
}

/* Unmerging takes back all that KSM saves, at once. */
static void advise_on_ksm(const struct facts *facts, struct finding *finding)
{
    const double saved = facts->ksm.pages_saved * facts_page_size(facts);
    char sentence[REASON_SIZE];

    FORMAT(sentence, "On the whole host, KSM saves %s", show_bytes(saved).text);
    finding_append(finding, sentence);
    evidence(finding, "ksm_saved_bytes", saved);
    advise_in_words(&finding->steps,
                    "If that saving is not worth the THPs, stop marking this memory as mergeable, "
                    "and restart the service: mem-merge=off for QEMU, <nosharepages/> in libvirt, "
                    "MemoryKSM=no in a unit.");
    if (saved < facts_available_memory(facts) / 4)
        advise_number(&finding->steps,
                      "Or stop KSM and unmerge all pages of the host, which takes the saved memory "
                      "back. If ksmtuned runs, stop that first:",
                      "/" KSM_DIRECTORY "/run", 2, facts->ksm.run);
}

static void explain(const struct rule_input *input, struct finding *finding, enum loss_cause cause,
                    const struct service *service)
{
    const struct khugepaged *khugepaged = &input->facts->khugepaged;
    const double pace = 64 * facts_thp_size(input->facts) / facts_page_size(input->facts);
    const char *measure = "Whether that is worth it shows in what THPs gain it:";

    finding_append(finding, loss_sentences[cause]);
    if (cause == LOSS_BY_KSM)
        return advise_on_ksm(input->facts, finding);
    if (cause != LOSS_BY_KERNEL_SPLITS && cause != LOSS_BY_SPLIT_MAPPINGS)
        return advise_in_words(&finding->steps,
                               "khugepaged mends that slowly once large blocks are free and its "
                               "limit has room. A restart then does it at once.");
    advise(&finding->steps,
           cause == LOSS_BY_KERNEL_SPLITS
               ? "Look for what splits them: reclaim at its limit, swapping, or NUMA balancing."
               : "If it forks to take snapshots, take them less often, or on a replica.",
           NULL, NULL);
    if (khugepaged->pages_to_scan < pace)
        advise_khugepaged(input->facts, &finding->steps,
                          "Have khugepaged put them together sooner, at some cost in CPU:",
                          "pages_to_scan", pace, khugepaged->pages_to_scan);
    if (service)
        advise_measuring(&finding->steps, service, measure, NULL);
    else
        advise(&finding->steps, measure, "thpmon trial TARGET", NULL);
}

static struct delta judged_sum(const struct rule_input *input)
{
    return input->window ? window_sum_host(input->window, 2 * input->settings->sustained)
                         : (struct delta){ 0 };
}

/* Memory that was freed is not lost. */
static void judge_cgroup(const struct rule_input *input, const struct cgroup *cgroup)
{
    const struct cgroup_change change =
        recent_change(input, cgroup, 2 * input->settings->sustained);
    const double *before = change.most_huge.figure;
    const double lost =
        before[CGROUP_THP_ANON] - cgroup->thp_anon - fmax(0, before[CGROUP_ANON] - cgroup->anon);
    struct finding *finding = finding_about(input, SUBJECT_CGROUP, cgroup->path);
    const struct service *service;
    enum loss_cause cause;
    struct delta sum;

    if (change.had_trial ||
        !reaches(finding, "bytes no longer huge", lost, noticed_size(input, LEAST_LOST)) ||
        !reaches(finding, "their share of its memory", lost / cgroup->anon, LEAST_LOST_SHARE))
        return;
    sum = judged_sum(input);
    service = finding_service(input->facts, &(struct finding){ .cgroup = (char *)cgroup->path });
    if ((cause = cause_of(input, &sum, service, lost)) == LOSS_UNKNOWN)
        return;
    finding_set(finding, SEVERITY_INFO, "%s went from %s in THPs to %s %s",
                cgroup_title(cgroup->path).text, show_bytes(before[CGROUP_THP_ANON]).text,
                show_bytes(cgroup->thp_anon).text,
                during(input, &(struct delta){ change.seconds }).text);
    finding->extent = lost;
    name_victim(finding, NULL, cgroup->path);
    evidence(finding, "lost_bytes", lost);
    evidence(finding, "split_mappings", sum.increase[SPLIT_MAPPINGS]);
    evidence(finding, "split_pages", sum.increase[SPLIT_PAGES]);
    explain(input, finding, cause, service);
}

static void judge_service(const struct rule_input *input, const struct service *service)
{
    const double lacking = service_use(service).base[BASE_NOT_GIVEN];
    struct finding *finding = finding_about_service(input, service);
    struct delta sum;

    if (!finding ||
        !reaches(finding, "bytes not given THPs", lacking, noticed_size(input, 2 * LEAST_LOST)) ||
        !reaches(finding, "their share", lacking / service_bytes(service), LEAST_NOT_GIVEN_SHARE))
        return;
    sum = judged_sum(input);
    finding_set(finding, SEVERITY_INFO, "%s of the %s of %s may have THPs, and is on base pages",
                show_bytes(lacking).text, show_bytes(service_bytes(service)).text, service->name);
    finding->extent = lacking;
    name_victim(finding, service->comm, service->cgroup);
    evidence(finding, "not_given_bytes", lacking);
    explain(input, finding, cause_of(input, &sum, service, lacking), service);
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
