#include "probes/trace/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "probes/trace/ledger.h"
#include "probes/trace/totals.h"

struct tracer {
    struct programs programs;
    struct ring_buffer *ring;
    struct ledger ledger;
    struct tally unnamed[KINDS]; /* as far as the ledger has them */
    struct stall *stalls;        /* a ring */
    uint64_t stall_count;
};

/* A path that is too deep or too long starts with "..." where its top is missing. */
static void add_path(struct text *text, const struct raw_path *path)
{
    size_t end = MIN(path->length, sizeof path->names);

    text_put(text, !path->whole ? "..." : end ? "" : "/");
    while (end) {
        const char *before = memrchr(path->names, '\0', end - 1);
        size_t start = before ? (size_t)(before - path->names) + 1 : 0;

        text_put(text, "/");
        text_clean(text, path->names + start);
        end = start;
    }
}

static int take_stall(void *data, void *record, size_t size)
{
    struct tracer *tracer = data;
    const struct raw_stall *raw = record;
    CLEANUP(text_free) struct text comm = { 0 }, cgroup = { 0 };
    struct stall *stall;

    if (size < sizeof *raw)
        return 0;
    text_clean(&comm, raw->comm);
    add_path(&cgroup, &raw->path);
    stall = &tracer->stalls[tracer->stall_count % TRACER_KEPT_STALLS];
    if (tracer->stall_count++ >= TRACER_KEPT_STALLS) {
        free(stall->comm);
        free(stall->cgroup);
    }
    *stall = (struct stall){
        .time = wall_clock() - (monotonic() - (double)raw->ended / 1e9),
        .seconds = (double)raw->nanoseconds / 1e9,
        .pid = raw->pid,
        .order = raw->order,
        .numa_node = raw->node,
        .kind = kind_names[raw->kind],
        .outcome = outcome_name(&tracer->programs, raw->kind, raw->outcome),
        .comm = check_alloc(strdup(text_string(&comm))),
        .cgroup = check_alloc(strdup(text_string(&cgroup))),
    };
    return 0;
}

void tracer_adjust(struct tracer *tracer, const struct trace_config *config)
{
    programs_limit(&tracer->programs, config);
    tracer->ledger.max_series = config->max_series;
    tracer->ledger.expiry = config->expiry;
}

struct tracer *tracer_open(const struct trace_config *config, char note[REASON_SIZE])
{
    struct tracer *tracer = check_alloc(calloc(1, sizeof *tracer));

    if (programs_open(&tracer->programs, config, note)) {
        tracer_adjust(tracer, config);
        tracer->stalls = check_alloc(malloc(TRACER_KEPT_STALLS * sizeof *tracer->stalls));
        tracer->ring = ring_buffer__new(tracer->programs.events_fd, take_stall, tracer, NULL);
        if (tracer->ring)
            return tracer;
        snprintf(note, REASON_SIZE, "cannot map its ring buffer: %s", strerror(errno));
    }
    tracer_close(&tracer);
    return NULL;
}

void tracer_close(struct tracer **tracer)
{
    struct tracer *old = *tracer;

    if (!old)
        return;
    ring_buffer__free(old->ring);
    programs_close(&old->programs);
    ledger_free(&old->ledger);
    for (size_t i = 0; i < MIN(old->stall_count, TRACER_KEPT_STALLS); i++) {
        free(old->stalls[i].comm);
        free(old->stalls[i].cgroup);
    }
    free(old->stalls);
    free(old);
    *tracer = NULL;
}

static void take_row(struct tracer *tracer, const struct task_key *key)
{
    CLEANUP(text_free) struct text cgroup = { 0 };
    struct task_value value;

    if (bpf_map_lookup_elem(tracer->programs.tasks_fd, key, &value) < 0 ||
        bpf_map_delete_elem(tracer->programs.tasks_fd, key) < 0)
        return;
    tracer->programs.mailbox->removed++;
    add_path(&cgroup, &value.path);
    ledger_add(&tracer->ledger, (enum kind)key->kind, key->comm, cgroup.data, value.tally);
}

static void empty_mailbox(struct tracer *tracer)
{
    volatile struct mailbox *mailbox = tracer->programs.mailbox;
    struct task_key keys[TASK_ROWS];
    uint64_t ended = mailbox->epoch;
    size_t count = 0;

    if (mailbox->inserted == mailbox->removed)
        return;
    __atomic_store_n(&mailbox->epoch, ended + 1, __ATOMIC_SEQ_CST);
    while (count < TASK_ROWS &&
           bpf_map_get_next_key(tracer->programs.tasks_fd, count ? &keys[count - 1] : NULL,
                                &keys[count]) == 0)
        count++;
    /* A program takes less time than that walk. If one was held up, its epoch waits a turn. */
    for (size_t i = 0; i < count; i++)
        if (keys[i].epoch < ended || (keys[i].epoch == ended && !mailbox->writers[ended & 1]))
            take_row(tracer, &keys[i]);
}

void tracer_read(struct tracer *tracer)
{
    ring_buffer__consume(tracer->ring);
    empty_mailbox(tracer);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct tally now = tracer->programs.totals->unnamed[kind], *had = &tracer->unnamed[kind];

        ledger_add_unnamed(
            &tracer->ledger, kind,
            (struct tally){ now.count - had->count, now.nanoseconds - had->nanoseconds });
        *had = now;
    }
    ledger_settle(&tracer->ledger, monotonic());
}

int tracer_fd(const struct tracer *tracer)
{
    return tracer->programs.events_fd;
}

void tracer_collect(struct tracer *tracer, struct snapshot *snapshot, const char *scraper)
{
    const bool *attached = tracer->programs.attached;
    const bool traced[KINDS] = {
        attached[FEATURE_COMPACTION],
        attached[FEATURE_RECLAIM],
        attached[FEATURE_MEMCG_RECLAIM],
        attached[FEATURE_KHUGEPAGED] || attached[FEATURE_FILE_COLLAPSES],
    };

    tracer_read(tracer);
    totals_collect(&tracer->programs, snapshot);
    ledger_collect(&tracer->ledger, snapshot, traced, scraper, monotonic());
}

const struct stall *tracer_next_stall(const struct tracer *tracer, uint64_t *cursor)
{
    if (*cursor >= tracer->stall_count)
        return NULL;
    if (tracer->stall_count - *cursor > TRACER_KEPT_STALLS)
        *cursor = tracer->stall_count - TRACER_KEPT_STALLS;
    return &tracer->stalls[(*cursor)++ % TRACER_KEPT_STALLS];
}

struct staller *tracer_stallers(const struct tracer *tracer, size_t *count)
{
    return ledger_stallers(&tracer->ledger, count);
}
