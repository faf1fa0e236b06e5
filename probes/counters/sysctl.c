/* The sysctls that steer compaction and NUMA balancing. */
#include "probes/counters/collector.h"

int collect_sysctl(struct counters *counters, struct snapshot *snapshot)
{
    static const struct scalar sysctls[] = {
        { "vm/compaction_proactiveness", M_SYSCTL_PROACTIVENESS, AS_IS },
        { "vm/compact_unevictable_allowed", M_SYSCTL_UNEVICTABLE, AS_IS },
        { "vm/extfrag_threshold", M_SYSCTL_EXTFRAG, AS_IS },
        { "vm/defrag_mode", M_SYSCTL_DEFRAG_MODE, AS_IS },
        { "vm/watermark_boost_factor", M_SYSCTL_WATERMARK_BOOST, AS_IS },
        { "vm/watermark_scale_factor", M_SYSCTL_WATERMARK_SCALE, AS_IS },
        { "vm/zone_reclaim_mode", M_SYSCTL_ZONE_RECLAIM, AS_IS },
        { "kernel/numa_balancing", M_SYSCTL_NUMA_BALANCING, AS_IS },
        { "vm/min_free_kbytes", M_SYSCTL_MIN_FREE, KIBIBYTES },
        { 0 },
    };

    return at_least_one(collect_scalars(counters->root, snapshot, "proc/sys", sysctls, NULL));
}
