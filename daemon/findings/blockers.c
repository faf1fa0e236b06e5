#include "daemon/findings/blockers.h"

#include "daemon/findings/remedy.h"

#define MOST_BLOCKS 0.6
#define FEWEST_FAILURES 20
#define FAILING_SHARE 0.8
#define AMPLE_ROOM 0.15

/* With so much free or in the cache, which makes way, only pages that cannot move make compaction
 * fail. */
static bool fails_with_room(const struct rule_input *input)
{
    const double *increase = input->recent.increase;
    const struct host_memory *memory = &input->facts->memory;

    return increase[COMPACT_FAILURES] >= FEWEST_FAILURES &&
           increase[COMPACT_FAILURES] >= FAILING_SHARE * increase[COMPACT_STALLS] &&
           facts_available_memory(input->facts) >= AMPLE_ROOM * memory->total;
}

static const struct block_census *find_census(const struct facts *facts, double order,
                                              uint64_t node)
{
    const struct block_census *worst = NULL;

    for (size_t i = 0; i < facts->blockers.count; i++) {
        const unsigned largest = facts->blockers.node[i].thp_order;
        const struct block_census *census =
            &facts->blockers.node[i]
                 .of_order[order >= 1 && order < largest ? (unsigned)order : largest];

        if ((node == ANY_NODE || facts->blockers.node[i].node == node) &&
            (!worst || census->unmovable > worst->unmovable))
            worst = census;
    }
    return worst;
}

static const struct cgroup *cgroup_by_id(const struct facts *facts, uint64_t id)
{
    FOR_EACH_CGROUP (cgroup, &facts->cgroups)
        if (id && cgroup->id == id && !streq(cgroup->path, "/"))
            return cgroup;
    return NULL;
}

/* The service with most of that, if it has at least a hundredth of RAM. */
static const struct cgroup *largest_holder(const struct facts *facts, size_t offset)
{
    const struct cgroup *largest = NULL;
    double most = facts->memory.total / 100;

    FOR_EACH_CGROUP (cgroup, &facts->cgroups) {
        double bytes = *(const double *)((const char *)cgroup + offset);

        if (cgroup->is_service && bytes > most && !streq(cgroup->path, "/")) {
            most = bytes;
            largest = cgroup;
        }
    }
    return largest;
}

static const struct cgroup *pinning_cgroup(const struct facts *facts)
{
    const struct service *most = NULL;

    for (size_t i = 0; i < facts->services.count; i++)
        if (facts->services.service[i].pinned > (most ? most->pinned : 0))
            most = &facts->services.service[i];
    return most ? cgroup_scan_find(&facts->cgroups, most->cgroup) : NULL;
}

static struct blocker from_census(const struct rule_input *input, const struct block_census *census)
{
    const struct facts *facts = input->facts;

    if (census->locked >= MOST_BLOCKS && facts->sysctl.compact_unevictable_allowed == 0)
        return (struct blocker){ BLOCKER_LOCKED, census->locked,
                                 cgroup_by_id(facts, census->user.cgroup) };
    if (census->unmovable >= MOST_BLOCKS && census->slab > census->unmovable / 2 &&
        census->slab > census->kernel.share)
        return (struct blocker){ BLOCKER_SLAB, census->unmovable,
                                 largest_holder(facts, offsetof(struct cgroup, slab)) };
    if (census->unmovable >= MOST_BLOCKS)
        return (struct blocker){ BLOCKER_KERNEL, census->unmovable,
                                 census->kernel.share > census->unmovable / 3
                                     ? cgroup_by_id(facts, census->kernel.cgroup)
                                     : NULL };
    /* No file shows which pages are pinned, but they are user pages that fail to migrate. */
    if (fails_with_room(input) && input->recent.increase[MIGRATION_FAILURES] >= FEWEST_FAILURES)
        return (struct blocker){ BLOCKER_PINNED, NAN,
                                 pinning_cgroup(facts)
                                     ?: census->user.share >= MOST_BLOCKS
                                        ? cgroup_by_id(facts, census->user.cgroup)
                                        : NULL };
    return (struct blocker){ BLOCKER_NONE, NAN };
}

static void describe(struct blocker *blocker, const struct facts *facts, bool has_census)
{
    static const char *const pages[] = {
        [BLOCKER_PINNED] = "pinned pages",
        [BLOCKER_KERNEL] = "unmovable kernel pages",
        [BLOCKER_SLAB] = "unmovable kernel pages of the slab",
        [BLOCKER_LOCKED] = "locked pages, which may not be moved",
    };
    CLEANUP(text_free) struct text text = { 0 };

    if (!isnan(blocker->share))
        text_printf(&text, ". %s of such blocks hold %s", show_percent(blocker->share).text,
                    pages[blocker->kind]);
    else
        text_printf(&text,
                    ". Compaction fails with %s available, so %s pages are likely in the way",
                    show_bytes(facts_available_memory(facts)).text,
                    has_census ? "pinned" : "unmovable or pinned");
    if (blocker->holder)
        text_printf(&text, has_census ? ", mostly of %s" : "; %s has most kernel memory",
                    cgroup_title(blocker->holder->path).text);
    FORMAT(blocker->sentence, "%s", text.data);
}

struct blocker find_blocker(const struct rule_input *input, double order, uint64_t node)
{
    const struct block_census *census = find_census(input->facts, order, node);
    struct blocker blocker = { BLOCKER_NONE, NAN };

    if (census)
        blocker = from_census(input, census);
    else if (input->window && fails_with_room(input))
        blocker = (struct blocker){ BLOCKER_KERNEL, NAN,
                                    largest_holder(input->facts, offsetof(struct cgroup, kernel)) };
    if (blocker.kind)
        describe(&blocker, input->facts, census);
    return blocker;
}

void advise_on_blocker(const struct rule_input *input, struct finding *finding,
                       const struct blocker *blocker)
{
    const double *increase = input->recent.increase;
    char action[CGROUP_PATH_SIZE + REASON_SIZE];

    if (!blocker->kind) {
        if (!(increase[COMPACT_FAILURES] >= FAILING_SHARE * increase[COMPACT_STALLS] &&
              increase[COMPACT_FAILURES] >= FEWEST_FAILURES))
            advise_more_compaction(input, finding);
        return;
    }
    evidence(finding, "spoiled_block_ratio", blocker->share);
    if (blocker->holder) {
        finding->holder = clean_dup(blocker->holder->path);
        evidence(finding, "holder_kernel_bytes", blocker->holder->kernel);
    }
    if (blocker->kind == BLOCKER_LOCKED)
        advise_number(&finding->steps,
                      "Let compaction move locked pages, at the cost of a minor fault each:",
                      "/proc/sys/vm/compact_unevictable_allowed", 1, 0);
    if (blocker->kind == BLOCKER_SLAB &&
        input->facts->memory.reclaimable_slab > input->facts->memory.total / 100)
        advise(&finding->steps,
               "Free the cached names and inodes, which are read again when needed. That leaves "
               "nothing to undo:",
               "echo 2 > /proc/sys/vm/drop_caches", NULL);
    if (blocker->holder)
        FORMAT(action, "Compacting more will not help. Have %s free those pages, or restart it.",
               cgroup_title(blocker->holder->path).text);
    else
        FORMAT(action,
               "Compacting more will not help. Free what holds those pages: look at slabtop, "
               "at drivers, and at VmPin in /proc/PID/status.%s",
               isnan(blocker->share) ? " As root, thpmon report takes a census of them." : "");
    advise(&finding->steps, action, NULL, NULL);
}
