/* /proc/pressure/memory. With PSI off the file is absent, or opens and fails to read. */
#include "probes/counters/collector.h"

static int add_kind(struct collection *collection, const char *text, const char *kind,
                    struct pressure *pressure)
{
    if (parse_pressure(text, kind, pressure) < 0)
        return root_garbled(collection->root, "has no whole \"%s\" line", kind);
    snapshot_real(&collection->samples, M_PRESSURE_SECONDS, LABELS(kind), pressure->seconds);
    snapshot_real(&collection->samples, M_PRESSURE_RATIO, LABELS(kind), pressure->recent_ratio);
    return 0;
}

static int read_pressure(struct collection *collection)
{
    char *text;
    int r = root_read(collection->root, ROOT_KEEP_OPEN, &text, "proc/pressure/memory");

    r = r ?: add_kind(collection, text, "some", &collection->facts->pressure.some);
    return r ?: add_kind(collection, text, "full", &collection->facts->pressure.full);
}

const struct collector pressure_collector = { read_pressure, RECORD(pressure) };
