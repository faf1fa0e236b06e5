#include "probes/trace/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fnmatch.h>
#include <malloc.h>
#include <sys/capability.h>

#include "lib/privileges.h"
#include "probes/host/root.h"
#include "probes/trace/trace.skel.h"

/* A tracepoint whose signature matches none of the patterns counts as missing, since reading it
 * would give wrong numbers. An end comes before its beginning, so that no span is left open. */
static const struct trace_hook {
    const char *program;
    enum trace_feature feature;
    const char *signatures;
    bool only_without_control;
} hooks[] = {
    { "woken_end", FEATURE_COMPACTION, "*", true },
    { "woken_begin", FEATURE_COMPACTION, "*", true },
    { "compaction_end", FEATURE_COMPACTION, "pnnni|nnnnni" },
    { "compaction_begin", FEATURE_COMPACTION, "pnnn|nnnnn" },
    { "compaction_deferred", FEATURE_COMPACTION, "pi" },
    { "compaction_attempt", FEATURE_COMPACTION, "*" },
    { "reclaim_end", FEATURE_RECLAIM, "n*" },
    { "reclaim_begin", FEATURE_RECLAIM, "i*|ni*" },
    { "memcg_end", FEATURE_MEMCG_RECLAIM, "n*" },
    { "memcg_begin", FEATURE_MEMCG_RECLAIM, "*" },
    { "kcompactd_wake", FEATURE_KCOMPACTD, "*" },
    { "kswapd_wake", FEATURE_KSWAPD, "iii*" },
    { "scan", FEATURE_KHUGEPAGED, "p?iiii|p?niiii" },
    { "collapse", FEATURE_KHUGEPAGED, "pii*" },
    { "file_scan", FEATURE_FILE_SCANS, "p??iii" },
    { "file_collapse", FEATURE_FILE_COLLAPSES, "p?????ii" },
    { "migration", FEATURE_MIGRATION, "nn??|nnnnn??|nnnnnn??" },
    { "fallback", FEATURE_FALLBACKS, "piiii" },
};
_Static_assert(LENGTH(hooks) <= MAX_HOOKS, "a link for each hook");

static struct bpf_program *program_of(const struct trace_programs *programs,
                                      const struct trace_hook *hook)
{
    return bpf_object__find_program_by_name(programs->skeleton->obj, hook->program);
}

static bool is_needed(const struct trace_programs *programs, const struct trace_hook *hook)
{
    return programs->attached[hook->feature] &&
           !(hook->only_without_control && programs->layout.passes_control);
}

static const char *tracepoint_of(const struct trace_programs *programs,
                                 const struct trace_hook *hook)
{
    return skip_prefix(bpf_program__section_name(program_of(programs, hook)), "raw_tp/");
}

static void drop_feature(struct trace_programs *programs, const struct trace_hook *hook,
                         const char *why, struct text *lacking)
{
    programs->attached[hook->feature] = false;
    text_printf(lacking, "%s%s (%s: %s)", lacking->length ? ", " : "", feature_names[hook->feature],
                tracepoint_of(programs, hook), why);
}

static void choose_programs(struct trace_programs *programs, const struct btf *btf,
                            struct text *lacking)
{
    for (const struct trace_hook *hook = hooks; hook < hooks + LENGTH(hooks); hook++) {
        struct signature signature;
        char pattern[64];

        if (!is_needed(programs, hook))
            continue;
        signature = kernel_signature(btf, tracepoint_of(programs, hook));
        FORMAT(pattern, "@(%s)", hook->signatures);
        if (!*signature.letters)
            drop_feature(programs, hook, "not in this kernel", lacking);
        else if (fnmatch(pattern, signature.letters, FNM_EXTMATCH) != 0)
            drop_feature(programs, hook, "unknown arguments", lacking);
    }
    for (const struct trace_hook *hook = hooks; hook < hooks + LENGTH(hooks); hook++)
        bpf_program__set_autoload(program_of(programs, hook), is_needed(programs, hook));
}

/* Returns a negative errno if the kernel has no BTF. */
static int adapt_to_kernel(struct trace_programs *programs, struct text *lacking)
{
    struct btf *btf = btf__load_vmlinux_btf();
    struct stat namespace = { 0 };
    struct root root;

    if (!btf)
        return -errno;
    if (root_open_live(&root, "/proc", "/sys") == 0)
        root_stat(&root, "proc/self/ns/pid", &namespace);
    root_close(&root);
    programs->layout = kernel_layout(btf);
    programs->skeleton->rodata->setup = (struct trace_setup){
        .layout = programs->layout,
        .own_namespace = namespace.st_ino,
        .own_pid = (__u64)getpid(),
        .own_uid = getuid(),
        .memory_controller = kernel_enum_value(btf, "cgroup_subsys_id", "memory_cgrp_id"),
        /* A THP is what one page of 8-byte table entries maps. */
        .thp_order = __builtin_ctz((unsigned)getpagesize() / 8),
        .deferred_outcome = kernel_enum_value(btf, "compact_result", "COMPACT_DEFERRED"),
        .success_outcome = kernel_enum_value(btf, "compact_result", "COMPACT_SUCCESS"),
    };
    kernel_enum_names(btf, "compact_result", "COMPACT_", programs->outcomes, OUTCOMES);
    kernel_enum_names(btf, "scan_result", "SCAN_", programs->scan_results, SCAN_RESULTS);
    kernel_enum_names(btf, "migrate_reason", "MR_", programs->migrate_reasons, MIGRATE_REASONS);
    kernel_enum_names(btf, "migratetype", "MIGRATE_", programs->migrate_types, MIGRATE_TYPES);
    choose_programs(programs, btf, lacking);
    btf__free(btf);
    return 0;
}

static bool attach(struct trace_programs *programs, struct text *lacking)
{
    bool any = false;

    for (size_t i = 0; i < LENGTH(hooks); i++) {
        if (!is_needed(programs, &hooks[i]))
            continue;
        programs->links[i] = bpf_program__attach(program_of(programs, &hooks[i]));
        if (!programs->links[i])
            drop_feature(programs, &hooks[i], strerror(errno), lacking);
    }
    for (size_t i = 0; i < LENGTH(hooks); i++) {
        if (!programs->attached[hooks[i].feature]) {
            bpf_link__destroy(programs->links[i]);
            programs->links[i] = NULL;
        }
        any |= programs->links[i] != NULL;
    }
    return any;
}

void programs_limit(struct trace_programs *programs, const struct trace_config *config)
{
    programs->skeleton->bss->limits =
        (struct event_limits){ (__u64)(config->threshold * 1e9), config->event_rate };
}

/* A shorter record only wakes the reader. */
static int on_record(void *data, void *record, size_t size)
{
    const struct trace_programs *programs = data;

    if (size >= sizeof(struct raw_stall))
        programs->on_stall(programs->data, record);
    return 0;
}

bool programs_open(struct trace_programs *programs, const struct trace_config *config,
                   char note[REASON_SIZE])
{
    CLEANUP(text_free) struct text lacking = { 0 };
    int r;

    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return set_error(note,
                         "it needs CAP_BPF and CAP_PERFMON: run as root, or grant them with "
                         "AmbientCapabilities= in the unit or `setcap cap_bpf,cap_perfmon=ep`");
    for (int i = 0; i < FEATURES; i++)
        programs->attached[i] = programs->wanted[i] = i != FEATURE_FALLBACKS || config->fallbacks;
    /* libbpf explains a failure over many lines, where one is wanted. */
    if (!getenv("THPMON_LIBBPF_LOG"))
        libbpf_set_print(NULL);
    programs->skeleton = check_alloc(trace__open());
    programs_limit(programs, config);
    if (adapt_to_kernel(programs, &lacking) < 0)
        return set_error(note, "it needs a kernel with BTF (CONFIG_DEBUG_INFO_BTF), and "
                               "/sys/kernel/btf/vmlinux cannot be read");
    r = trace__load(programs->skeleton);
    malloc_trim(0); /* the kernel's BTF took several megabytes of heap */
    if (r < 0)
        return set_error(note, "the kernel refused the BPF programs (%s): %s", strerror(-r),
                         r == -EPERM
                             ? "allow the bpf system call, outside any user namespace, and before "
                               "Linux 5.11 allow 16 MiB of locked memory"
                             : "they need Linux 5.8; set THPMON_LIBBPF_LOG=1 for details");
    programs->totals = &programs->skeleton->bss->totals;
    programs->events_fd = bpf_map__fd(programs->skeleton->maps.events);
    programs->ring = ring_buffer__new(programs->events_fd, on_record, programs, NULL);
    if (!programs->ring)
        return set_error(note, "cannot map its ring buffer: %s", strerror(errno));
    r = attach(programs, &lacking);
    snprintf(note, REASON_SIZE, "%s", text_string(&lacking));
    return r;
}

void programs_close(struct trace_programs *programs)
{
    ring_buffer__free(programs->ring);
    for (size_t i = 0; i < LENGTH(hooks); i++)
        bpf_link__destroy(programs->links[i]);
    trace__destroy(programs->skeleton);
}

void programs_read(struct trace_programs *programs)
{
    volatile struct task_mailbox *mailbox = &programs->skeleton->bss->mailbox;
    int map = bpf_map__fd(programs->skeleton->maps.tasks);
    struct task_key keys[TASK_ROWS];
    uint64_t ended = mailbox->epoch;
    size_t count = 0;

    ring_buffer__consume(programs->ring);
    if (mailbox->inserted == mailbox->removed)
        return;
    __atomic_store_n(&mailbox->epoch, ended + 1, __ATOMIC_SEQ_CST);
    while (count < TASK_ROWS &&
           bpf_map_get_next_key(map, count ? &keys[count - 1] : NULL, &keys[count]) == 0)
        count++;
    /* A program takes less time than that walk. If one is still writing, the next read takes its
     * epoch. */
    for (const struct task_key *key = keys; key < keys + count; key++) {
        struct task_value value;

        if (key->epoch > ended || (key->epoch == ended && mailbox->writers[ended & 1]) ||
            bpf_map_lookup_elem(map, key, &value) < 0 || bpf_map_delete_elem(map, key) < 0)
            continue;
        mailbox->removed++;
        programs->on_task(programs->data, key, &value);
    }
}
