#include "probes/measure/changes.h"

/* Runs within so many seconds share the state of their machine, which drifts by at least this. */
#define BATCH_SECONDS 3600
#define LEAST_DRIFT 0.01

#define MOST_COMPARED 2000 /* earlier runs, in search of a copy */

const char *const compared_file_names[] = { "before", "after" };

void describe_case(struct text *text, const struct result *result)
{
    text_printf(text, "%s %s", result->benchmark, result->name);
    if (result->size)
        text_printf(text, ", %s", show_bytes((double)result->size).text);
    if (result->piece)
        text_printf(text, ", pieces of %s", show_bytes((double)result->piece).text);
    if (result->threads > 1)
        text_printf(text, ", %u threads", result->threads);
}

/* Base pages of two kernels may differ in size. Only hugetlb is one name for several pools. */
static bool same_row(const struct result *a, const struct result *b)
{
    return result_same_case(a, b) && streq(a->backing, b->backing) && a->unit == b->unit &&
           (a->page_size == b->page_size || !streq(a->backing, "hugetlb"));
}

/* Finds or makes the row, which goes next to the others of its case. NULL if there are too many. */
static struct change *row_for(struct changes *changes, const struct result *result)
{
    size_t position = changes->count;
    struct change *change;

    for (size_t i = 0; i < changes->count; i++) {
        if (!result_same_case(changes->change[i].what, result))
            continue;
        if (same_row(changes->change[i].what, result))
            return &changes->change[i];
        position = i + 1;
    }
    if (changes->count == MAX_CHANGES)
        return NULL;
    change = &changes->change[position];
    memmove(change + 1, change, (changes->count++ - position) * sizeof *change);
    *change = (struct change){ .what = result, .speedup = NO_INTERVAL };
    return change;
}

static bool is_copy(const struct result *a, const struct result *b)
{
    return a->value.estimate == b->value.estimate &&
           (isnan(a->time) && isnan(b->time) ? a->saved_run == b->saved_run : a->time == b->time);
}

static void add_run(struct change *change, int which, const struct result *result)
{
    struct change_runs *runs = &change->of[which];

    /* The two results of base,base come from one process, so they are not two runs. */
    if (runs->last && runs->last->run == result->run)
        return;
    runs->last = result;
    if (result->status != STATUS_OK || !isfinite(result->value.estimate))
        return;
    for (size_t i = runs->runs - MIN(runs->runs, MOST_COMPARED); i < runs->runs; i++) {
        if (is_copy(runs->results[i], result)) {
            runs->copies++;
            return;
        }
    }
    runs->results = grow_array(runs->results, runs->runs, sizeof(struct result *));
    runs->results[runs->runs] = result;
    *APPEND(runs->values, runs->runs) = result->value.estimate;
}

static void average(struct change *change, int which)
{
    struct change_runs *runs = &change->of[which];
    double sum = 0, logarithms = 0, count = (double)runs->runs;

    for (size_t i = 0; i < runs->runs; i++) {
        sum += runs->values[i];
        logarithms += log(runs->values[i]);
    }
    runs->value = isfinite(logarithms) && runs->runs ? exp(logarithms / count) : sum / count;
    if (!runs->last)
        FORMAT(change->reason, "not measured %s", compared_file_names[which]);
    else if (!runs->runs)
        FORMAT(change->reason, "%s %s: %.350s", status_names[runs->last->status],
               compared_file_names[which],
               *runs->last->reason ? runs->last->reason : "it has no value");
    else if (!isfinite(logarithms))
        FORMAT(change->reason, "a value %s is not above zero, so there is no ratio",
               compared_file_names[which]);
}

static bool is_one_batch(const struct change_runs *runs)
{
    double first = NAN, last = NAN;

    for (size_t i = 0; i < runs->runs; i++) {
        first = fmin(first, runs->results[i]->time);
        last = fmax(last, runs->results[i]->time);
    }
    return last - first < BATCH_SECONDS;
}

static void estimate_speedup(struct change *change, const struct saved *saved)
{
    enum result_unit unit = change->what->unit;
    double own = figures_get(&change->what->details, "higher_is_better");
    bool higher = !isnan(own)      ? own > 0
                  : unit == METRIC ? saved->higher_is_better
                                   : unit != SECONDS;
    struct change_runs *denominator = &change->of[higher ? BEFORE : AFTER];
    struct change_runs *numerator = &change->of[higher ? AFTER : BEFORE];

    average(change, BEFORE);
    average(change, AFTER);
    if (!*change->reason &&
        figures_get(&change->of[BEFORE].last->details, "higher_is_better") +
                figures_get(&change->of[AFTER].last->details, "higher_is_better") ==
            1)
        FORMAT(change->reason, "%s", "it was --higher in one file, and --lower in the other");
    if (*change->reason)
        return;
    change->speedup = is_one_batch(denominator) || is_one_batch(numerator)
                          ? stats_ratio_of_batches(denominator->values, denominator->runs,
                                                   numerator->values, numerator->runs, LEAST_DRIFT)
                          : stats_ratio(denominator->values, denominator->runs, numerator->values,
                                        numerator->runs);
}

/* Names the two closest cases, since the usual cause is a default size that follows the host's
 * cache. */
static bool explain_mismatch(const struct saved *saved, char *error)
{
    CLEANUP(text_free) struct text before = { 0 }, later = { 0 };
    const struct result *a = saved[BEFORE].results.result, *b = saved[AFTER].results.result;

    for (size_t i = 0; i < saved[AFTER].results.count; i++) {
        const struct result *other = &saved[AFTER].results.result[i];

        if (streq(a->benchmark, other->benchmark) && streq(a->name, other->name)) {
            b = other;
            break;
        }
    }
    describe_case(&before, a);
    describe_case(&later, b);
    return set_error(
        error,
        "the files do not match, having no result in common: one has \"%.100s\" on %s, the "
        "other \"%.100s\" on %s; measure both with the same %s",
        before.data, a->backing, later.data, b->backing,
        streq(a->name, b->name) && a->size != b->size ? "--size" : "arguments");
}

bool changes_find(struct changes *changes, const struct saved saved[COMPARED_FILES],
                  char error[REASON_SIZE])
{
    bool common = false;

    *changes = (struct changes){ saved, check_alloc(calloc(MAX_CHANGES, sizeof *changes->change)) };
    if (!streq(saved[BEFORE].metric, saved[AFTER].metric) ||
        saved[BEFORE].higher_is_better != saved[AFTER].higher_is_better)
        return set_error(error,
                         "the files do not match: they differ in --metric or --higher-is-better");
    for (int which = 0; which < COMPARED_FILES; which++) {
        for (size_t i = 0; i < saved[which].results.count; i++) {
            struct change *change = row_for(changes, &saved[which].results.result[i]);

            if (!change)
                return set_error(error, "more than %d different results", MAX_CHANGES);
            add_run(change, which, &saved[which].results.result[i]);
            common = common || (which == AFTER && change->of[BEFORE].last);
        }
    }
    if (!common)
        return explain_mismatch(saved, error);
    for (size_t i = 0; i < changes->count; i++)
        estimate_speedup(&changes->change[i], saved);
    return true;
}

void changes_free(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        for (int which = 0; which < COMPARED_FILES; which++) {
            free(changes->change[i].of[which].values);
            free(changes->change[i].of[which].results);
        }
    }
    free(changes->change);
}
