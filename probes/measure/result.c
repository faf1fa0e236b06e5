#include "probes/measure/result.h"

const char *const status_names[] = { "ok", "skipped", "failed" };
const char *const unit_names[] = { "bytes/s", "seconds", "ratio", "metric" };

struct result result_new(const char *benchmark, const char *name, const char *backing)
{
    struct result result = { .threads = 1,
                             .value = NO_INTERVAL,
                             .speedup = NO_INTERVAL,
                             .huge_ratio = NAN,
                             .checksum = NAN,
                             .cpu_busy = NAN,
                             .time = wall_clock() };

    FORMAT(result.benchmark, "%s", benchmark);
    FORMAT(result.name, "%s", name);
    FORMAT(result.backing, "%s", backing);
    return result;
}

void result_void(struct result *result, enum status status, const char *format, ...)
{
    result->status = status;
    result->value = result->speedup = NO_INTERVAL;
    FORMAT_ARGUMENTS(result->reason, sizeof result->reason, format);
}

static struct interval median_of(const struct pairs *pairs, bool ratios, double risk)
{
    CLEANUP(free_pointer) double *values = check_alloc(calloc(pairs->count + 1, sizeof *values));

    for (size_t i = 0; i < pairs->count; i++)
        values[i] = pairs->dropped && pairs->dropped[i] ? NAN
                    : !ratios                           ? pairs->values[i]
                    : pairs->higher_is_better           ? pairs->values[i] / pairs->baseline[i]
                                                        : pairs->baseline[i] / pairs->values[i];
    if (ratios && pairs->by_ranks) {
        struct interval shift;

        for (size_t i = 0; i < pairs->count; i++)
            values[i] = log(values[i]);
        shift = stats_signed_ranks(values, pairs->count, risk);
        return (struct interval){ exp(shift.estimate), exp(shift.lower), exp(shift.upper) };
    }
    return stats_grouped_median(values, pairs->count, pairs->groups ?: pairs->count, risk);
}

struct interval pairs_speedup(const struct pairs *pairs)
{
    return median_of(pairs, true, pairs->risk > 0 ? pairs->risk : 0.05);
}

void result_summarise(struct result *result, const struct pairs *pairs)
{
    result->pairs = 0;
    for (size_t i = 0; i < pairs->count; i++)
        result->pairs += !pairs->dropped || !pairs->dropped[i];
    result->value = median_of(pairs, false, 0.05);
    if (pairs->baseline && result->pairs > 1)
        result->speedup = pairs_speedup(pairs);
}

struct speedup_words speedup_in_words(struct interval speedup)
{
    const double least = round(100 * (speedup.lower - 1)), most = round(100 * (speedup.upper - 1));
    const char *const way = least >= 0 ? "faster" : "slower";
    struct speedup_words words = { "" };

    if (!isfinite(least + most))
        return words;
    if (least < 0 && most > 0)
        FORMAT(words.text, "between %.0f%% slower and %.0f%% faster", -least, most);
    else if (least == most)
        FORMAT(words.text, least == 0 ? "as fast" : "%.0f%% %s", fabs(least), way);
    else
        FORMAT(words.text, "%.0f to %.0f%% %s", fmin(fabs(least), fabs(most)),
               fmax(fabs(least), fabs(most)), way);
    return words;
}

bool result_same_case(const struct result *a, const struct result *b)
{
    return streq(a->benchmark, b->benchmark) && streq(a->name, b->name) && a->size == b->size &&
           a->piece == b->piece && a->threads == b->threads;
}

bool result_same_sweep(const struct result *a, const struct result *b)
{
    return streq(a->benchmark, b->benchmark) && streq(a->name, b->name) &&
           a->threads == b->threads && a->run == b->run;
}

bool result_opens_sweep(const struct result *first, const struct result *result)
{
    while (!result_same_sweep(first, result))
        first++;
    return first == result;
}

static size_t figure_position(const struct figures *figures, const char *name)
{
    size_t i = 0;

    while (i < figures->count && !streq(figures->figure[i].name, name))
        i++;
    return i;
}

void figures_set(struct figures *figures, const char *name, double value)
{
    size_t i = figure_position(figures, name);

    if (!isfinite(value) || i == MAX_FIGURES)
        return;
    FORMAT(figures->figure[i].name, "%s", name);
    figures->figure[i].value = value;
    figures->count = MAX(figures->count, i + 1);
}

double figures_get(const struct figures *figures, const char *name)
{
    size_t i = figure_position(figures, name);

    return i < figures->count ? figures->figure[i].value : NAN;
}

void results_add(struct results *results, const struct result *result)
{
    *APPEND(results->result, results->count) = *result;
}

void results_free(struct results *results)
{
    free(results->result);
    *results = (struct results){ 0 };
}
