#include "probes/counters/collector.h"

void *list_append(struct text *list, size_t size)
{
    void *item = memset(text_room(list, size), 0, size);

    list->length += size;
    return item;
}

void *collection_state(struct collection *collection, size_t size)
{
    if (size > collection->state.length)
        list_append(&collection->state, size - collection->state.length);
    return collection->state.data;
}

int list_nodes(struct collection *collection)
{
    return collection->node_ids->count ? 0 : host_nodes(collection->root, collection->node_ids);
}

bool numa_events_counted(struct root *root)
{
    uint64_t enabled;

    return root_read_count(root, ROOT_KEEP_OPEN, &enabled, "proc/sys/vm/numa_stat") < 0 || enabled;
}
