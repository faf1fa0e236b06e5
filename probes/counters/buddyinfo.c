/* /proc/buddyinfo: "Node 0, zone   Normal    311    104     36     22      4". */
#include "probes/counters/collector.h"

/* Returns the number of orders, or 0 if the line is garbled. */
static size_t parse_zone(const char *at, struct memory_zone *zone)
{
    size_t length, orders;

    if (!(at = skip_prefix(at, "Node")) || scan_count(&at, &zone->node) < 0 ||
        !(at = skip_prefix(at, ", zone ")))
        return 0;
    at += strspn(at, " ");
    length = strcspn(at, " ");
    if (*at < 'A' || *at > 'Z' || length >= sizeof zone->name)
        return 0;
    *(char *)mempcpy(zone->name, at, length) = '\0';
    at += length;
    for (orders = 0; *at; orders++)
        if (orders == MAX_ORDERS || scan_count(&at, &zone->free_blocks[orders]) < 0)
            return 0;
    return orders;
}

static int read_buddyinfo(struct collection *collection)
{
    struct memory_zones *zones = &collection->facts->zones;
    struct root *root = collection->root;
    char *rest, *line;
    int r = root_read(root, ROOT_KEEP_OPEN, &rest, "proc/buddyinfo");

    if (r < 0)
        return r;
    for (; (line = next_line(&rest)); zones->count++) {
        size_t orders = parse_zone(line, list_append(collection->lists, sizeof *zones->zone));

        if (!orders)
            return root_garbled(root, "expected a node, a zone and counts at \"%.40s\"", line);
        if (zones->count && orders != zones->orders)
            return root_garbled(root, "has rows of %zu and %zu orders", zones->orders, orders);
        zones->orders = orders;
    }
    zones->zone = LIST_ITEMS(collection->lists[0]);
    return zones->count ? 0 : root_garbled(root, "is empty");
}

static void add_samples(const struct collection *collection, struct snapshot *snapshot)
{
    const struct memory_zones *zones = &collection->facts->zones;
    double thp_order = facts_thp_order(collection->facts);
    struct word order_labels[MAX_ORDERS];

    for (size_t order = 0; order < zones->orders; order++)
        order_labels[order] = show_count(order);
    for (size_t i = 0; i < zones->count; i++) {
        const struct memory_zone *zone = &zones->zone[i];
        struct word node = show_count(zone->node);

        for (size_t order = 0; order < zones->orders; order++)
            snapshot_count(snapshot, M_FREE_BLOCKS,
                           LABELS(node.text, zone->name, order_labels[order].text),
                           zone->free_blocks[order]);
        if (thp_order < (double)zones->orders)
            snapshot_real(snapshot, M_UNUSABLE_FREE, LABELS(node.text, zone->name),
                          unusable_ratio(zone_free_pages(zone, (size_t)thp_order),
                                         zone_free_pages(zone, zones->orders)));
    }
}

const struct collector buddyinfo_collector = { read_buddyinfo, add_samples, RECORD(zones) };
