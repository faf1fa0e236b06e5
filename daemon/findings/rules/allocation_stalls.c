/* Tasks wait while the kernel compacts memory for them. Reclaim alone is a shortage of memory, and
 * not this finding. */
#include "daemon/findings/remedy.h"

#define FEWEST_STALLS 20 /* so that a short window is not judged on a handful */
#define FEWEST_SINCE_BOOT 100
#define MANY_SINCE_BOOT 10000
#define FAILING_SHARE 0.1
#define BRIEF_SHARE 0.005 /* of one CPU */
#define CRITICAL_WAITING 0.1

/* khugepaged stalls too, at most a few times for each page that it tries for, and holds up nobody.
 */
static double task_stalls(const struct view *view)
{
    const struct span *span = &view->recent;
    double background = 0;

    if (gauge(view->now, M_KHUGEPAGED_DEFRAG) == 1)
        background = or_zero(span->increase[BACKGROUND_COLLAPSES]) +
                     or_zero(span->increase[COLLAPSE_FAILURES]);
    for (size_t i = 0; i < span->tasks.count; i++)
        if (streq(span->tasks.tally[i].name, "khugepaged"))
            background = span->tasks.tally[i].amount[TASK_COMPACTIONS];
    return fmax(0, span->increase[COMPACT_STALLS] - background);
}

static bool is_frequent(const struct view *view, double stalls)
{
    const struct span *span = &view->recent;
    double failures = span->increase[COMPACT_FAILURES];

    if (reaches(view, stalls, view->history ? FEWEST_STALLS : FEWEST_SINCE_BOOT) &&
        reaches(view, stalls / span->seconds, view->settings->stall_rate))
        return true;
    /* A large total proves nothing, unless many of them failed and large blocks are still short. */
    return !view->history && stalls > MANY_SINCE_BOOT && !is_negligible(view, stalls) &&
           failures > FAILING_SHARE * (span->increase[COMPACT_STALLS] - failures) &&
           span->unusable >= view->settings->unusable_share;
}

/* A busy THP user on a host full of cache compacts often, briefly and with success. Where the
 * stalls were not traced, memory pressure is a limit on their time. */
static bool is_brief(const struct view *view)
{
    const struct span *span = &view->recent;
    double passes = 0, seconds = 0, longest = 0;

    for (size_t i = 0; i < span->tasks.count; i++) {
        const double *amount = span->tasks.tally[i].amount;

        passes += amount[TASK_COMPACTIONS];
        if (streq(span->tasks.tally[i].name, "khugepaged"))
            continue;
        seconds += amount[TASK_COMPACTION_SECONDS] + amount[TASK_RECLAIM_SECONDS];
        longest = fmax(longest, amount[TASK_LONGEST]);
    }
    if (passes < span->increase[COMPACT_STALLS] / 2)
        seconds = span->increase[SOME_WAITING];
    return span->increase[COMPACT_FAILURES] < FAILING_SHARE * span->increase[COMPACT_STALLS] &&
           longest < view->settings->stall_time && seconds / span->seconds < BRIEF_SHARE;
}

static void remedy(const struct view *view, struct finding *finding)
{
    const double *increase = view->recent.increase;
    struct policy policy = read_policy(view->now);

    if (increase[THP_FAULTS] + increase[THP_FALLBACKS] + or_zero(increase[MTHP_FAULTS]) == 0) {
        advise(finding,
               "No THP fault caused this, so THP settings will not help. Look for MADV_COLLAPSE, "
               "a growing hugetlb pool or a driver that wants large blocks.",
               NULL, NULL);
        advise_more_compaction(view, finding);
    } else if (!*policy.defrag) {
        advise(finding,
               "Set defrag to defer, or to never on a kernel that lacks it. Its present value "
               "was not observed, so note that first:",
               "cat /sys/kernel/mm/transparent_hugepage/defrag", NULL);
    } else if (advise_no_waiting(view, finding)) {
        if (finding->process)
            advise_opt_out(view, finding);
    } else {
        advise(finding,
               "Under the present defrag setting THP faults do not wait. If the stalls go on, "
               "they come from MADV_COLLAPSE or from other large allocations.",
               NULL, NULL);
        advise_more_compaction(view, finding);
    }
}

void judge_allocation_stalls(const struct view *view, struct finding *finding)
{
    const struct span *span = &view->recent;
    const struct tally *longest = top_task(span, TASK_LONGEST), *victim;
    double stalls = task_stalls(view), waiting = span->increase[ALL_WAITING] / span->seconds;

    if (isnan(span->increase[COMPACT_STALLS]))
        return cannot_judge(finding, "no compaction counters in /proc/vmstat");
    if (too_short(view, span, LEAST_WINDOW, finding))
        return;
    if (is_frequent(view, stalls)) {
        victim = top_task(span, TASK_COMPACTION_SECONDS);
        victim = victim ? victim : top_task(span, TASK_COMPACTIONS);
        finding_set(finding,
                    reaches(view, waiting, CRITICAL_WAITING) ? SEVERITY_CRITICAL
                    : is_brief(view)                         ? SEVERITY_INFO
                                                             : SEVERITY_WARNING,
                    "Tasks stalled %s times to compact memory %s%s%s", show_number(stalls).text,
                    during(view, span).text, victim ? ", most of all " : "",
                    victim ? victim->name : "");
    } else if (longest &&
               reaches(view, longest->amount[TASK_LONGEST], view->settings->stall_time)) {
        victim = longest;
        finding_set(finding, SEVERITY_WARNING, "%s waited %s for one large block of memory %s",
                    victim->name, show_seconds(victim->amount[TASK_LONGEST]).text,
                    during(view, span).text);
    } else {
        return;
    }
    evidence(finding, "compaction_stalls", span->increase[COMPACT_STALLS]);
    evidence(finding, "compaction_failures", span->increase[COMPACT_FAILURES]);
    evidence(finding, "task_stalls_per_second", stalls / span->seconds);
    evidence(finding, "reclaim_stalls", span->increase[RECLAIM_STALLS]);
    evidence(finding, "full_pressure_ratio", waiting);
    if (longest)
        evidence(finding, "longest_stall_seconds", longest->amount[TASK_LONGEST]);
    if (victim) {
        evidence(finding, "process_stall_seconds", victim->amount[TASK_COMPACTION_SECONDS]);
        name_victim(finding, victim->name, victim->cgroup);
    }
    remedy(view, finding);
}
