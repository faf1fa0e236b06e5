/* The sysctls that steer compaction and NUMA balancing. */
#include "probes/counters/fields.h"

#define AT(member) offsetof(struct sysctls, member)
const struct field sysctl_fields[] = {
    { "vm/compaction_proactiveness", AT(compaction_proactiveness), M_SYSCTL_PROACTIVENESS },
    { "vm/compact_unevictable_allowed", AT(compact_unevictable_allowed), M_SYSCTL_UNEVICTABLE },
    { "vm/extfrag_threshold", AT(extfrag_threshold), M_SYSCTL_EXTFRAG },
    { "vm/defrag_mode", AT(defrag_mode), M_SYSCTL_DEFRAG_MODE },
    { "vm/watermark_boost_factor", AT(watermark_boost_factor), M_SYSCTL_WATERMARK_BOOST },
    { "vm/watermark_scale_factor", AT(watermark_scale_factor), M_SYSCTL_WATERMARK_SCALE },
    { "vm/zone_reclaim_mode", AT(zone_reclaim_mode), M_SYSCTL_ZONE_RECLAIM },
    { "kernel/numa_balancing", AT(numa_balancing), M_SYSCTL_NUMA_BALANCING },
    { "vm/min_free_kbytes", AT(min_free), M_SYSCTL_MIN_FREE, KIBIBYTES },
    { 0 },
};

static int read_sysctls(struct collection *collection)
{
    int r = fields_read_files(&collection->facts->sysctl, sysctl_fields, collection->root,
                              ROOT_KEEP_OPEN, "proc/sys");

    fields_export(&collection->facts->sysctl, sysctl_fields, &collection->samples, NULL);
    return r;
}

const struct collector sysctl_collector = { read_sysctls, RECORD(sysctl) };
