/* One NUMA node has run out while another has room. Cache counts as room, since it can make way. */
#include "daemon/advice/startup.h"
#include "daemon/findings/remedy.h"

#define SPILLING_SHARE 0.1
#define FEWEST_EVENTS 100

struct node_room {
    uint64_t id;
    double total, free, left;
};

/* False for a node that is not judged. Memory without CPUs is a GPU's, or a slower tier. */
static bool measure_room(const struct facts *facts, size_t index, struct node_room *room)
{
    const struct numa_node *node = &facts->nodes.node[index];
    const double kept = facts_high_watermark(facts, node);

    *room = (struct node_room){ node->id, node->total - facts_node_pool_bytes(facts, node->id),
                                node->free,
                                fmax(0, node->free - or_zero(kept)) + node->file -
                                    or_zero(node->shmem) + or_zero(node->reclaimable_slab) };
    return room->total > 0 && !isnan(room->left) && !node->lacks_cpus;
}

/* The share of the allocations meant for the node that another served. */
static double spilled_share(const struct delta *recent, uint64_t id)
{
    const struct node_delta *node = delta_node(recent, id);

    return node && node->spills >= FEWEST_EVENTS
               ? node->spills / (node->spills + or_zero(node->hits))
               : NAN;
}

static bool has_room(const struct rule_input *input, const struct finding *finding,
                     const struct node_room *roomy)
{
    return reaches(finding, "free share of the emptiest node", roomy->free / roomy->total,
                   input->settings->node_free);
}

static void advise_no_zone_reclaim(const struct rule_input *input, struct finding *finding)
{
    advise_number(&finding->steps, "Use another node's free memory before reclaiming:",
                  "/proc/sys/vm/zone_reclaim_mode", 0, input->facts->sysctl.zone_reclaim_mode);
}

static void judge_full(const struct rule_input *input, struct finding *finding,
                       const struct node_room *full, const struct node_room *roomy)
{
    double spilled = spilled_share(&input->recent, full->id);
    double swapped = input->recent.increase[SWAPPED_OUT];
    /* Swapping at some time since boot says nothing about this node. */
    bool swapping = input->window && reaches(finding, "pages swapped out", swapped, FEWEST_EVENTS);
    bool spilling =
        reaches(finding, "share of allocations sent elsewhere", spilled, SPILLING_SHARE);
    struct node_list nodes = nodes_to_interleave(input->facts);
    char mask[200], wrapper[200];

    finding_set(finding, swapping || spilling ? SEVERITY_WARNING : SEVERITY_INFO,
                "Node %s is full while node %s is %s free%s%s", finding->subject.name,
                show_count(roomy->id).text, show_percent(roomy->free / roomy->total).text,
                swapping   ? ", and the host swapped "
                : spilling ? ", and its allocations went elsewhere "
                           : "",
                swapping || spilling ? during(input, &input->recent).text : "");
    finding->extent = -full->left;
    evidence(finding, "numa_node", (double)full->id);
    evidence(finding, "node_left_bytes", fmax(0, full->left));
    evidence(finding, "other_node_free_bytes", roomy->free);
    evidence(finding, "sent_elsewhere_ratio", spilled);
    evidence(finding, "swapped_out_pages", swapped);
    name_victim(finding, NULL, MAIN_HOLDER(input->facts, anon, input->facts->memory.anon));
    advise_no_zone_reclaim(input, finding);
    FORMAT(mask, "NUMAMask=%s", nodes.text);
    FORMAT(wrapper, "numactl --interleave=%s", nodes.text);
    if (!advise_wrapper(&finding->steps, finding->cgroup, "interleave",
                        "Unless it is bound on purpose, spread the large program over the nodes",
                        wrapper, (const char *[]){ "NUMAPolicy=interleave", mask, NULL }))
        advise(&finding->steps,
               "Unless it is bound on purpose, let the large program use every node: see the "
               "cpuset of its container, or the NUMA settings of its machine.",
               NULL, NULL);
}

/* Reclaim within a node moves neither allocstall nor the spill counters. It has its own, and before
 * Linux 6.12 shows in pgsteal_direct. Later kernels add reclaim at a cgroup's limit to that. */
static void judge_zone_reclaim(const struct rule_input *input, struct finding *finding,
                               const struct node_room *roomy)
{
    const struct delta *recent = &input->recent;
    bool is_global =
        !facts_kernel_is_from(input->facts, "6.13") &&
        (*input->facts->host.kernel || isnan(input->facts->vmstat.zone_reclaim_success));
    double reclaims = recent->increase[RECLAIM_STALLS] + or_zero(recent->increase[NODE_RECLAIMS]) +
                      (is_global ? or_zero(recent->increase[DIRECTLY_RECLAIMED]) : 0);
    double mode = input->facts->sysctl.zone_reclaim_mode;

    if (!(mode > 0 && has_room(input, finding, roomy) &&
          reaches(finding, "reclaims", reclaims, FEWEST_EVENTS) &&
          reaches(finding, "reclaims a second", reclaims / recent->seconds,
                  input->settings->stall_rate)))
        return;
    finding_set(finding, SEVERITY_WARNING,
                "With zone_reclaim_mode set, tasks reclaimed memory %s while node %s is %s free",
                during(input, recent).text, show_count(roomy->id).text,
                show_percent(roomy->free / roomy->total).text);
    evidence(finding, "zone_reclaim_mode", mode);
    evidence(finding, "reclaim_stalls", recent->increase[RECLAIM_STALLS]);
    evidence(finding, "directly_reclaimed_pages", recent->increase[DIRECTLY_RECLAIMED]);
    evidence(finding, "other_node_free_bytes", roomy->free);
    advise_no_zone_reclaim(input, finding);
}

void judge_node_imbalance(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;
    struct node_room node, roomy = { 0 };
    size_t nodes = 0;

    for (size_t i = 0; i < facts->nodes.count; i++)
        if (measure_room(facts, i, &node) &&
            (!nodes++ || node.free / node.total > roomy.free / roomy.total))
            roomy = node;
    if (!nodes)
        return cannot_judge(input, "no NUMA node was observed");
    if (nodes == 1)
        return log_rule(host, "there is only one node");
    judge_zone_reclaim(input, host, &roomy);
    for (size_t i = 0; i < facts->nodes.count; i++) {
        struct finding *finding;

        if (!measure_room(facts, i, &node) || node.id == roomy.id)
            continue;
        finding = finding_about(input, SUBJECT_NODE, show_count(node.id).text);
        if (is_below(finding, "share free or cached", node.left / node.total,
                     input->settings->node_full) &&
            has_room(input, finding, &roomy))
            judge_full(input, finding, &node, &roomy);
    }
}
