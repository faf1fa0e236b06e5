#include "daemon/serve/latest.h"

struct result *latest_find(const struct latest *latest, const struct result *result)
{
    for (size_t i = 0; i < latest->results.count; i++) {
        struct result *old = &latest->results.result[i];

        if (streq(old->benchmark, result->benchmark) && streq(old->name, result->name) &&
            streq(old->backing, result->backing) && old->page_size == result->page_size &&
            (old->threads == result->threads || old->status != STATUS_OK ||
             result->status != STATUS_OK))
            return old;
    }
    return NULL;
}

void latest_put(struct latest *latest, const struct result *result)
{
    struct result *old = latest_find(latest, result);
    int row = experiment_row(result->benchmark);

    if (result->unit == METRIC) /* compare's unit, which has no series */
        return;
    latest->series_current = false;
    if (row >= 0 && result->status == STATUS_OK)
        latest->succeeded[row] = result->time;
    if (old)
        *old = *result;
    else
        results_add(&latest->results, result);
}

/* Six digits are more than any interval supports, and keep a scrape short. */
static double rounded(double value)
{
    char digits[32];

    FORMAT(digits, "%.6g", value);
    return strtod(digits, NULL);
}

static void add_result(struct snapshot *series, const struct result *result)
{
    static const enum metric_id by_unit[] = { [BYTES_PER_SECOND] = M_BENCH_THROUGHPUT,
                                              [SECONDS] = M_BENCH_OPERATION,
                                              [RATIO] = M_BENCH_SHARE };
    struct word page_size = show_count(result->page_size), threads = show_count(result->threads);
    const char *const *labels =
        LABELS(result->benchmark, result->name, result->backing, page_size.text, threads.text);

    assert(result->unit < LENGTH(by_unit));
    snapshot_real(series, by_unit[result->unit], labels, rounded(result->value.estimate));
    if (isnan(result->speedup.lower))
        return;
    snapshot_real(series, M_BENCH_SPEEDUP, labels, rounded(result->speedup.estimate));
    snapshot_real(series, M_BENCH_SPEEDUP_LOWER, labels, rounded(result->speedup.lower));
    snapshot_real(series, M_BENCH_SPEEDUP_UPPER, labels, rounded(result->speedup.upper));
}

static void add_experiment(struct latest *latest, size_t row)
{
    const struct experiment *experiment = experiments[row];
    const struct result *newest = NULL;

    for (size_t i = 0; i < latest->results.count; i++) {
        const struct result *result = &latest->results.result[i];

        if (!streq(result->benchmark, experiment->name) || result->status != STATUS_OK)
            continue;
        if (!newest || result->time > newest->time)
            newest = result;
        add_result(&latest->series, result);
    }
    if (newest) {
        snapshot_count(&latest->series, M_BENCH_BUFFER, LABELS(experiment->name), newest->size);
        snapshot_real(&latest->series, M_BENCH_CPU_BUSY, LABELS(experiment->name),
                      round(100 * newest->cpu_busy) / 100);
    }
    if (latest->succeeded[row] > 0)
        snapshot_real(&latest->series, M_BENCH_LAST_SUCCESS, LABELS(experiment->name),
                      floor(latest->succeeded[row]));
}

void latest_collect(struct latest *latest, struct snapshot *snapshot)
{
    if (!latest->series_current) {
        snapshot_clear(&latest->series);
        for (size_t row = 0; row < EXPERIMENT_COUNT; row++)
            add_experiment(latest, row);
        latest->series_current = true;
    }
    snapshot_append(snapshot, &latest->series);
}

void latest_free(struct latest *latest)
{
    results_free(&latest->results);
    snapshot_free(&latest->series);
    *latest = (struct latest){ 0 };
}
