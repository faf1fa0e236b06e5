/* Tasks wait while the kernel compacts memory for them. Reclaim alone is a shortage of memory, and
 * not this finding. */
#include "daemon/findings/blockers.h"
#include "daemon/findings/remedy.h"
#include "daemon/findings/stall_cause.h"

#define FEWEST_STALLS 20 /* so that a short window is not judged on a handful */
#define FEWEST_SINCE_BOOT 100
#define MANY_SINCE_BOOT 10000
#define FAILING_SHARE 0.1
#define BRIEF_SHARE 0.005 /* of one CPU */
#define SERVICE_SHARE 0.02
#define CRITICAL_WAITING 0.1
#define CPUS_IF_UNKNOWN 64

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

static unsigned count_cpus(const struct facts *facts)
{
    unsigned cpus = 0;

    for (size_t i = 0; i < facts->nodes.count; i++)
        cpus += facts->nodes.node[i].cpus;
    return cpus ?: CPUS_IF_UNKNOWN;
}

/* The most that tasks can have waited. Memory pressure is an average over the busy CPUs, so without
 * tracing it is a limit only when multiplied by their number. */
static double seconds_waited(const struct rule_input *input)
{
    const struct delta *recent = &input->recent;
    double passes = 0, seconds = 0;

    for (size_t i = 0; i < recent->task_count; i++) {
        const double *increase = recent->task[i].increase;

        passes += increase[TASK_COMPACTIONS];
        if (!is_background_thread(recent->task[i].comm, recent->task[i].cgroup))
            seconds += increase[TASK_COMPACTION_SECONDS] + increase[TASK_RECLAIM_SECONDS];
    }
    if (passes >= recent->increase[COMPACT_STALLS] / 2)
        return seconds;
    /* Failures with no pressure at all mean that it is not being measured. */
    if (recent->increase[SOME_PRESSURE] == 0 &&
        !(recent->increase[COMPACT_FAILURES] < FAILING_SHARE * recent->increase[COMPACT_STALLS]))
        return NAN;
    return recent->increase[SOME_PRESSURE] * count_cpus(input->facts);
}

static double failures_of(const struct task_delta *task)
{
    return fmax(0, task->increase[TASK_COMPACTIONS] - task->increase[TASK_SUCCESSES]);
}

/* A THP fault that gets no block takes base pages. Another request may have no such way out. */
static bool is_refused(const struct rule_input *input, const struct finding *finding,
                       const struct task_delta *task)
{
    return task && stall_cause(input, task) == CAUSE_OTHER && task->increase[TASK_ORDER] > 0 &&
           reaches(finding, "failed requests", failures_of(task), FEWEST_STALLS) &&
           failures_of(task) > task->increase[TASK_COMPACTIONS] / 2;
}

static void advise_on_faults(const struct rule_input *input, struct finding *finding, bool shared)
{
    if (!thp_faults_wait(&input->facts->thp))
        return advise_in_words(&finding->steps,
                               "defrag is %s now, so faults wait no longer. " WAITING_TO_SEE,
                               input->facts->thp.defrag);
    if (!*input->facts->thp.defrag)
        advise(&finding->steps,
               "Set defrag to defer, or to never on a kernel that lacks it. Its present value "
               "was not observed, so note that first:",
               "cat /sys/kernel/mm/transparent_hugepage/defrag", NULL);
    else
        advise_no_waiting(input->facts, &finding->steps);
    if (finding->process)
        advise_opt_out(input, finding);
    else if (shared && !finding->steps.count)
        advise(&finding->steps, "Set shmem_enabled to never, and mount no tmpfs with huge=.", NULL,
               NULL);
}

static void advise_on_cause(const struct rule_input *input, struct finding *finding,
                            enum stall_cause cause)
{
    if (cause == CAUSE_FAULTS || cause == CAUSE_SHARED_FAULTS) {
        advise_on_faults(input, finding, cause == CAUSE_SHARED_FAULTS);
    } else if (cause == CAUSE_COLLAPSES) {
        advise(&finding->steps,
               "A program calls MADV_COLLAPSE, which waits whatever enabled and defrag say. Stop "
               "that in its own settings, or use a release that does not call it.",
               NULL, NULL);
        if (finding->process)
            advise_base_pages_for(input, finding);
    } else if (cause == CAUSE_POOL) {
        advise(&finding->steps,
               "A hugetlb pool is growing, by a resize or by overcommit. Reserve its pages once, "
               "best with hugepages= at boot.",
               NULL, NULL);
    } else {
        advise(&finding->steps,
               finding->process
                   ? "It asks the kernel for large blocks, and not for THPs, so THP settings will "
                     "not help. Make the buffers smaller that it has the kernel allocate."
                   : "THP faults cannot explain this, so THP settings will not help. Look for who "
                     "else asks for large blocks, such as a driver or a program with large kernel "
                     "buffers. As root, thpmon top names it.",
               NULL, NULL);
    }
}

/* `start` says who waited. `victim` may be NULL. */
static void describe(const struct rule_input *input, struct finding *finding,
                     enum severity severity, const char *start, const struct task_delta *victim)
{
    static const char *const causes[] = {
        [CAUSE_SHARED_FAULTS] = " for faults in shared memory",
        [CAUSE_COLLAPSES] = " for MADV_COLLAPSE",
        [CAUSE_POOL] = " for a hugetlb pool",
        [CAUSE_FAULTS] = "",
        [CAUSE_OTHER] = "",
    };
    const struct delta *recent = &input->recent;
    const enum stall_cause cause = stall_cause(input, victim);
    double order = victim && victim->increase[TASK_ORDER] > 0 ? victim->increase[TASK_ORDER] : NAN;
    double failed = victim ? failures_of(victim) / victim->increase[TASK_COMPACTIONS]
                           : recent->increase[COMPACT_FAILURES] / recent->increase[COMPACT_STALLS];
    struct blocker blocker =
        failed >= 0.5 ? find_blocker(input, order, ANY_NODE) : (struct blocker){ BLOCKER_NONE };
    char asked[120] = "";

    if (!isnan(order + failed))
        FORMAT(asked, ". It asked for blocks of order %.0f (%s)%s, and %s of its tries failed",
               order, show_bytes(exp2(order) * facts_page_size(input->facts)).text, causes[cause],
               show_percent(failed).text);
    else if (*causes[cause])
        FORMAT(asked, ", mostly%s", causes[cause]);
    finding_set(finding, severity, "%s%s%s", start, asked, blocker.sentence);
    evidence(finding, "compaction_stalls", recent->increase[COMPACT_STALLS]);
    evidence(finding, "compaction_failures", recent->increase[COMPACT_FAILURES]);
    evidence(finding, "task_stalls_per_second", stalls_of_tasks(input) / recent->seconds);
    evidence(finding, "reclaim_stalls", recent->increase[RECLAIM_STALLS]);
    evidence(finding, "full_pressure_ratio", recent->increase[FULL_PRESSURE] / recent->seconds);
    evidence(finding, "order", order);
    if (victim) {
        evidence(finding, "process_stall_seconds", victim->increase[TASK_COMPACTION_SECONDS]);
        name_victim(finding, victim->comm, victim->cgroup);
    }
    if (cause == CAUSE_OTHER || cause == CAUSE_POOL) {
        advise_on_blocker(input, finding, &blocker);
        advise_on_cause(input, finding, cause);
    } else {
        advise_on_cause(input, finding, cause);
        if (blocker.kind && thp_faults_wait(&input->facts->thp))
            advise_on_blocker(input, finding, &blocker);
    }
}

/* Returns the task that the finding names, or NULL. */
static const struct task_delta *judge_rate(const struct rule_input *input, struct finding *finding)
{
    const struct delta *recent = &input->recent;
    double stalls = stalls_of_tasks(input), waited = seconds_waited(input);
    double all_waited = recent->increase[FULL_PRESSURE] / recent->seconds;
    const struct task_delta *longest = top_task(recent->task, recent->task_count, TASK_LONGEST);
    const struct task_delta *busiest = top_task(recent->task, recent->task_count, TASK_COMPACTIONS);
    const struct task_delta *victim =
        top_task(recent->task, recent->task_count, TASK_COMPACTION_SECONDS) ?: busiest;
    bool is_brief;
    char start[REASON_SIZE];

    if (!is_frequent(input, finding, stalls))
        return NULL;
    is_brief =
        is_below(finding, "share of a CPU's time waited", waited / recent->seconds, BRIEF_SHARE) &&
        !(longest && longest->increase[TASK_LONGEST] >= input->settings->stall_time);
    if (is_brief)
        victim = busiest;
    FORMAT(start, "Tasks stalled %s times to compact memory %s%s%s%s%s", show_number(stalls).text,
           during(input, recent).text, is_brief ? ", for no more than " : "",
           is_brief ? show_seconds(waited).text : "", victim ? ", most of all " : "",
           victim ? victim->comm : "");
    describe(input, finding,
             reaches(finding, "share of time that all tasks waited", all_waited, CRITICAL_WAITING)
                 ? SEVERITY_CRITICAL
             : is_brief && !is_refused(input, finding, victim) ? SEVERITY_INFO
                                                               : SEVERITY_WARNING,
             start, victim);
    if (longest)
        evidence(finding, "longest_stall_seconds", longest->increase[TASK_LONGEST]);
    return finding->severity > SEVERITY_INFO ? victim : NULL;
}

/* The tasks of one cgroup, on their own figures. `named` is in the host's finding already. */
static void judge_tasks(const struct rule_input *input, struct finding *finding,
                        const struct task_delta *tasks, size_t count,
                        const struct task_delta *named)
{
    const struct task_delta *longest = top_task(tasks, count, TASK_LONGEST);
    const struct task_delta *slowest = top_task(tasks, count, TASK_COMPACTION_SECONDS);
    const struct task_delta *busiest = top_task(tasks, count, TASK_COMPACTIONS), *task;
    struct word when = during(input, &input->recent);
    char start[REASON_SIZE];

    if (longest && reaches(finding, "longest stall in seconds", longest->increase[TASK_LONGEST],
                           input->settings->stall_time)) {
        task = longest;
        FORMAT(start, "%s waited %s for one large block of memory %s", task->comm,
               show_seconds(task->increase[TASK_LONGEST]).text, when.text);
    } else if (slowest && slowest != named &&
               slowest->increase[TASK_COMPACTION_SECONDS] >= input->settings->stall_time &&
               reaches(finding, "share of its time waited",
                       slowest->increase[TASK_COMPACTION_SECONDS] / input->recent.seconds,
                       SERVICE_SHARE)) {
        task = slowest;
        FORMAT(start, "%s waited %s in all for compaction %s", task->comm,
               show_seconds(task->increase[TASK_COMPACTION_SECONDS]).text, when.text);
    } else if (busiest != named && is_refused(input, finding, busiest)) {
        task = busiest;
        FORMAT(start, "%s stalled %s times to compact memory %s", task->comm,
               show_number(task->increase[TASK_COMPACTIONS]).text, when.text);
    } else {
        return;
    }
    finding->extent = fmax(task->increase[TASK_LONGEST], task->increase[TASK_COMPACTION_SECONDS]);
    describe(input, finding, SEVERITY_WARNING, start, task);
    if (longest)
        evidence(finding, "longest_stall_seconds", longest->increase[TASK_LONGEST]);
}

void judge_allocation_stalls(const struct rule_input *input, struct finding *host)
{
    const struct delta *recent = &input->recent;
    const struct task_delta *tasks = recent->task, *named;

    if (isnan(recent->increase[COMPACT_STALLS]))
        return cannot_judge(input, "no compaction counters in /proc/vmstat");
    if (too_short(input, recent, LEAST_WINDOW))
        return;
    named = judge_rate(input, host);
    for (size_t first = 0, end = 0; first < recent->task_count; first = end) {
        const char *cgroup = tasks[first].cgroup;

        while (end < recent->task_count && streq(tasks[end].cgroup, cgroup))
            end++;
        /* The root cgroup, or one without a known name, stands for the host. */
        if (strlen(cgroup) > 1)
            judge_tasks(input, finding_about(input, SUBJECT_CGROUP, cgroup), &tasks[first],
                        end - first, named);
        else if (!host->severity)
            judge_tasks(input, host, &tasks[first], end - first, named);
    }
}
