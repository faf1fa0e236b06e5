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

static void add_zone(struct snapshot *samples, const struct memory_zone *zone, size_t orders,
                     double thp_order)
{
    struct word node = show_count(zone->node);

    for (size_t order = 0; order < orders; order++)
        snapshot_count(samples, M_FREE_BLOCKS,
                       LABELS(node.text, zone->name, show_count(order).text),
                       zone->free_blocks[order]);
    if (thp_order < (double)orders)
        snapshot_real(samples, M_UNUSABLE_FREE, LABELS(node.text, zone->name),
                      unusable_ratio(zone_free_pages(zone, (size_t)thp_order),
                                     zone_free_pages(zone, orders)));
}

static int read_buddyinfo(struct collection *collection)
{
    struct root *root = collection->root;
    size_t orders = 0;
    char *rest;
    int r = root_read(root, ROOT_KEEP_OPEN, &rest, "proc/buddyinfo");

    if (r < 0)
        return r;
    for (const char *line; (line = next_line(&rest));) {
        struct memory_zone *zone = list_append(collection->lists, sizeof *zone);
        size_t found = parse_zone(line, zone);

        if (!found)
            return root_garbled(root, "expected a node, a zone and counts at \"%.40s\"", line);
        if (orders && found != orders)
            return root_garbled(root, "has rows of %zu and %zu orders", orders, found);
        orders = found;
        add_zone(&collection->samples, zone, orders, facts_thp_order(collection->facts));
    }
    collection->facts->zones =
        (struct memory_zones){ LIST_ITEMS(collection->lists[0], struct memory_zone), orders };
    return orders ? 0 : root_garbled(root, "is empty");
}

const struct collector buddyinfo_collector = { read_buddyinfo, RECORD(zones) };
