/* Loading the BPF programs, and attaching those that this kernel has tracepoints for. */
#pragma once

#include "probes/trace/kernel.h"
#include "probes/trace/tracer.h"

enum trace_feature {
    FEATURE_COMPACTION,
    FEATURE_RECLAIM,
    FEATURE_MEMCG_RECLAIM,
    FEATURE_KCOMPACTD,
    FEATURE_KSWAPD,
    FEATURE_KHUGEPAGED,
    FEATURE_FILE_SCANS,
    FEATURE_FILE_COLLAPSES,
    FEATURE_MIGRATION,
    FEATURE_FALLBACKS,
    FEATURES
};
extern const char *const feature_names[FEATURES];

#define MAX_HOOKS 20

struct trace_programs {
    /* Set by the owner, who zeroes the rest. programs_read calls them. */
    void *data;
    void (*on_stall)(void *data, const struct raw_stall *stall);
    void (*on_task)(void *data, const struct task_key *key, const struct task_value *added);

    struct trace *skeleton;
    struct bpf_link *links[MAX_HOOKS];
    struct ring_buffer *ring;
    int events_fd;
    bool wanted[FEATURES], attached[FEATURES];
    struct argument_layout layout;
    const struct trace_totals *totals; /* the kernel writes these while they are read */
    struct enum_name outcomes[OUTCOMES], scan_results[SCAN_RESULTS];
    struct enum_name migrate_reasons[MIGRATE_REASONS], migrate_types[MIGRATE_TYPES];
};

/* Returns whether anything is attached; `note` is as for tracer_open. Close them either way. */
bool programs_open(struct trace_programs *programs, const struct trace_config *config,
                   char note[REASON_SIZE]);
void programs_close(struct trace_programs *programs);

/* Sets which stalls become events. */
void programs_limit(struct trace_programs *programs, const struct trace_config *config);

/* Empties the ring buffer and the task map. */
void programs_read(struct trace_programs *programs);
