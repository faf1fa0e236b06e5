/* What is traced. The BPF programs and the tracer's users both include this. */
#pragma once

#include "probes/process/round_name.h"

enum trace_kind {
    KIND_COMPACTION,
    KIND_RECLAIM,
    KIND_MEMCG_RECLAIM,
    KIND_COLLAPSE, /* not a stall, but counted by task like one */
    KINDS
};
#define STALL_KINDS KIND_COLLAPSE

/* Of the histograms: upper bounds in nanoseconds. One more bucket takes the rest. */
#define BUCKET_BOUNDS                                                                              \
    100000, 300000, 1000000, 3000000, 10000000, 30000000, 100000000, 300000000, 1000000000
#define BUCKETS 10
