/* Loading the BPF programs, and attaching those that this kernel has tracepoints for. */
#pragma once

#include "probes/trace/kernel.h"
#include "probes/trace/tracer.h"

enum feature {
    FEATURE_COMPACTION,
    FEATURE_RECLAIM,
    FEATURE_MEMCG_RECLAIM,
    FEATURE_KCOMPACTD,
    FEATURE_KHUGEPAGED,
    FEATURE_FILE_SCANS,
    FEATURE_FILE_COLLAPSES,
    FEATURE_MIGRATION,
    FEATURE_FALLBACKS,
    FEATURES
};
extern const char *const feature_names[FEATURES];

#define MAX_HOOKS 20

struct programs {
    struct trace *skeleton;
    struct bpf_link *links[MAX_HOOKS];
    bool wanted[FEATURES], attached[FEATURES];
    struct layout layout;

    /* The kernel writes these while they are read. */
    const struct totals *totals;
    volatile struct mailbox *mailbox;
    int tasks_fd, events_fd;

    struct enum_name outcomes[OUTCOMES], scan_results[SCAN_RESULTS];
    struct enum_name migrate_reasons[MIGRATE_REASONS], migrate_types[MIGRATE_TYPES];
};

/* Returns whether anything is attached; `note` is as for tracer_open. Close them either way. */
bool programs_open(struct programs *programs, const struct trace_config *config,
                   char note[REASON_SIZE]);
void programs_close(struct programs *programs);

/* Sets which stalls become events. */
void programs_limit(struct programs *programs, const struct trace_config *config);
