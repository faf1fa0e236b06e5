/* Free memory is in pieces too small for a THP, and faults that want one go without. */
#include "daemon/findings/blockers.h"
#include "daemon/findings/remedy.h"

#define FEWEST_FAULTS 100
#define FEWEST_SINCE_BOOT 1000
#define FEWEST_FAILURES 20
#define FAILING_SHARE 0.1
#define NEARLY_ALL 0.95

/* `node` is NULL for all of them. */
static void remedy(const struct rule_input *input, struct finding *finding, const char *node)
{
    char command[128] = "echo 1 > /proc/sys/vm/compact_memory";

    if (node)
        FORMAT(command, "echo 1 > /sys/devices/system/node/node%s/compact", node);
    advise(&finding->steps,
           "Compact once. It takes CPU for some seconds, and leaves nothing to undo:", command,
           NULL);
    advise_more_compaction(input, finding);
    advise(&finding->steps,
           "If that frees no large blocks, pinned or kernel pages are in the way: restart what "
           "holds them, or reserve a hugetlb pool at boot for what needs huge pages.",
           NULL, NULL);
}

static void judge_node(const struct rule_input *input, const struct node_fragmentation *node,
                       double fallbacks, bool is_only_node)
{
    struct finding *finding = finding_about(input, SUBJECT_NODE, show_count(node->node).text);
    const struct host_memory *memory = &input->facts->memory;
    const struct delta *recent = &input->recent;
    const struct node_delta *earlier = delta_node(recent, node->node);
    double unusable = fmax(node->unusable, earlier ? earlier->unusable : NAN);
    double faults = recent->increase[THP_FAULTS] + fallbacks;
    double failures = recent->increase[COMPACT_FAILURES];
    struct blocker blocker;
    bool compaction_fails;

    if (!reaches(finding, "unusable share of free memory", unusable,
                 input->settings->unusable_share) ||
        too_short(input, recent, LEAST_WINDOW) ||
        !reaches(finding, "THP faults", faults,
                 input->window ? FEWEST_FAULTS : FEWEST_SINCE_BOOT) ||
        !reaches(finding, "share that fell back", fallbacks / faults,
                 input->settings->fallback_share))
        return;
    compaction_fails = reaches(finding, "failed compactions", failures,
                               input->window ? FEWEST_FAILURES : FEWEST_SINCE_BOOT) &&
                       !is_negligible(input, finding, failures) &&
                       reaches(finding, "share of compactions that failed",
                               failures / recent->increase[COMPACT_STALLS], FAILING_SHARE);
    if (!compaction_fails && !(input->window && fallbacks >= NEARLY_ALL * faults) &&
        memory->free / memory->total < input->settings->memory_short)
        return log_rule(finding, "the host is merely full, which also leaves no large blocks");
    blocker = find_blocker(input, facts_thp_order(input->facts), node->node);
    finding_set(finding, compaction_fails ? SEVERITY_WARNING : SEVERITY_INFO,
                "%s of node %s's free memory is too scattered for a THP%s, and %s of THP faults "
                "fell back %s%s",
                show_percent(unusable).text, finding->subject.name,
                node->order_guessed ? " (taking the two highest orders as huge)" : "",
                show_percent(fallbacks / faults).text, during(input, recent).text,
                blocker.sentence);
    finding->extent = unusable;
    evidence(finding, "numa_node", (double)node->node);
    evidence(finding, "unusable_free_ratio", unusable);
    evidence(finding, "thp_faults", faults);
    evidence(finding, "thp_fallbacks", fallbacks);
    evidence(finding, "compaction_failures", failures);
    evidence(finding, "free_bytes", memory->free);
    if (blocker.kind)
        advise_on_blocker(input, finding, &blocker);
    else
        remedy(input, finding, is_only_node ? NULL : finding->subject.name);
}

void judge_fragmentation(const struct rule_input *input, struct finding *host)
{
    const double *increase = input->recent.increase;
    double fallbacks = increase[THP_FALLBACKS] - or_zero(increase[THP_LIMIT_FALLBACKS]);
    size_t nodes = facts_worst_fragmentation(input->facts).node_count;
    struct node_fragmentation node;

    (void)host;
    if (!nodes)
        return cannot_judge(input, "no free blocks of THP size in /proc/buddyinfo");
    if (isnan(increase[THP_FAULTS] + fallbacks))
        return cannot_judge(input, "no THP counters in /proc/vmstat");
    for (size_t zone = 0; facts_next_fragmentation(input->facts, &zone, &node);)
        judge_node(input, &node, fallbacks, nodes == 1);
}
