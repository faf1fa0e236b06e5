/* What is traced. The BPF programs and the tracer's users both include this. */
#pragma once

#include "probes/process/round_name.h"

/* The kinds of stall index the arrays that BPF shares with the loader. */
#define STALL_KINDS 3

enum trace_kind {
    KIND_COMPACTION = 0,
    KIND_RECLAIM = 1,
    KIND_MEMCG_RECLAIM = 2,

    /* Not stalls, but counted by task like them. */
    KIND_COLLAPSE = STALL_KINDS,
    KIND_KSWAPD_WAKE, /* by a request for more than one page; it has no series */
    KINDS
};

/* Of the histograms: upper bounds in nanoseconds. One more bucket takes the rest. */
#define BUCKET_BOUNDS                                                                              \
    100000, 300000, 1000000, 3000000, 10000000, 30000000, 100000000, 300000000, 1000000000
#define BUCKETS 10
