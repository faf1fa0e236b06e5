/* kswapd evicts the page cache although much memory is free, because someone wants contiguous
 * blocks and the free memory has none. Nobody stalls, but the cache must be read again. */
#include "daemon/findings/blockers.h"
#include "daemon/findings/remedy.h"

#define AMPLE_SHARE 0.05   /* of a node, and */
#define AMPLE_WATERMARKS 3 /* of its high watermark, at which kswapd would stop */
#define LEAST_EVICTED (32.0 * MIB)
#define LEAST_OF_RAM 0.001 /* in a minute */

/* kswapd is at work for a good reason on a node that is full at any reading. */
static bool every_node_has_room(const struct rule_input *input)
{
    const struct facts *facts = input->facts;
    size_t judged = 0;

    for (const struct numa_node *node = facts->nodes.node;
         node < END_OF(facts->nodes.node, facts->nodes.count); node++) {
        const struct node_delta *recent = delta_node(&input->recent, node->id);
        const double ample =
            fmax(AMPLE_SHARE * (node->total - facts_node_pool_bytes(facts, node->id)),
                 AMPLE_WATERMARKS * facts_high_watermark(facts, node));

        if (!(node->total > 0))
            continue;
        if (!recent || !(recent->least_free >= ample))
            return false;
        judged++;
    }
    return judged;
}

/* The lowest order that nearly all free memory of some node is too scattered for, or NAN. */
static double lacking_order(const struct rule_input *input)
{
    const struct memory_zones *zones = &input->facts->zones;

    for (size_t order = 1; order < zones->orders; order++) {
        double small = 0, all = 0;

        for (const struct memory_zone *zone = zones->zone; zone < zones->zone + zones->count;
             zone++) {
            small += zone_free_pages(zone, order);
            all += zone_free_pages(zone, zones->orders);
            if (zone + 1 < zones->zone + zones->count && zone[1].node == zone->node)
                continue;
            if (all > 0 && small / all >= input->settings->unusable_share)
                return (double)order;
            small = all = 0;
        }
    }
    return NAN;
}

static void advise_on_asker(const struct rule_input *input, struct finding *finding, double order)
{
    const char *defrag = input->facts->thp.defrag;

    if (order >= facts_thp_order(input->facts) && skip_prefix(defrag, "defer"))
        advise_defrag(input->facts, &finding->steps, "Stop THP faults from waking kswapd:",
                      streq(defrag, "defer") ? "never" : "madvise");
    else
        advise_in_words(&finding->steps,
                        "End the requests for large blocks%s%s. They come from the kernel, for "
                        "socket buffers, a driver or a filesystem, so neither THP settings nor "
                        "more RAM will help.",
                        finding->process ? " that are made for " : "", finding->process ?: "");
}

static void describe(const struct rule_input *input, struct finding *finding, double evicted,
                     double lacking)
{
    const struct delta *recent = &input->recent;
    const struct task_delta *waker = top_task(recent->task, recent->task_count, TASK_KSWAPD_WAKES);
    const double order = waker ? waker->increase[TASK_WAKE_ORDER] : lacking;
    const struct blocker blocker = find_blocker(input, order, ANY_NODE);
    const struct word size = show_bytes(exp2(order) * facts_page_size(input->facts));
    char cause[REASON_SIZE];

    if (waker)
        FORMAT(cause,
               "It is woken by requests for contiguous blocks of order %.0f (%s), most of "
               "all by %s, and free memory is too scattered for those",
               order, size.text, waker->comm);
    else
        FORMAT(cause,
               "Free memory is too scattered for blocks of order %.0f (%s), and each request "
               "for one wakes it",
               order, size.text);
    finding_set(finding, SEVERITY_WARNING, "kswapd evicted %s %s, although %s is free. %s%s",
                show_bytes(evicted).text, during(input, recent).text,
                show_bytes(input->facts->memory.free).text, cause, blocker.sentence);
    if (waker)
        name_victim(finding, waker->comm, waker->cgroup);
    evidence(finding, "evicted_bytes", evicted);
    evidence(finding, "free_bytes", input->facts->memory.free);
    evidence(finding, "order", order);
    advise_on_asker(input, finding, order);
    if (blocker.kind)
        advise_on_blocker(input, finding, &blocker);
}

void judge_needless_reclaim(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;
    const struct delta *recent = &input->recent;
    const double evicted = recent->increase[KSWAPD_RECLAIMED] * facts_page_size(facts);
    const double least =
        fmax(LEAST_EVICTED, LEAST_OF_RAM * facts->memory.total * recent->seconds / 60);
    double lacking;

    if (!input->window)
        return cannot_judge(input, "needs %s of watching", show_seconds(LEAST_WINDOW).text);
    if (isnan(evicted) || !facts->zones.count || !facts->nodes.count)
        return cannot_judge(input, "no pgsteal_kswapd in /proc/vmstat, or no free memory by node");
    if (too_short(input, recent, LEAST_WINDOW) || !reaches(host, "bytes evicted", evicted, least))
        return;
    if (!every_node_has_room(input))
        return log_rule(host, "a node was short of free memory");

    /* A job that fills memory and ends between two readings leaves large blocks behind. */
    if (isnan(lacking = lacking_order(input)) ||
        recent->increase[DIRECTLY_RECLAIMED] > recent->increase[KSWAPD_RECLAIMED])
        return log_rule(host, "large blocks are free, or tasks had to reclaim too");
    describe(input, host, evicted, lacking);
}
