/* /proc/buddyinfo: "Node 0, zone   Normal    311    104     36     22      4". */
#include "probes/counters/collector.h"

#define MAX_ORDERS 32

struct zone {
    struct word node;
    char name[16];
    uint64_t blocks[MAX_ORDERS];
    size_t orders;
};

static int parse_zone(const char *at, struct zone *zone)
{
    uint64_t node;
    size_t length;

    if (!(at = skip_prefix(at, "Node")) || scan_count(&at, &node) < 0 ||
        !(at = skip_prefix(at, ", zone ")))
        return -EBADMSG;
    zone->node = show_count(node);
    at += strspn(at, " ");
    length = strcspn(at, " ");
    if (*at < 'A' || *at > 'Z' || length >= sizeof zone->name)
        return -EBADMSG;
    *(char *)mempcpy(zone->name, at, length) = '\0';
    at += length;
    for (zone->orders = 0; *at; zone->orders++)
        if (zone->orders == MAX_ORDERS || scan_count(&at, &zone->blocks[zone->orders]) < 0)
            return -EBADMSG;
    return zone->orders ? 0 : -EBADMSG;
}

/* The kernel's unusable free space index, which is 1 for a zone with nothing free. */
static double unusable_ratio(const struct zone *zone, size_t thp_order)
{
    double all = 0, small = 0;

    for (size_t order = 0; order < zone->orders; order++) {
        all += ldexp((double)zone->blocks[order], (int)order);
        if (order < thp_order)
            small = all;
    }
    return all > 0 ? small / all : 1;
}

int collect_buddyinfo(struct counters *counters, struct snapshot *snapshot)
{
    const struct host *host = &counters->host;
    size_t orders = 0, thp_order = MAX_ORDERS;
    struct root *root = counters->root;
    char *rest, *line;
    int r = root_read(root, ROOT_KEEP_OPEN, &rest, "proc/buddyinfo");

    if (r < 0)
        return r;
    if (host->page_size && host->thp_size)
        thp_order = (size_t)__builtin_ctzll(host->thp_size / host->page_size);
    while ((line = next_line(&rest))) {
        struct zone zone;

        if (parse_zone(line, &zone) < 0)
            return root_garbled(root, "expected a node, a zone and counts at \"%.40s\"", line);
        if (orders && zone.orders != orders)
            return root_garbled(root, "has rows of %zu and %zu orders", orders, zone.orders);
        orders = zone.orders;
        for (size_t order = 0; order < orders; order++)
            snapshot_count(snapshot, M_FREE_BLOCKS,
                           LABELS(zone.node.text, zone.name, show_count(order).text),
                           zone.blocks[order]);
        if (thp_order < orders)
            snapshot_real(snapshot, M_UNUSABLE_FREE, LABELS(zone.node.text, zone.name),
                          unusable_ratio(&zone, thp_order));
    }
    return orders ? 0 : root_garbled(root, "is empty");
}
