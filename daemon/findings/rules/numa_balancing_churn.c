/* Automatic NUMA balancing keeps unmapping and moving memory without settling. */
#include "daemon/findings/remedy.h"

#define FEWEST_SINCE_BOOT 1e6
#define TIERING 2 /* the bit of kernel.numa_balancing that promotes pages from a slower tier */

static bool is_churning(const struct rule_input *input, const struct finding *finding,
                        const struct delta *sum)
{
    double hints = sustained_rate(input, HINT_FAULTS);
    double bytes = sustained_rate(input, BALANCED_PAGES) * facts_page_size(input->facts);

    if (input->window)
        return reaches(finding, "hint faults a second", hints, input->settings->hint_rate) ||
               reaches(finding, "bytes migrated a second", bytes,
                       (double)input->settings->migration_rate);
    /* On an idle host, hint faults are most of all faults and still cost nothing. */
    return sum->increase[HINT_FAULTS] > FEWEST_SINCE_BOOT &&
           sum->increase[HINT_FAULTS] > sum->increase[PAGE_FAULTS] / 2 &&
           !(hints < input->settings->hint_rate / 10);
}

void judge_numa_balancing_churn(const struct rule_input *input, struct finding *finding)
{
    const struct delta sum = sustained_sum(input);
    double mode = input->facts->sysctl.numa_balancing, hints = sum.increase[HINT_FAULTS];
    double bytes = sum.increase[BALANCED_PAGES] * facts_page_size(input->facts);
    char command[200];

    if (mode == 0 || mode == TIERING || input->facts->nodes.count == 1)
        return log_rule(finding, "balancing is off or only promotes, or there is one node");
    if (isnan(hints))
        return cannot_judge(input, "no NUMA balancing counters in /proc/vmstat");
    if (too_short(input, &sum, input->settings->sustained) || !is_churning(input, finding, &sum))
        return;
    finding_set(finding, SEVERITY_WARNING, "NUMA balancing caused %s faults and moved %s pages %s",
                show_number(hints).text, show_number(or_zero(sum.increase[BALANCED_PAGES])).text,
                during(input, &sum).text);
    evidence(finding, "hint_faults_per_second", hints / sum.seconds);
    evidence(finding, "of_all_faults_ratio", hints / sum.increase[PAGE_FAULTS]);
    evidence(finding, "already_local_ratio", sum.increase[LOCAL_HINT_FAULTS] / hints);
    evidence(finding, "migrated_bytes", bytes);
    FORMAT(command, "numactl --interleave=%s COMMAND", nodes_to_interleave(input->facts).text);
    advise(&finding->steps,
           "Restart the large program with a memory policy of its own, which balancing leaves "
           "alone. To undo, start it as before:",
           command, NULL);
    if (!advise_number(&finding->steps, "Switch balancing off:", "/proc/sys/kernel/numa_balancing",
                       mode > TIERING ? TIERING : 0, mode))
        advise(&finding->steps,
               "Set kernel.numa_balancing to 0. Its present value was not observed, so note that "
               "first:",
               "cat /proc/sys/kernel/numa_balancing", NULL);
}
