/* Free memory is in pieces too small for a THP, and faults that want one go without. */
#include "daemon/findings/remedy.h"

#define FEWEST_FAULTS 100
#define FEWEST_SINCE_BOOT 1000
#define FEWEST_FAILURES 20
#define FAILING_SHARE 0.1

/* `node` is NULL for all of them. */
static void remedy(const struct view *view, struct finding *finding, const char *node)
{
    char command[128] = "echo 1 > /proc/sys/vm/compact_memory";

    if (node)
        FORMAT(command, "echo 1 > /sys/devices/system/node/node%s/compact", node);
    advise(finding,
           "Compact once. It takes CPU for some seconds, and leaves nothing to undo:", command,
           NULL);
    advise_more_compaction(view, finding);
    advise(finding,
           "If that frees no large blocks, pinned or kernel pages are in the way: restart what "
           "holds them, or reserve a hugetlb pool at boot for what needs huge pages.",
           NULL, NULL);
}

void judge_fragmentation(const struct view *view, struct finding *finding)
{
    const struct span *span = &view->recent;
    struct fragmentation worst = worst_fragmentation(view->now);
    double unusable = fmax(span->unusable, worst.unusable);
    double fallbacks = span->increase[THP_FALLBACKS] - or_zero(span->increase[THP_REFUSALS]);
    double faults = span->increase[THP_FAULTS] + fallbacks;
    double failures = span->increase[COMPACT_FAILURES];
    double free_share = gauge(view->now, M_MEMORY_FREE) / gauge(view->now, M_MEMORY_TOTAL);
    /* The node that was worst in the window may have recovered since. */
    bool located =
        worst.node_count == 1 || reaches(view, worst.unusable, view->settings->unusable_share);
    bool compaction_fails =
        reaches(view, failures, view->history ? FEWEST_FAILURES : FEWEST_SINCE_BOOT) &&
        !is_negligible(view, failures) &&
        reaches(view, failures / span->increase[COMPACT_STALLS], FAILING_SHARE);

    if (isnan(unusable))
        return cannot_judge(finding, "no free blocks of THP size in /proc/buddyinfo");
    if (isnan(faults))
        return cannot_judge(finding, "no THP counters in /proc/vmstat");
    if (!reaches(view, unusable, view->settings->unusable_share))
        return;
    if (too_short(view, span, LEAST_WINDOW, finding))
        return;
    if (!reaches(view, faults, view->history ? FEWEST_FAULTS : FEWEST_SINCE_BOOT) ||
        !reaches(view, fallbacks / faults, view->settings->fallback_share))
        return;
    /* A host that is merely full, of cache or otherwise, has no large free blocks either. */
    if (!compaction_fails && free_share < view->settings->memory_short)
        return;
    finding_set(finding, compaction_fails ? SEVERITY_WARNING : SEVERITY_INFO,
                "%s of %s%s's free memory is too scattered for a THP%s, and %s of THP faults fell "
                "back %s",
                show_percent(unusable).text, located ? "node " : "a node",
                located ? worst.node : "",
                worst.order_guessed ? " (taking the two highest orders as huge)" : "",
                show_percent(fallbacks / faults).text, during(view, span).text);
    evidence(finding, "numa_node", located ? strtod(worst.node, NULL) : NAN);
    evidence(finding, "unusable_free_ratio", unusable);
    evidence(finding, "thp_faults", faults);
    evidence(finding, "thp_fallbacks", fallbacks);
    evidence(finding, "compaction_failures", failures);
    evidence(finding, "free_bytes", gauge(view->now, M_MEMORY_FREE));
    remedy(view, finding, located && worst.node_count > 1 ? worst.node : NULL);
}
