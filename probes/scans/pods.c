/* The names of a node's pods. The daemon learns of new ones only through this. */
#include "probes/cgroup/pods.h"
#include "probes/counters/collector.h"

static int read_pods(struct collection *collection)
{
    const char *directory = collection->options->pod_links ?: "";
    const int r = pods_list(directory, &collection->lists[0]);

    if (r < 0)
        FORMAT(collection->root->error, "%.200s: %s", directory, strerror(-r));
    return r;
}

static void finish(struct collection *collection)
{
    pods_remember(LIST_ITEMS(collection->lists[0], struct pod_container));
}

const struct collector pods_collector = { read_pods, .finish = finish };
