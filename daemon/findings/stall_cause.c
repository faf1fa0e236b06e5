#include "daemon/findings/stall_cause.h"

/* One request stalls a few times at most, so fewer requests than this share explain nothing. */
#define LEAST_EXPLAINED 0.1

/* khugepaged's defaults, in seconds. */
#define ALLOC_SLEEP 60
#define SCAN_SLEEP 10

/* khugepaged sleeps after a failure, and a second one ends its scan. */
double background_failures(const struct rule_input *input, const struct delta *delta)
{
    const struct khugepaged *khugepaged = &input->facts->khugepaged;
    double cycle = (isnan(khugepaged->alloc_sleep) ? ALLOC_SLEEP : khugepaged->alloc_sleep) +
                   (isnan(khugepaged->scan_sleep) ? SCAN_SLEEP : khugepaged->scan_sleep);

    return fmin(or_zero(delta->increase[COLLAPSE_FAILURES]), 2 * (delta->seconds / cycle + 1));
}

/* Untraced, khugepaged's count as one for each of its tries. */
double stalls_of_tasks(const struct rule_input *input)
{
    const struct delta *recent = &input->recent;
    double estimated = 0, traced = NAN;

    if (input->facts->khugepaged.defrag == 1)
        estimated =
            or_zero(recent->increase[BACKGROUND_COLLAPSES]) + background_failures(input, recent);
    for (size_t i = 0; i < recent->task_count; i++)
        if (is_background_thread(recent->task[i].comm, recent->task[i].cgroup))
            traced = sum_known(traced, recent->task[i].increase[TASK_COMPACTIONS]);
    return fmax(0, recent->increase[COMPACT_STALLS] - (isnan(traced) ? estimated : traced));
}

static bool is_thp_order(const struct facts *facts, double order)
{
    for (size_t i = 0; i < facts->thp_sizes.count; i++) {
        const struct thp_size *size = &facts->thp_sizes.size[i];
        const char *shmem = thp_size_modes(&facts->thp, size->page_size)->shmem;

        if ((double)size->page_size == exp2(order) * facts_page_size(facts) &&
            (size->anon_faults > 0 || (*shmem && !streq(shmem, "never"))))
            return true;
    }
    return !(order != facts_thp_order(facts) && facts->host.thp_size);
}

/* By the setting that held during the window, which may have been changed since. */
static bool faults_have_waited(const struct rule_input *input)
{
    const double last = input->window ? input->window->faults_last_waited : 0;

    return thp_faults_wait(&input->facts->thp) ||
           (last > 0 && input->facts->time - last <= 1.05 * input->recent.seconds);
}

enum stall_cause stall_cause(const struct rule_input *input, const struct task_delta *task)
{
    const struct facts *facts = input->facts;
    const double *increase = input->recent.increase;
    const bool faults_wait = faults_have_waited(input);
    const double requests[] = {
        [CAUSE_FAULTS] = faults_wait * fmax(increase[THP_FAULTS] + increase[THP_FALLBACKS],
                                            increase[MTHP_FAULTS]),
        [CAUSE_SHARED_FAULTS] = faults_wait * increase[FILE_THP_FAULTS],
        [CAUSE_COLLAPSES] = or_zero(increase[COLLAPSES] - increase[BACKGROUND_COLLAPSES]) +
                            increase[COLLAPSE_FAILURES] -
                            background_failures(input, &input->recent),
        [CAUSE_POOL] = increase[POOL_GROWTH],
    };
    double stalls = task ? task->increase[TASK_COMPACTIONS] : stalls_of_tasks(input), most = 0;
    double all = 0;
    enum stall_cause cause = CAUSE_OTHER;

    if (task && task->increase[TASK_ORDER] > 0 && !is_thp_order(facts, task->increase[TASK_ORDER]))
        return CAUSE_OTHER;
    /* A collapse that fails has always waited, and a fault often has not. */
    if (requests[CAUSE_COLLAPSES] >= fmax(1, stalls / 2) &&
        increase[COLLAPSE_FAILURES] >= increase[THP_FALLBACKS])
        return CAUSE_COLLAPSES;
    for (enum stall_cause each = 0; each < LENGTH(requests); each++) {
        all += or_zero(requests[each]);
        if (requests[each] > most) {
            most = requests[each];
            cause = each;
        }
    }
    if (isnan(requests[CAUSE_FAULTS]) && faults_wait && most == 0)
        return CAUSE_FAULTS; /* the likeliest, where they are not counted */
    return all >= LEAST_EXPLAINED * stalls ? cause : CAUSE_OTHER;
}
