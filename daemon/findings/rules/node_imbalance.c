/* One NUMA node has run out while another has room. Cache counts as room, since it can make way. */
#include "daemon/findings/remedy.h"

#define SPILLING_SHARE 0.1
#define FEWEST_EVENTS 100

struct node {
    const char *id;
    double total, free, left;
};

/* Every node has the page sizes that the first has. */
static double pooled_bytes(const struct snapshot *now, const char *id)
{
    const char *first = sample_label(now, snapshot_next(now, M_NODE_HUGETLB_PAGES, NULL), 0);
    double bytes = 0;

    FOR_SAMPLES (sample, now, M_NODE_HUGETLB_PAGES) {
        const char *size = sample_label(now, sample, 1);

        if (!streq(sample_label(now, sample, 0), first))
            break;
        bytes +=
            or_zero(snapshot_get(now, M_NODE_HUGETLB_PAGES, LABELS(id, size))) * strtod(size, NULL);
    }
    return bytes;
}

static struct node read_node(const struct snapshot *now, const char *id)
{
    double total = gauge_of(now, M_NODE_TOTAL, id);
    /* The kernel keeps a node's free memory above its watermarks, up to 1.5 times the minimum. */
    double kept = 1.5 * gauge(now, M_SYSCTL_MIN_FREE) * total / gauge(now, M_MEMORY_TOTAL);
    struct node node = { id, total - pooled_bytes(now, id), gauge_of(now, M_NODE_FREE, id) };

    node.left = node.free - or_zero(kept) + gauge_of(now, M_NODE_FILE, id) -
                or_zero(gauge_of(now, M_NODE_SHMEM, id)) +
                or_zero(gauge_of(now, M_NODE_RECLAIMABLE, id));
    return node;
}

/* The share of the allocations meant for the node that another served. */
static double spilled_share(const struct span *span, const char *id)
{
    for (size_t i = 0; i < span->nodes.count; i++) {
        const double *amount = span->nodes.tally[i].amount;

        if (streq(span->nodes.tally[i].name, id) && amount[NODE_SPILLS] >= FEWEST_EVENTS)
            return amount[NODE_SPILLS] / (amount[NODE_SPILLS] + amount[NODE_HITS]);
    }
    return NAN;
}

static void advise_no_zone_reclaim(const struct view *view, struct finding *finding)
{
    advise_number(finding, "Use another node's free memory before reclaiming:",
                  "/proc/sys/vm/zone_reclaim_mode", 0, gauge(view->now, M_SYSCTL_ZONE_RECLAIM));
}

static void judge_full(const struct view *view, struct finding *finding, const struct node *full,
                       const struct node *roomy)
{
    double spilled = spilled_share(&view->recent, full->id);
    double swapped = view->recent.increase[SWAPPED_OUT];
    /* Swapping at some time since boot says nothing about this node. */
    bool swapping = view->history && reaches(view, swapped, FEWEST_EVENTS);
    bool spilling = reaches(view, spilled, SPILLING_SHARE);
    struct node_list nodes = nodes_to_interleave(view->now);
    char setting[200], prefix[200];

    finding_set(finding, swapping || spilling ? SEVERITY_WARNING : SEVERITY_INFO,
                "Node %s is full while node %s is %s free%s%s", full->id, roomy->id,
                show_percent(roomy->free / roomy->total).text,
                swapping   ? ", and the host swapped "
                : spilling ? ", and its allocations went elsewhere "
                           : "",
                swapping || spilling ? during(view, &view->recent).text : "");
    evidence(finding, "numa_node", strtod(full->id, NULL));
    evidence(finding, "node_left_bytes", fmax(0, full->left));
    evidence(finding, "other_node_free_bytes", roomy->free);
    evidence(finding, "sent_elsewhere_ratio", spilled);
    evidence(finding, "swapped_out_pages", swapped);
    name_victim(finding, NULL,
                main_holder(view->now, M_CGROUP_ANON, gauge(view->now, M_MEMORY_ANON)));
    advise_no_zone_reclaim(view, finding);
    FORMAT(setting, "NUMAPolicy=interleave NUMAMask=%s", nodes.text);
    FORMAT(prefix, "numactl --interleave=%s", nodes.text);
    advise_launch(finding, "Unless it is bound on purpose, spread the large program over the nodes",
                  setting, prefix);
}

/* Reclaim within a node moves neither allocstall nor the spill counters. */
static void judge_zone_reclaim(const struct view *view, struct finding *finding,
                               const struct node *roomy)
{
    const struct span *span = &view->recent;
    double reclaims = span->increase[RECLAIM_STALLS] + or_zero(span->increase[DIRECTLY_RECLAIMED]);
    double mode = gauge(view->now, M_SYSCTL_ZONE_RECLAIM);

    if (!(mode > 0 && reaches(view, reclaims, FEWEST_EVENTS) &&
          reaches(view, reclaims / span->seconds, view->settings->stall_rate)))
        return;
    finding_set(finding, SEVERITY_WARNING,
                "With zone_reclaim_mode set, tasks reclaimed memory %s while node %s is %s free",
                during(view, span).text, roomy->id, show_percent(roomy->free / roomy->total).text);
    evidence(finding, "zone_reclaim_mode", mode);
    evidence(finding, "reclaim_stalls", span->increase[RECLAIM_STALLS]);
    evidence(finding, "directly_reclaimed_pages", span->increase[DIRECTLY_RECLAIMED]);
    evidence(finding, "other_node_free_bytes", roomy->free);
    advise_no_zone_reclaim(view, finding);
}

void judge_node_imbalance(const struct view *view, struct finding *finding)
{
    const struct snapshot *now = view->now;
    struct node full = { 0 }, roomy = { 0 };
    size_t nodes = 0;

    FOR_SAMPLES (sample, now, M_NODE_TOTAL) {
        struct node node = read_node(now, sample_label(now, sample, 0));

        /* Memory without CPUs is a GPU's, or a slower tier. */
        if (!(node.total > 0) || isnan(node.left) || gauge_of(now, M_NODE_HAS_CPUS, node.id) == 0)
            continue;
        if (!nodes || node.left / node.total < full.left / full.total)
            full = node;
        if (!nodes++ || node.free / node.total > roomy.free / roomy.total)
            roomy = node;
    }
    if (!nodes)
        return cannot_judge(finding, "no NUMA node was observed");
    if (nodes == 1 || !reaches(view, roomy.free / roomy.total, view->settings->node_free))
        return;
    if (full.id != roomy.id && is_below(view, full.left / full.total, view->settings->node_full))
        judge_full(view, finding, &full, &roomy);
    else
        judge_zone_reclaim(view, finding, &roomy);
}
