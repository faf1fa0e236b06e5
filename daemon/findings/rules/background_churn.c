/* kcompactd or khugepaged work hard for a long time, or khugepaged works in vain. */
#include "daemon/findings/remedy.h"
#include "daemon/findings/stall_cause.h"

#define FEWEST_COLLAPSES 1000

/* khugepaged rests for a minute after a failure, so a host that is full of cache fails a thousand
 * times a day at no cost. Without an uptime, only months' worth of that is a warning. */
#define HARMLESS_FAILURE_RATE (2.0 / 60)
#define MANY_FAILURES 100000

static void advise_on_khugepaged(const struct rule_input *input, struct finding *finding,
                                 bool failing)
{
    const struct facts *facts = input->facts;
    double scan_sleep = 1000 * facts->khugepaged.scan_sleep;
    double alloc_sleep = 1000 * facts->khugepaged.alloc_sleep;
    double pages = facts->khugepaged.pages_to_scan;
    double usual_pages = 8 * facts_thp_size(facts) / facts_page_size(facts);

    if (scan_sleep < 10000)
        advise_khugepaged(input->facts, &finding->steps,
                          "Give khugepaged its default pause between scans:",
                          "scan_sleep_millisecs", 10000, round(scan_sleep));
    if (pages > usual_pages)
        advise_khugepaged(input->facts, &finding->steps,
                          "Give it its default share of work:", "pages_to_scan", usual_pages,
                          pages);
    if (failing && alloc_sleep < 60000)
        advise_khugepaged(input->facts, &finding->steps,
                          "Give it its default pause after a failure:", "alloc_sleep_millisecs",
                          60000, round(alloc_sleep));
    advise_khugepaged(input->facts, &finding->steps, "Stop khugepaged from compacting:", "defrag",
                      0, facts->khugepaged.defrag);
    if (!finding->steps.count)
        advise_less_thp(input->facts, &finding->steps);
    if (!finding->steps.count)
        advise(&finding->steps,
               "Set khugepaged/defrag to 0, or lengthen scan_sleep_millisecs. Their present "
               "values were not observed, so note them first:",
               "grep -r . /sys/kernel/mm/transparent_hugepage/khugepaged", NULL);
}

static void advise_on_kcompactd(const struct rule_input *input, struct finding *finding)
{
    const struct thp_policy *thp = &input->facts->thp;

    advise_number(&finding->steps,
                  "Stop compacting ahead of demand:", "/proc/sys/vm/compaction_proactiveness", 0,
                  input->facts->sysctl.compaction_proactiveness);
    if (skip_prefix(thp->defrag, "defer"))
        advise_defrag(input->facts, &finding->steps, "Stop THP faults from waking kcompactd:",
                      streq(thp->defrag, "defer") ? "never" : "madvise");
    advise_number(&finding->steps, "Stop fragmenting allocations from waking it:",
                  "/proc/sys/vm/watermark_boost_factor", 0,
                  input->facts->sysctl.watermark_boost_factor);
    advise(&finding->steps,
           "Have the VM or service that keeps allocating take its memory once, at start.", NULL,
           NULL);
}

void judge_background_churn(const struct rule_input *input, struct finding *finding)
{
    const struct delta sum = sustained_sum(input);
    const double *increase = sum.increase, threshold = input->settings->churn_share;
    double kcompactd = increase[KCOMPACTD_SECONDS] / sum.seconds;
    double khugepaged = increase[KHUGEPAGED_SECONDS] / sum.seconds;
    double tried = increase[COLLAPSES] + increase[COLLAPSE_FAILURES];
    double failed = increase[COLLAPSE_FAILURES] / tried;
    bool mostly_fails = reaches(finding, "tries to collapse", tried, FEWEST_COLLAPSES) &&
                        reaches(finding, "share that failed", failed, 0.5) &&
                        !(increase[COLLAPSE_FAILURES] / sum.seconds < HARMLESS_FAILURE_RATE) &&
                        background_failures(input, &sum) >= increase[COLLAPSE_FAILURES] / 4 &&
                        (input->window || !(khugepaged < threshold / 10));

    if (isnan(tried) && isnan(increase[KCOMPACTD_SECONDS]))
        return cannot_judge(input, "no THP counters in /proc/vmstat");
    if (too_short(input, &sum, input->settings->sustained))
        return;
    if (reaches(finding, "kcompactd's share of a core", sustained_rate(input, KCOMPACTD_SECONDS),
                threshold)) {
        finding_set(finding, SEVERITY_WARNING, "kcompactd used %s of a core %s",
                    show_percent(kcompactd).text, during(input, &sum).text);
        advise_on_kcompactd(input, finding);
    } else if (reaches(finding, "khugepaged's share of a core",
                       sustained_rate(input, KHUGEPAGED_SECONDS), threshold)) {
        finding_set(finding, SEVERITY_WARNING, "khugepaged used %s of a core %s",
                    show_percent(khugepaged).text, during(input, &sum).text);
        advise_on_khugepaged(input, finding, mostly_fails);
    } else if (mostly_fails) {
        bool rate_unknown = isnan(sum.seconds) && increase[COLLAPSE_FAILURES] < MANY_FAILURES;

        finding_set(finding, rate_unknown ? SEVERITY_INFO : SEVERITY_WARNING,
                    "%s of %s tries to collapse a THP found no huge page %s",
                    show_percent(failed).text, show_number(tried).text, during(input, &sum).text);
        advise_on_khugepaged(input, finding, true);
    } else if (input->window && isnan(fmax(kcompactd, khugepaged))) {
        cannot_judge(input, "cannot see the CPU time of kcompactd and khugepaged");
    }
    evidence(finding, "kcompactd_cpu_ratio", kcompactd);
    evidence(finding, "khugepaged_cpu_ratio", khugepaged);
    evidence(finding, "collapses", increase[COLLAPSES]);
    evidence(finding, "collapse_failures", increase[COLLAPSE_FAILURES]);
}
