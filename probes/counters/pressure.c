/* /proc/pressure/memory. With PSI off the file is absent, or opens and fails to read. */
#include "probes/counters/collector.h"

static int read_pressure(struct collection *collection)
{
    struct memory_pressure *pressure = &collection->facts->pressure;
    char *text;
    int r = root_read(collection->root, ROOT_KEEP_OPEN, &text, "proc/pressure/memory");

    if (r == 0 && parse_pressure(text, "some", &pressure->some) < 0)
        return root_garbled(collection->root, "has no whole \"some\" line");
    if (r == 0 && parse_pressure(text, "full", &pressure->full) < 0)
        return root_garbled(collection->root, "has no whole \"full\" line");
    return r;
}

static void add_kind(struct snapshot *snapshot, const char *kind, struct pressure pressure)
{
    snapshot_real(snapshot, M_PRESSURE_SECONDS, LABELS(kind), pressure.seconds);
    snapshot_real(snapshot, M_PRESSURE_RATIO, LABELS(kind), pressure.recent_ratio);
}

static void add_samples(const struct collection *collection, struct snapshot *snapshot)
{
    add_kind(snapshot, "some", collection->facts->pressure.some);
    add_kind(snapshot, "full", collection->facts->pressure.full);
}

const struct collector pressure_collector = { read_pressure, add_samples, RECORD(pressure) };
