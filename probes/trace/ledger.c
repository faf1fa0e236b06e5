#include "probes/trace/ledger.h"

#include "lib/hash.h"
#include "probes/cgroup/identity.h"

/* Seconds until a scraper counts as new again. Prometheus looks back only five minutes. */
#define SCRAPER_MEMORY 900

const char *const kind_names[KINDS] = { "compaction", "reclaim", "memcg_reclaim", "collapse" };

static void add_sum(struct stall_sum *sum, struct stall_sum more)
{
    sum->count += more.count;
    sum->nanoseconds += more.nanoseconds;
    sum->gained += more.gained;
    sum->order = more.order ?: sum->order;
}

static bool is_empty(struct stall_sum sum)
{
    return !sum.count && !sum.nanoseconds && !sum.gained;
}

static double seconds_of(struct stall_sum sum)
{
    return (double)sum.nanoseconds / 1e9;
}

/* In seconds. A collapse is not timed, and weighs as much as a stall of 10 ms. */
static double weight(const struct ledger_row *row)
{
    return row->kind == KIND_COLLAPSE ? (double)row->total.count / 100 : seconds_of(row->total);
}

static int heaviest_first(const void *a, const void *b)
{
    return (weight(a) < weight(b)) - (weight(a) > weight(b));
}

static void free_row(struct ledger_row *row)
{
    free(row->comm);
    free(row->cgroup);
}

void ledger_free(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->count; i++)
        free_row(&ledger->rows[i]);
    free(ledger->rows);
}

/* Idle rows are evicted first, or the heavy tasks of the past would keep all the rows. */
static double keep_priority(const struct ledger *ledger, const struct ledger_row *row)
{
    bool idle = is_empty(row->pending) && ledger->updated - row->last_active > ledger->expiry;

    return row->first_scrape ? INFINITY : idle ? -1 / weight(row) : weight(row);
}

/* Frees a row without a series. There is one, as series are fewer than rows. */
static struct ledger_row *evict_row(struct ledger *ledger)
{
    struct ledger_row *lightest = ledger->rows;

    for (struct ledger_row *other = lightest; other < ledger->rows + ledger->count; other++)
        if (keep_priority(ledger, other) < keep_priority(ledger, lightest))
            lightest = other;
    add_sum(&ledger->rest[lightest->kind], lightest->total);
    add_sum(&ledger->rest_series[lightest->kind], lightest->pending);
    assert(!lightest->first_scrape);
    free_row(lightest);
    return lightest;
}

void ledger_add(struct ledger *ledger, enum trace_kind kind, const char *comm, const char *cgroup,
                struct stall_sum sum)
{
    struct ledger_row added = { kind, clean_dup(comm), clean_dup(cgroup), sum, sum };

    for (size_t i = 0; i < ledger->count; i++) {
        struct ledger_row *row = &ledger->rows[i];

        if (row->kind == kind && streq(row->comm, added.comm) && streq(row->cgroup, added.cgroup)) {
            add_sum(&row->total, sum);
            add_sum(&row->pending, sum);
            free_row(&added);
            return;
        }
    }
    if (ledger->count < TRACER_KEPT_TASKS)
        *APPEND(ledger->rows, ledger->count) = added;
    else
        *evict_row(ledger) = added;
}

void ledger_add_unnamed(struct ledger *ledger, enum trace_kind kind, struct stall_sum sum)
{
    add_sum(&ledger->rest[kind], sum);
    add_sum(&ledger->rest_series[kind], sum);
}

/* A series is never taken away to make room, as that would lose counts between scrapes. So that a
 * crowd of light tasks cannot shut out a heavy one, the later places need more weight. */
static bool gets_series(const struct ledger_row *row, unsigned used, unsigned limit)
{
    double needed = 4 * used >= 3 * limit ? 1 : 2 * used >= limit ? 0.1 : 0;

    return used < limit && weight(row) >= needed;
}

void ledger_update(struct ledger *ledger, double now)
{
    const unsigned limit[2] = { ledger->max_series, ledger->max_series / 2 };
    unsigned used[2] = { 0, 0 };
    bool any_candidate = false;

    ledger->updated = now;
    for (size_t i = 0; i < ledger->count; i++) {
        struct ledger_row *row = &ledger->rows[i];

        if (!is_empty(row->pending)) {
            row->last_active = now;
            any_candidate |= !row->first_scrape;
        } else if (now - row->last_active > ledger->expiry) {
            row->first_scrape = 0;
        }
        used[row->kind == KIND_COLLAPSE] += row->first_scrape != 0;
    }
    if (any_candidate)
        qsort(ledger->rows, ledger->count, sizeof *ledger->rows, heaviest_first);
    for (size_t i = 0; i < ledger->count; i++) {
        struct ledger_row *row = &ledger->rows[i];
        bool pool = row->kind == KIND_COLLAPSE;

        if (is_empty(row->pending))
            continue;
        if (!row->first_scrape && gets_series(row, used[pool], limit[pool])) {
            row->first_scrape = ledger->scrapes + 1;
            row->series = (struct stall_sum){ 0 };
            used[pool]++;
        }
        add_sum(row->first_scrape ? &row->series : &ledger->rest_series[row->kind], row->pending);
        row->pending = (struct stall_sum){ 0 };
    }
}

/* Notes a scrape, and returns the number of this scraper's last one. A new scraper has no earlier
 * sample of anything, so it counts as having seen all. */
static uint64_t note_scrape(struct ledger *ledger, const char *name, double now)
{
    uint64_t hash = hash_bytes(0, name, strlen(name)), last = UINT64_MAX;
    struct scraper *slot = ledger->scrapers;

    for (struct scraper *other = slot; other < ledger->scrapers + LEDGER_SCRAPERS; other++) {
        if (other->last_scrape && other->hash == hash) {
            slot = other;
            last = now - slot->last_time < SCRAPER_MEMORY ? slot->last_scrape : last;
            break;
        }
        if (other->last_scrape < slot->last_scrape)
            slot = other;
    }
    *slot = (struct scraper){ hash, ++ledger->scrapes, now };
    return last;
}

static struct task_total total_of(enum trace_kind kind, const struct ledger_row *row,
                                  struct stall_sum sum)
{
    return (struct task_total){
        kind,       row ? row->comm : "", row ? row->cgroup : "", sum.count, seconds_of(sum),
        sum.gained, (unsigned)sum.order
    };
}

struct task_total *ledger_series(const struct ledger *ledger, uint64_t seen, size_t *count)
{
    struct task_total *tasks = check_alloc(calloc(ledger->count + KINDS, sizeof *tasks));

    *count = 0;
    for (enum trace_kind kind = 0; kind < KINDS; kind++)
        tasks[(*count)++] = total_of(kind, NULL, ledger->rest_series[kind]);
    for (size_t i = 0; i < ledger->count; i++) {
        const struct ledger_row *row = &ledger->rows[i];

        if (row->first_scrape)
            tasks[(*count)++] = total_of(
                row->kind, row, row->first_scrape > seen ? (struct stall_sum){ 0 } : row->series);
    }
    return tasks;
}

void ledger_collect(struct ledger *ledger, struct snapshot *snapshot, const bool traced[KINDS],
                    const char *scraper, double now)
{
    uint64_t seen = scraper ? note_scrape(ledger, scraper, now) : UINT64_MAX;
    size_t count;
    CLEANUP(free_pointer) struct task_total *tasks = ledger_series(ledger, seen, &count);

    for (const struct task_total *task = tasks; task < tasks + count; task++) {
        const char *const *labels = LABELS(kind_names[task->kind], task->comm, task->cgroup);

        if (*task->cgroup)
            cgroup_add_info(task->cgroup, snapshot);
        if (traced[task->kind] && task->kind == KIND_COLLAPSE) {
            snapshot_count(snapshot, M_TASK_COLLAPSES, labels + 1, task->count);
        } else if (traced[task->kind]) {
            snapshot_count(snapshot, M_TASK_STALLS, labels, task->count);
            snapshot_real(snapshot, M_TASK_STALL_SECONDS, labels, task->seconds);
        }
    }
}

static int longest_first(const void *a, const void *b)
{
    const struct task_total *left = a, *right = b;

    return (left->seconds < right->seconds) - (left->seconds > right->seconds);
}

struct task_total *ledger_tasks(const struct ledger *ledger, size_t *count)
{
    struct task_total *tasks = check_alloc(calloc(ledger->count + STALL_KINDS, sizeof *tasks));

    *count = 0;
    for (size_t i = 0; i < ledger->count; i++)
        if (ledger->rows[i].kind != KIND_COLLAPSE)
            tasks[(*count)++] =
                total_of(ledger->rows[i].kind, &ledger->rows[i], ledger->rows[i].total);
    for (enum trace_kind kind = 0; kind < STALL_KINDS; kind++)
        if (!is_empty(ledger->rest[kind]))
            tasks[(*count)++] = total_of(kind, NULL, ledger->rest[kind]);
    qsort(tasks, *count, sizeof *tasks, longest_first);
    return tasks;
}
