/* What the BPF programs and their loader both see. Include it after a definition of __u64. */
#pragma once

#include "probes/trace/kinds.h"

#define COMM_SIZE 16
#define SCAN_SUCCEED 1 /* in every kernel that has the tracepoints */

/* A cgroup's path is stored as its names from the leaf upwards, each ending in NUL. No name starts
 * beyond PATH_ROOM, and the rest of the array lets the verifier see that the last one fits. */
#define PATH_DEPTH 24
#define PATH_ROOM 384
#define PATH_NAME_SIZE 256
struct raw_path {
    __u16 length;
    __u16 whole; /* it reaches the root */
    char names[PATH_ROOM + PATH_NAME_SIZE];
};

enum compaction_origin {
    ORIGIN_DIRECT,
    ORIGIN_KCOMPACTD,
    ORIGIN_PROACTIVE,
    ORIGIN_MANUAL,
    ORIGIN_SELF,
    ORIGINS
};

enum trace_loss {
    LOSS_RATE_LIMIT,
    LOSS_RING_FULL,
    LOSS_TASKS_FULL,
    LOSS_UNPAIRED,
    LOSSES
};

/* Room for each of the kernel's enums. Values beyond it share the last slot. */
#define OUTCOMES 12
#define SCAN_RESULTS 48
#define MIGRATE_REASONS 16
#define MIGRATE_TYPES 8

struct duration_histogram {
    __u64 buckets[BUCKETS];
    __u64 nanoseconds;
};

struct stall_sum {
    __u64 count, nanoseconds;
    __u64 gained; /* passes that made a block, or base pages that collapses added */
    __u64 order;  /* of the latest compaction, or 0 */
};

struct migration_counts {
    __u64 moved, failed;
    __u64 thp_moved, thp_failed, thp_split;
};

/* Lives in memory that the loader has mapped, so reading it takes no system call. */
struct trace_totals {
    struct duration_histogram compaction[ORIGINS];
    struct duration_histogram reclaim[STALL_KINDS];
    struct stall_sum outcomes[STALL_KINDS][2][OUTCOMES]; /* the middle index: of THP order */
    struct stall_sum unnamed[KINDS];                     /* what found no room in the task map */
    __u64 lost[LOSSES];
    __u64 kcompactd_wakeups, kcompactd_moved, kcompactd_failed;
    __u64 scans[SCAN_RESULTS], collapses[SCAN_RESULTS];
    struct migration_counts migrations[MIGRATE_REASONS];
    __u64 fallbacks[MIGRATE_TYPES][MIGRATE_TYPES][2]; /* wanted, taken, fragmenting */
};

/* The task map is a mailbox. To empty it the loader starts a new epoch, and takes the rows of
 * earlier ones once no program is writing to them. Rows cannot just accumulate: short-lived tasks
 * would fill the map, and deleting a row under a writer loses its count or gives it to another. */
#define TASK_ROWS 512
struct task_mailbox {
    __u64 epoch;
    __u64 writers[2]; /* programs at work, by the epoch's lowest bit */
    __u64 inserted, removed;
};

struct task_key {
    __u64 epoch, cgroup, kind;
    char comm[COMM_SIZE];
};

struct task_value {
    struct stall_sum sum;
    struct raw_path path;
};

/* In the ring buffer. A shorter record only asks the loader to empty the task map. */
struct raw_stall {
    __u64 ended, nanoseconds; /* CLOCK_MONOTONIC */
    int pid, order, node;
    __u16 kind, outcome;
    char comm[COMM_SIZE];
    struct raw_path path;
};

/* Where this kernel puts the arguments that have moved between versions, counted from 0. */
struct argument_layout {
    int passes_control; /* compaction's first argument is its compact_control */
    int compaction_status, reclaim_order;
    int scan_status, file_scan_status, file_collapse_status;
    int migrate_reason, migrate_counts_thps;
};

/* The loader may change these at any time. */
struct event_limits {
    __u64 threshold, event_rate;
};

/* Fixed before loading. */
struct trace_setup {
    struct argument_layout layout;
    __u64 own_namespace, own_pid, own_uid;
    int memory_controller; /* its index among the cgroup subsystems, or -1 */
    int thp_order;
    int deferred_outcome, success_outcome;
};
