#include "probes/trace/tracer.h"

#include <poll.h>

#include "probes/trace/task_table.h"
#include "probes/trace/totals.h"

struct tracer {
    struct trace_programs programs;
    struct task_table table;
    struct stall_sum unnamed[KINDS];         /* the part of totals->unnamed that the table has */
    struct stall stalls[TRACER_KEPT_STALLS]; /* a ring */
    uint64_t stall_count;
};

/* A path that is too deep or too long starts with "..." where its top is missing. */
static char *path_string(const struct raw_path *path)
{
    struct text text = { 0 };
    size_t end = MIN(path->length, sizeof path->names);

    text_put(&text, !path->whole ? "..." : end ? "" : "/");
    while (end) {
        const char *before = memrchr(path->names, '\0', end - 1);
        size_t start = before ? (size_t)(before - path->names) + 1 : 0;

        text_put(&text, "/");
        text_clean(&text, path->names + start);
        end = start;
    }
    return text.data;
}

static void free_stall(struct stall *stall)
{
    free(stall->comm);
    free(stall->cgroup);
}

static void take_stall(void *data, const struct raw_stall *raw)
{
    struct tracer *tracer = data;
    struct stall *stall = &tracer->stalls[tracer->stall_count++ % TRACER_KEPT_STALLS];

    free_stall(stall);
    *stall = (struct stall){
        .time = wall_clock() - (monotonic() - (double)raw->ended / 1e9),
        .seconds = (double)raw->nanoseconds / 1e9,
        .pid = raw->pid,
        .order = raw->order,
        .numa_node = raw->node,
        .kind = raw->kind,
        .outcome = outcome_name(&tracer->programs, raw->kind, raw->outcome),
        .comm = clean_dup(raw->comm),
        .cgroup = path_string(&raw->path),
    };
}

static void take_task(void *data, const struct task_key *key, const struct task_value *added)
{
    struct tracer *tracer = data;
    CLEANUP(free_pointer) char *cgroup = path_string(&added->path);

    task_table_add(&tracer->table, (enum trace_kind)key->kind, key->comm, cgroup, added->sum);
}

void tracer_adjust(struct tracer *tracer, const struct trace_config *config)
{
    programs_limit(&tracer->programs, config);
    tracer->table.max_series = config->max_series;
    tracer->table.expiry = config->expiry;
}

struct tracer *tracer_open(const struct trace_config *config, char note[REASON_SIZE])
{
    struct tracer *tracer = check_alloc(calloc(1, sizeof *tracer));

    tracer->programs = (struct trace_programs){ tracer, take_stall, take_task };
    if (programs_open(&tracer->programs, config, note))
        tracer_adjust(tracer, config);
    else
        tracer_close(&tracer);
    return tracer;
}

void tracer_close(struct tracer **tracer)
{
    if (!*tracer)
        return;
    programs_close(&(*tracer)->programs);
    task_table_free(&(*tracer)->table);
    for (size_t i = 0; i < TRACER_KEPT_STALLS; i++)
        free_stall(&(*tracer)->stalls[i]);
    free(*tracer);
    *tracer = NULL;
}

void tracer_read(struct tracer *tracer)
{
    programs_read(&tracer->programs);
    for (enum trace_kind kind = 0; kind < KINDS; kind++) {
        struct stall_sum now = tracer->programs.totals->unnamed[kind],
                         *had = &tracer->unnamed[kind];

        task_table_add_unnamed(&tracer->table, kind,
                               (struct stall_sum){ now.count - had->count,
                                                   now.nanoseconds - had->nanoseconds,
                                                   now.gained - had->gained });
        *had = now;
    }
    task_table_update(&tracer->table, monotonic());
}

int tracer_fd(const struct tracer *tracer)
{
    return tracer->programs.events_fd;
}

bool tracer_wait(struct tracer *tracer, int fd, double seconds)
{
    struct pollfd watched[] = { { tracer ? tracer_fd(tracer) : -1, POLLIN }, { fd, POLLIN } };
    double end = monotonic() + seconds;

    while (seconds > 0) {
        if (poll(watched, LENGTH(watched), (int)ceil(fmin(seconds, 3600) * 1000)) < 0)
            return false;
        if (watched[0].revents)
            tracer_read(tracer);
        if (watched[1].revents)
            return true;
        seconds = end - monotonic();
    }
    return false;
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
    task_table_collect(&tracer->table, snapshot, traced, scraper, monotonic());
}

const struct stall *tracer_next_stall(const struct tracer *tracer, uint64_t *cursor)
{
    if (*cursor >= tracer->stall_count)
        return NULL;
    if (tracer->stall_count - *cursor > TRACER_KEPT_STALLS)
        *cursor = tracer->stall_count - TRACER_KEPT_STALLS;
    return &tracer->stalls[(*cursor)++ % TRACER_KEPT_STALLS];
}

struct task_total *tracer_tasks(const struct tracer *tracer, size_t *count)
{
    return task_table_tasks(&tracer->table, count);
}

struct task_total *tracer_take_changes(struct tracer *tracer, size_t *count)
{
    return task_table_take(&tracer->table, count);
}

bool tracer_durations(const struct tracer *tracer, enum trace_kind kind, double counts[BUCKETS])
{
    const struct trace_totals *totals = tracer->programs.totals;
    const struct duration_histogram *histogram =
        kind == KIND_COMPACTION ? &totals->compaction[ORIGIN_DIRECT] : &totals->reclaim[kind];

    assert(kind < STALL_KINDS);
    for (size_t i = 0; i < BUCKETS; i++)
        counts[i] = (double)histogram->buckets[i];
    return tracer->programs.attached[kind];
}
