/* Tasks wait while the kernel compacts memory for them. Reclaim alone is a shortage of memory, and
 * not this finding. */
#include "daemon/findings/remedy.h"

#define FEWEST_STALLS 20 /* so that a short window is not judged on a handful */
#define FEWEST_SINCE_BOOT 100
#define MANY_SINCE_BOOT 10000
#define FAILING_SHARE 0.1
#define BRIEF_SHARE 0.005 /* of one CPU */
#define CRITICAL_WAITING 0.1

/* Leaves out khugepaged's stalls, which delay no task. Untraced, they count as one a collapse. */
static double task_stalls(const struct rule_input *input)
{
    const struct delta *recent = &input->recent;
    double background = 0;

    if (input->facts->khugepaged.defrag == 1)
        background = or_zero(recent->increase[BACKGROUND_COLLAPSES]) +
                     or_zero(recent->increase[COLLAPSE_FAILURES]);
    for (size_t i = 0; i < recent->task_count; i++)
        if (streq(recent->task[i].comm, "khugepaged"))
            background = recent->task[i].increase[TASK_COMPACTIONS];
    return fmax(0, recent->increase[COMPACT_STALLS] - background);
}

static bool is_frequent(const struct rule_input *input, const struct finding *finding,
                        double stalls)
{
    const struct delta *recent = &input->recent;
    double failures = recent->increase[COMPACT_FAILURES];

    if (reaches(finding, "stalls", stalls, input->window ? FEWEST_STALLS : FEWEST_SINCE_BOOT) &&
        reaches(finding, "stalls a second", stalls / recent->seconds, input->settings->stall_rate))
        return true;
    /* A large total proves nothing, unless many of them failed and large blocks are still short. */
    return !input->window && stalls > MANY_SINCE_BOOT && !is_negligible(input, finding, stalls) &&
           failures > FAILING_SHARE * (recent->increase[COMPACT_STALLS] - failures) &&
           facts_worst_fragmentation(input->facts).unusable >= input->settings->unusable_share;
}

/* A busy THP user on a host full of cache compacts often, briefly and with success. Where the
 * stalls were not traced, memory pressure is a limit on their time. */
static bool is_brief(const struct rule_input *input)
{
    const struct delta *recent = &input->recent;
    double passes = 0, seconds = 0, longest = 0;

    for (size_t i = 0; i < recent->task_count; i++) {
        const double *increase = recent->task[i].increase;

        passes += increase[TASK_COMPACTIONS];
        if (streq(recent->task[i].comm, "khugepaged"))
            continue;
        seconds += increase[TASK_COMPACTION_SECONDS] + increase[TASK_RECLAIM_SECONDS];
        longest = fmax(longest, increase[TASK_LONGEST]);
    }
    if (passes < recent->increase[COMPACT_STALLS] / 2)
        seconds = recent->increase[SOME_PRESSURE];
    return recent->increase[COMPACT_FAILURES] < FAILING_SHARE * recent->increase[COMPACT_STALLS] &&
           longest < input->settings->stall_time && seconds / recent->seconds < BRIEF_SHARE;
}

static void remedy(const struct rule_input *input, struct finding *finding)
{
    const double *increase = input->recent.increase;

    if (increase[THP_FAULTS] + increase[THP_FALLBACKS] + or_zero(increase[MTHP_FAULTS]) == 0) {
        advise(finding,
               "No THP fault caused this, so THP settings will not help. Look for MADV_COLLAPSE, "
               "a growing hugetlb pool or a driver that wants large blocks.",
               NULL, NULL);
        advise_more_compaction(input, finding);
    } else if (!*input->facts->thp.defrag) {
        advise(finding,
               "Set defrag to defer, or to never on a kernel that lacks it. Its present value "
               "was not observed, so note that first:",
               "cat /sys/kernel/mm/transparent_hugepage/defrag", NULL);
    } else if (advise_no_waiting(input, finding)) {
        if (finding->process)
            advise_opt_out(input, finding);
    } else {
        advise(finding,
               "Under the present defrag setting THP faults do not wait. If the stalls go on, "
               "they come from MADV_COLLAPSE or from other large allocations.",
               NULL, NULL);
        advise_more_compaction(input, finding);
    }
}

static void describe(const struct rule_input *input, struct finding *finding,
                     const struct task_delta *victim, const struct task_delta *longest)
{
    const struct delta *recent = &input->recent;

    evidence(finding, "compaction_stalls", recent->increase[COMPACT_STALLS]);
    evidence(finding, "compaction_failures", recent->increase[COMPACT_FAILURES]);
    evidence(finding, "task_stalls_per_second", task_stalls(input) / recent->seconds);
    evidence(finding, "reclaim_stalls", recent->increase[RECLAIM_STALLS]);
    evidence(finding, "full_pressure_ratio", recent->increase[FULL_PRESSURE] / recent->seconds);
    if (longest)
        evidence(finding, "longest_stall_seconds", longest->increase[TASK_LONGEST]);
    if (victim) {
        evidence(finding, "process_stall_seconds", victim->increase[TASK_COMPACTION_SECONDS]);
        name_victim(finding, victim->comm, victim->cgroup);
    }
    remedy(input, finding);
}

static void judge_rate(const struct rule_input *input, struct finding *finding)
{
    const struct delta *recent = &input->recent;
    double stalls = task_stalls(input), waiting = recent->increase[FULL_PRESSURE] / recent->seconds;
    const struct task_delta *victim =
        top_task(recent->task, recent->task_count, TASK_COMPACTION_SECONDS)
            ?: top_task(recent->task, recent->task_count, TASK_COMPACTIONS);

    if (!is_frequent(input, finding, stalls))
        return;
    finding_set(finding,
                reaches(finding, "share of time that all tasks waited", waiting, CRITICAL_WAITING)
                    ? SEVERITY_CRITICAL
                : is_brief(input) ? SEVERITY_INFO
                                  : SEVERITY_WARNING,
                "Tasks stalled %s times to compact memory %s%s%s", show_number(stalls).text,
                during(input, recent).text, victim ? ", most of all " : "",
                victim ? victim->comm : "");
    describe(input, finding, victim, top_task(recent->task, recent->task_count, TASK_LONGEST));
}

static void judge_longest(const struct rule_input *input, struct finding *finding,
                          const struct task_delta *task)
{
    finding->extent = task->increase[TASK_LONGEST];
    if (!reaches(finding, "longest stall in seconds", finding->extent, input->settings->stall_time))
        return;
    finding_set(finding, SEVERITY_WARNING, "%s waited %s for one large block of memory %s",
                task->comm, show_seconds(finding->extent).text, during(input, &input->recent).text);
    describe(input, finding, task, task);
}

void judge_allocation_stalls(const struct rule_input *input, struct finding *host)
{
    const struct delta *recent = &input->recent;
    const struct task_delta *tasks = recent->task;

    if (isnan(recent->increase[COMPACT_STALLS]))
        return cannot_judge(input, "no compaction counters in /proc/vmstat");
    if (too_short(input, recent, LEAST_WINDOW))
        return;
    judge_rate(input, host);
    for (size_t first = 0, end = 0; first < recent->task_count; first = end) {
        const struct task_delta *longest;

        while (end < recent->task_count && streq(tasks[end].cgroup, tasks[first].cgroup))
            end++;
        longest = top_task(&tasks[first], end - first, TASK_LONGEST);
        /* The root cgroup, or one without a known name, stands for the host. */
        if (longest && strlen(longest->cgroup) > 1)
            judge_longest(input, finding_about(input, SUBJECT_CGROUP, longest->cgroup), longest);
        else if (longest && !host->severity)
            judge_longest(input, host, longest);
    }
}
