#include "probes/trace/task_table.h"

#include "lib/hash.h"
#include "probes/cgroup/identity.h"

/* Seconds until a scraper counts as new again. Prometheus looks back only five minutes. */
#define SCRAPER_MEMORY 900

/* The tasks that one reading of the rules names. That bounds the memory of their window. */
#define MOST_TAKEN 100

const char *const kind_names[KINDS] = { "compaction", "reclaim", "memcg_reclaim", "collapse",
                                        "kswapd_wake" };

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

/* In seconds. What is not timed weighs as much as a stall of 10 ms. */
static double weight_of(enum trace_kind kind, struct stall_sum sum)
{
    return kind >= STALL_KINDS ? (double)sum.count / 100 : seconds_of(sum);
}

static double weight(const struct table_row *row)
{
    return weight_of(row->kind, row->total);
}

static int heaviest_first(const void *a, const void *b)
{
    return (weight(a) < weight(b)) - (weight(a) > weight(b));
}

static void free_row(struct table_row *row)
{
    free(row->comm);
    free(row->cgroup);
}

void task_table_free(struct task_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free_row(&table->rows[i]);
    free(table->rows);
}

/* Idle rows are evicted first, or the heavy tasks of the past would keep all the rows. */
static double keep_priority(const struct task_table *table, const struct table_row *row)
{
    bool idle = is_empty(row->pending) && table->updated - row->last_active > table->expiry;

    return row->first_scrape ? INFINITY : idle ? -1 / weight(row) : weight(row);
}

/* Frees a row without a series. There is one, as series are fewer than rows. */
static struct table_row *evict_row(struct task_table *table)
{
    struct table_row *lightest = table->rows;

    for (struct table_row *other = lightest; other < table->rows + table->count; other++)
        if (keep_priority(table, other) < keep_priority(table, lightest))
            lightest = other;
    add_sum(&table->rest[lightest->kind], lightest->total);
    add_sum(&table->rest_series[lightest->kind], lightest->pending);
    add_sum(&table->rest_untaken[lightest->kind], lightest->untaken);
    assert(!lightest->first_scrape);
    free_row(lightest);
    return lightest;
}

void task_table_add(struct task_table *table, enum trace_kind kind, const char *comm,
                    const char *cgroup, struct stall_sum sum)
{
    struct table_row added = { kind, clean_dup(comm), clean_dup(cgroup), sum, sum, .untaken = sum };

    for (size_t i = 0; i < table->count; i++) {
        struct table_row *row = &table->rows[i];

        if (row->kind == kind && streq(row->comm, added.comm) && streq(row->cgroup, added.cgroup)) {
            add_sum(&row->total, sum);
            add_sum(&row->pending, sum);
            add_sum(&row->untaken, sum);
            free_row(&added);
            return;
        }
    }
    if (table->count < TRACER_KEPT_TASKS)
        *APPEND(table->rows, table->count) = added;
    else
        *evict_row(table) = added;
}

void task_table_add_unnamed(struct task_table *table, enum trace_kind kind, struct stall_sum sum)
{
    add_sum(&table->rest[kind], sum);
    add_sum(&table->rest_series[kind], sum);
    add_sum(&table->rest_untaken[kind], sum);
}

/* A series is never taken away to make room, as that would lose counts between scrapes. So that a
 * crowd of light tasks cannot shut out a heavy one, the later places need more weight. */
static bool gets_series(const struct table_row *row, unsigned used, unsigned limit)
{
    double needed = 4 * used >= 3 * limit ? 1 : 2 * used >= limit ? 0.1 : 0;

    return row->kind != KIND_KSWAPD_WAKE && used < limit && weight(row) >= needed;
}

void task_table_update(struct task_table *table, double now)
{
    const unsigned limit[2] = { table->max_series, table->max_series / 2 };
    unsigned used[2] = { 0, 0 };
    bool any_candidate = false;

    table->updated = now;
    for (size_t i = 0; i < table->count; i++) {
        struct table_row *row = &table->rows[i];

        if (!is_empty(row->pending)) {
            row->last_active = now;
            any_candidate |= !row->first_scrape;
        } else if (now - row->last_active > table->expiry) {
            row->first_scrape = 0;
        }
        used[row->kind == KIND_COLLAPSE] += row->first_scrape != 0;
    }
    if (any_candidate)
        qsort(table->rows, table->count, sizeof *table->rows, heaviest_first);
    for (size_t i = 0; i < table->count; i++) {
        struct table_row *row = &table->rows[i];
        bool pool = row->kind == KIND_COLLAPSE;

        if (is_empty(row->pending))
            continue;
        if (!row->first_scrape && gets_series(row, used[pool], limit[pool])) {
            row->first_scrape = table->scrapes + 1;
            row->series = (struct stall_sum){ 0 };
            used[pool]++;
        }
        add_sum(row->first_scrape ? &row->series : &table->rest_series[row->kind], row->pending);
        row->pending = (struct stall_sum){ 0 };
    }
}

/* Notes a scrape, and returns the number of this scraper's last one. A new scraper has no earlier
 * sample of anything, so it counts as having seen all. */
static uint64_t note_scrape(struct task_table *table, const char *name, double now)
{
    uint64_t hash = hash_bytes(0, name, strlen(name)), last = UINT64_MAX;
    struct scraper *slot = table->scrapers;

    for (struct scraper *other = slot; other < table->scrapers + KNOWN_SCRAPERS; other++) {
        if (other->last_scrape && other->hash == hash) {
            slot = other;
            last = now - slot->last_time < SCRAPER_MEMORY ? slot->last_scrape : last;
            break;
        }
        if (other->last_scrape < slot->last_scrape)
            slot = other;
    }
    *slot = (struct scraper){ hash, ++table->scrapes, now };
    return last;
}

static struct task_total total_of(enum trace_kind kind, const struct table_row *row,
                                  struct stall_sum sum)
{
    return (struct task_total){
        kind,       row ? row->comm : "", row ? row->cgroup : "", sum.count, seconds_of(sum),
        sum.gained, (unsigned)sum.order
    };
}

struct task_total *task_table_series(const struct task_table *table, uint64_t seen, size_t *count)
{
    struct task_total *tasks = check_alloc(calloc(table->count + KINDS, sizeof *tasks));

    *count = 0;
    for (enum trace_kind kind = 0; kind < KINDS; kind++)
        tasks[(*count)++] = total_of(kind, NULL, table->rest_series[kind]);
    for (size_t i = 0; i < table->count; i++) {
        const struct table_row *row = &table->rows[i];

        if (row->first_scrape)
            tasks[(*count)++] = total_of(
                row->kind, row, row->first_scrape > seen ? (struct stall_sum){ 0 } : row->series);
    }
    return tasks;
}

void task_table_collect(struct task_table *table, struct snapshot *snapshot,
                        const bool traced[KINDS], const char *scraper, double now)
{
    uint64_t seen = scraper ? note_scrape(table, scraper, now) : UINT64_MAX;
    size_t count;
    CLEANUP(free_pointer) struct task_total *tasks = task_table_series(table, seen, &count);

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

struct task_total *task_table_tasks(const struct task_table *table, size_t *count)
{
    struct task_total *tasks = check_alloc(calloc(table->count + STALL_KINDS, sizeof *tasks));

    *count = 0;
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].kind < STALL_KINDS)
            tasks[(*count)++] =
                total_of(table->rows[i].kind, &table->rows[i], table->rows[i].total);
    for (enum trace_kind kind = 0; kind < STALL_KINDS; kind++)
        if (!is_empty(table->rest[kind]))
            tasks[(*count)++] = total_of(kind, NULL, table->rest[kind]);
    qsort(tasks, *count, sizeof *tasks, longest_first);
    return tasks;
}

static int most_untaken_first(const void *a, const void *b)
{
    const struct table_row *left = a, *right = b;
    const double difference =
        weight_of(right->kind, right->untaken) - weight_of(left->kind, left->untaken);

    return (difference > 0) - (difference < 0);
}

struct task_total *task_table_take(struct task_table *table, size_t *count)
{
    struct task_total *tasks = check_alloc(calloc(MOST_TAKEN + KINDS, sizeof *tasks));
    size_t active = 0;

    for (size_t i = 0; i < table->count; i++)
        active += !is_empty(table->rows[i].untaken);
    if (active > MOST_TAKEN)
        qsort(table->rows, table->count, sizeof *table->rows, most_untaken_first);
    *count = 0;
    for (struct table_row *row = table->rows; row < END_OF(table->rows, table->count); row++) {
        if (*count < MOST_TAKEN && !is_empty(row->untaken))
            tasks[(*count)++] = total_of(row->kind, row, row->untaken);
        else
            add_sum(&table->rest_untaken[row->kind], row->untaken);
        row->untaken = (struct stall_sum){ 0 };
    }
    for (enum trace_kind kind = 0; kind < KINDS; kind++) {
        tasks[(*count)++] = total_of(kind, NULL, table->rest_untaken[kind]);
        table->rest_untaken[kind] = (struct stall_sum){ 0 };
    }
    return tasks;
}
