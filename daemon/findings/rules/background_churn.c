/* kcompactd or khugepaged work hard for a long time, or khugepaged works in vain. */
#include "daemon/findings/remedy.h"

#define FEWEST_COLLAPSES 1000

/* khugepaged rests for a minute after a failure, so a host that is full of cache fails a thousand
 * times a day at no cost. Without an uptime, only months' worth of that is a warning. */
#define HARMLESS_FAILURE_RATE (2.0 / 60)
#define MANY_FAILURES 100000

static void calm_khugepaged(const struct view *view, struct finding *finding, bool failing)
{
    const struct snapshot *now = view->now;
    double scan_sleep = 1000 * gauge(now, M_KHUGEPAGED_SCAN_SLEEP);
    double alloc_sleep = 1000 * gauge(now, M_KHUGEPAGED_ALLOC_SLEEP);
    double pages = gauge(now, M_KHUGEPAGED_PAGES_TO_SCAN);
    double usual_pages = 8 * gauge(now, M_THP_PAGE_SIZE) / base_page_size(now);

    if (scan_sleep < 10000)
        advise_khugepaged(view, finding, "Give khugepaged its default pause between scans:",
                          "scan_sleep_millisecs", 10000, round(scan_sleep));
    if (pages > usual_pages)
        advise_khugepaged(view, finding, "Give it its default share of work:", "pages_to_scan",
                          usual_pages, pages);
    if (failing && alloc_sleep < 60000)
        advise_khugepaged(view, finding,
                          "Give it its default pause after a failure:", "alloc_sleep_millisecs",
                          60000, round(alloc_sleep));
    advise_khugepaged(view, finding, "Stop khugepaged from compacting:", "defrag", 0,
                      gauge(now, M_KHUGEPAGED_DEFRAG));
    if (!finding->step_count)
        advise_less_thp(view, finding);
    if (!finding->step_count)
        advise(finding,
               "Set khugepaged/defrag to 0, or lengthen scan_sleep_millisecs. Their present "
               "values were not observed, so note them first:",
               "grep -r . /sys/kernel/mm/transparent_hugepage/khugepaged", NULL);
}

static void calm_kcompactd(const struct view *view, struct finding *finding)
{
    struct policy policy = read_policy(view->now);
    char file[128];

    advise_number(finding,
                  "Stop compacting ahead of demand:", "/proc/sys/vm/compaction_proactiveness", 0,
                  gauge(view->now, M_SYSCTL_PROACTIVENESS));
    FORMAT(file, "%s/defrag", policy.directory);
    if (skip_prefix(policy.defrag, "defer"))
        advise_word(finding, "Stop THP faults from waking kcompactd:", file,
                    streq(policy.defrag, "defer") ? "never" : "madvise", policy.defrag);
    advise_number(finding, "Stop fragmenting allocations from waking it:",
                  "/proc/sys/vm/watermark_boost_factor", 0,
                  gauge(view->now, M_SYSCTL_WATERMARK_BOOST));
    advise(finding, "Have the VM or service that keeps allocating take its memory once, at start.",
           NULL, NULL);
}

void judge_background_churn(const struct view *view, struct finding *finding)
{
    const struct span span = sustained_span(view);
    const double *increase = span.increase, threshold = view->settings->churn_share;
    double kcompactd = increase[KCOMPACTD_SECONDS] / span.seconds;
    double khugepaged = increase[KHUGEPAGED_SECONDS] / span.seconds;
    double tried = increase[COLLAPSES] + increase[COLLAPSE_FAILURES];
    double failed = increase[COLLAPSE_FAILURES] / tried;
    bool in_vain = reaches(view, tried, FEWEST_COLLAPSES) && reaches(view, failed, 0.5) &&
                   !(increase[COLLAPSE_FAILURES] / span.seconds < HARMLESS_FAILURE_RATE) &&
                   (view->history || !(khugepaged < threshold / 10));

    if (isnan(tried) && isnan(increase[KCOMPACTD_SECONDS]))
        return cannot_judge(finding, "no THP counters in /proc/vmstat");
    if (too_short(view, &span, view->settings->sustained, finding))
        return;
    if (reaches(view, sustained_rate(view, KCOMPACTD_SECONDS), threshold)) {
        finding_set(finding, SEVERITY_WARNING, "kcompactd used %s of a core %s",
                    show_percent(kcompactd).text, during(view, &span).text);
        calm_kcompactd(view, finding);
    } else if (reaches(view, sustained_rate(view, KHUGEPAGED_SECONDS), threshold)) {
        finding_set(finding, SEVERITY_WARNING, "khugepaged used %s of a core %s",
                    show_percent(khugepaged).text, during(view, &span).text);
        calm_khugepaged(view, finding, in_vain);
    } else if (in_vain) {
        bool undated = isnan(span.seconds) && increase[COLLAPSE_FAILURES] < MANY_FAILURES;

        finding_set(finding, undated ? SEVERITY_INFO : SEVERITY_WARNING,
                    "%s of %s tries to collapse a THP found no huge page %s",
                    show_percent(failed).text, show_number(tried).text, during(view, &span).text);
        calm_khugepaged(view, finding, true);
    } else if (view->history && isnan(fmax(kcompactd, khugepaged))) {
        cannot_judge(finding, "cannot see the CPU time of kcompactd and khugepaged");
    }
    evidence(finding, "kcompactd_cpu_ratio", kcompactd);
    evidence(finding, "khugepaged_cpu_ratio", khugepaged);
    evidence(finding, "collapses", increase[COLLAPSES]);
    evidence(finding, "collapse_failures", increase[COLLAPSE_FAILURES]);
}
