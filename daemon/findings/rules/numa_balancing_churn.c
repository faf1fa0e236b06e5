/* Automatic NUMA balancing keeps unmapping and moving memory without settling. */
#include "daemon/findings/remedy.h"

#define FEWEST_SINCE_BOOT 1e6
#define TIERING 2 /* the bit of kernel.numa_balancing that promotes pages from a slower tier */

static bool is_churning(const struct view *view, const struct span *span)
{
    double hints = sustained_rate(view, HINT_FAULTS);
    double bytes = sustained_rate(view, BALANCED_PAGES) * base_page_size(view->now);

    if (view->history)
        return reaches(view, hints, view->settings->hint_rate) ||
               reaches(view, bytes, (double)view->settings->migration_rate);
    /* On a host that does little else, hint faults are most of all faults and still cost nothing.
     */
    return span->increase[HINT_FAULTS] > FEWEST_SINCE_BOOT &&
           span->increase[HINT_FAULTS] > span->increase[PAGE_FAULTS] / 2 &&
           !(hints < view->settings->hint_rate / 10);
}

static bool has_one_node(const struct snapshot *now)
{
    const struct sample *first = snapshot_next(now, M_NODE_TOTAL, NULL);

    return first && !snapshot_next(now, M_NODE_TOTAL, first);
}

void judge_numa_balancing_churn(const struct view *view, struct finding *finding)
{
    const struct span span = sustained_span(view);
    double mode = gauge(view->now, M_SYSCTL_NUMA_BALANCING), hints = span.increase[HINT_FAULTS];
    double bytes = span.increase[BALANCED_PAGES] * base_page_size(view->now);
    char command[200];

    if (mode == 0 || mode == TIERING || has_one_node(view->now))
        return;
    if (isnan(hints))
        return cannot_judge(finding, "no NUMA balancing counters in /proc/vmstat");
    if (too_short(view, &span, view->settings->sustained, finding) || !is_churning(view, &span))
        return;
    finding_set(finding, SEVERITY_WARNING, "NUMA balancing caused %s faults and moved %s pages %s",
                show_number(hints).text, show_number(or_zero(span.increase[BALANCED_PAGES])).text,
                during(view, &span).text);
    evidence(finding, "hint_faults_per_second", hints / span.seconds);
    evidence(finding, "of_all_faults_ratio", hints / span.increase[PAGE_FAULTS]);
    evidence(finding, "already_local_ratio", span.increase[LOCAL_HINT_FAULTS] / hints);
    evidence(finding, "migrated_bytes", bytes);
    FORMAT(command, "numactl --interleave=%s COMMAND", nodes_to_interleave(view->now).text);
    advise(finding,
           "Restart the large program with a memory policy of its own, which balancing leaves "
           "alone. To undo, start it as before:",
           command, NULL);
    if (!advise_number(finding, "Switch balancing off:", "/proc/sys/kernel/numa_balancing",
                       mode > TIERING ? TIERING : 0, mode))
        advise(finding,
               "Set kernel.numa_balancing to 0. Its present value was not observed, so note that "
               "first:",
               "cat /proc/sys/kernel/numa_balancing", NULL);
}
