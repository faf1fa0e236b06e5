/* The top of /sys/kernel/mm/transparent_hugepage. */
#include "probes/counters/collector.h"

static int read_thp(struct collection *collection)
{
    struct thp_policy *thp = &collection->facts->thp;
    struct snapshot *samples = &collection->samples;
    int r = thp_policy_read_top(collection->root, thp);

    snapshot_count(samples, M_THP_MODE, LABELS(thp->enabled, thp->defrag, thp->shmem), 1);
    snapshot_whole(samples, M_THP_PAGE_SIZE, NULL, facts_thp_size(collection->facts));
    snapshot_whole(samples, M_THP_ZERO_PAGE, NULL, thp->use_zero_page);
    snapshot_whole(samples, M_THP_SHRINK_UNDERUSED, NULL, thp->shrink_underused);
    return r;
}

/* The record starts each reading without the modes by size, which the collector mthp then adds. */
const struct collector thp_collector = { read_thp, RECORD(thp) };
