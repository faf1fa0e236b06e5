/* /proc/uptime: "350735.47 234388.90". */
#include "probes/counters/collector.h"

static int read_uptime(struct collection *collection)
{
    uint64_t seconds;
    const char *at;
    char *text;
    int r = root_read(collection->root, ROOT_KEEP_OPEN, &text, "proc/uptime");

    if (r < 0)
        return r;
    at = text;
    if (scan_count(&at, &seconds) < 0 || (*at != '.' && *at != ' '))
        return root_garbled(collection->root, "does not start with a number of seconds");
    collection->facts->uptime = (double)seconds;
    snapshot_count(&collection->samples, M_UPTIME, NULL, seconds);
    return 0;
}

const struct collector uptime_collector = { read_uptime, RECORD(uptime) };
