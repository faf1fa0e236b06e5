#include "probes/compare/compare.h"

#include <sys/prctl.h>

#include "lib/hash.h"
#include "probes/compare/explain.h"
#include "probes/compare/stopping.h"

#define MOST_WARM_UPS 5

enum run_figure {
    VALUE,
    WALL,
    USER,
    SYSTEM,
    FAULTS,
    MAJOR_FAULTS,
    MAX_RSS,
    STALLS,
    COLUMNS
};

struct backing_runs {
    struct program_run warm_up;
    struct result result;
    bool timed;
    size_t misses;           /* timed runs that seem not to have got the warm-up's huge pages */
    double *column[COLUMNS]; /* a value for each pair */
};

struct comparison_state {
    struct root *root;
    const struct comparison *comparison;
    struct backing_runs side[MAX_BACKINGS];
    size_t count, pairs;
    uint64_t default_pool;
    double start, risk;
    const char *ended_by; /* NULL unless it was cut short */
};

static double event_count(struct root *root, const char *key)
{
    uint64_t count;

    return root_find_count(root, "proc/vmstat", key, &count) < 0 ? NAN : (double)count;
}

static struct program_run run_side(struct comparison_state *state, size_t index, bool sampled)
{
    const struct comparison *comparison = state->comparison;
    const struct backing *backing = &comparison->backings->backing[index];
    struct program_run run = { .backing = backing,
                               .environment = &comparison->environment[index],
                               .default_pool = backing->page_size == state->default_pool,
                               .sampled = sampled };
    char doing[256];

    if (sampled)
        FORMAT(doing, "%.40s: warm-up on %s", comparison->name, backing->name);
    else if (comparison->pairs)
        FORMAT(doing, "%.40s: pair %zu of %u", comparison->name, state->pairs + 1,
               comparison->pairs);
    else
        FORMAT(doing, "%.40s: pair %zu, %.0f of at most %.0f s", comparison->name, state->pairs + 1,
               monotonic() - state->start, comparison->budget);
    if (comparison->progress)
        comparison->progress(doing);
    run_program(&comparison->program, &run);
    return run;
}

/* Returns whether the run counts. If not, the comparison ends. */
static bool accept_run(struct comparison_state *state, struct backing_runs *side,
                       const struct program_run *run)
{
    if (*state->comparison->program.interrupted) {
        state->ended_by = "interrupted";
    } else if (*run->failure) {
        state->ended_by = "stopped by the failure";
        result_void(&side->result, STATUS_FAILED, "%s", run->failure);
    }
    return !state->ended_by;
}

static void warm_up(struct comparison_state *state, size_t index)
{
    struct backing_runs *side = &state->side[index];
    struct program_run *run = &side->warm_up;
    char reason[REASON_SIZE];
    double fallbacks;
    int tries = 0;

    /* A short program can slip between the samples, above all on a busy host. */
    do {
        fallbacks = -event_count(state->root, "thp_fault_fallback");
        *run = run_side(state, index, true);
        fallbacks += event_count(state->root, "thp_fault_fallback");
    } while (!*run->failure && peak_is_in_doubt(run) && run->seconds < 1 &&
             ++tries < MOST_WARM_UPS);

    /* If the program needs hugetlb pages that the host lacks, the other backings still run. */
    if (*run->failure && index && !*state->comparison->program.interrupted &&
        run->backing->kind == BACKING_HUGETLB &&
        backing_ruled_out(state->root, run->backing, 1, reason)) {
        result_void(&side->result, STATUS_SKIPPED, "%s, and %s", reason, run->failure);
        return;
    }
    if (!accept_run(state, side, run))
        return;
    side->result.huge_ratio = huge_share(run);
    side->timed = explain_backing(state->root, run, fallbacks, side->result.reason);
    if (!side->timed)
        side->result.status = STATUS_SKIPPED;
}

static void run_pair(struct comparison_state *state, uint64_t *random)
{
    size_t order[MAX_BACKINGS];

    random_order(random, order, state->count);
    for (size_t i = 0; i < state->count; i++) {
        struct backing_runs *side = &state->side[order[i]];
        double stalls;
        struct program_run run;

        if (!side->timed)
            continue;
        stalls = -event_count(state->root, "compact_stall");
        run = run_side(state, order[i], false);
        stalls += event_count(state->root, "compact_stall");
        if (!accept_run(state, side, &run))
            return;
        const double row[COLUMNS] = { run.value,  run.seconds,      run.user,    run.system,
                                      run.faults, run.major_faults, run.max_rss, stalls };
        for (enum run_figure column = 0; column < COLUMNS; column++)
            side->column[column][state->pairs] = row[column];
        side->misses += missed_huge_pages(&run, &side->warm_up, &state->side[0].warm_up);
    }
    state->pairs++;
}

static bool is_compared(const struct comparison_state *state, size_t index)
{
    return index && state->side[0].timed && state->side[index].timed;
}

static void summarise(struct comparison_state *state, size_t index, double risk)
{
    const double *baseline = is_compared(state, index) ? state->side[0].column[VALUE] : NULL;

    result_summarise(&state->side[index].result,
                     &(struct pairs){ .values = state->side[index].column[VALUE],
                                      .baseline = baseline,
                                      .count = state->pairs,
                                      .higher_is_better = state->comparison->higher_is_better,
                                      .risk = risk });
}

/* Judges only at the counts of stopping.h. With nothing to compare, the first of them ends it. */
static bool verdicts_are_clear(struct comparison_state *state)
{
    double risk = stopping_risk(state->pairs);

    if (risk <= 0)
        return false;
    for (size_t i = 0; i < state->count; i++) {
        if (!is_compared(state, i))
            continue;
        summarise(state, i, risk);
        if (stats_verdict(state->side[i].result.speedup) == INCONCLUSIVE)
            return false;
    }
    state->risk = risk;
    return true;
}

static void run_pairs(struct comparison_state *state, size_t most)
{
    const struct comparison *comparison = state->comparison;
    uint64_t random = hash_mix((uint64_t)(wall_clock() * 1e6));
    bool any = false;

    for (size_t i = 0; i < state->count; i++)
        any |= state->side[i].timed;
    state->risk = comparison->pairs ? 0.05 : stopping_last_risk();
    while (any && !state->ended_by && state->pairs < most) {
        run_pair(state, &random);
        if (!comparison->pairs && !state->ended_by &&
            (verdicts_are_clear(state) || monotonic() - state->start >= comparison->budget))
            return;
    }
}

static void add_reason(struct result *result, const char *more)
{
    size_t length = strlen(result->reason);

    snprintf(result->reason + length, sizeof result->reason - length, "%s%s", length ? "; " : "",
             more);
}

static void add_figures(const struct comparison_state *state, struct backing_runs *side)
{
    struct figures *details = &side->result.details, *counters = &side->result.counters;
    double median[COLUMNS], stalls = 0;

    for (size_t i = 0; i < state->pairs; i++)
        stalls += side->column[STALLS][i];
    /* Not the values: sorting them would break up the pairs. */
    for (enum run_figure column = WALL; column < STALLS; column++)
        median[column] = stats_quantile(side->column[column], state->pairs, 0.5);
    figures_set(details, "wall_seconds", median[WALL]);
    figures_set(details, "user_seconds", median[USER]);
    figures_set(details, "system_seconds", median[SYSTEM]);
    figures_set(details, "max_rss_bytes", round(median[MAX_RSS]));
    /* The resident set is that of one process, and leaves out hugetlb pages. */
    figures_set(details, "peak_memory_bytes",
                round(fmax(median[MAX_RSS], side->warm_up.peak.footprint.total)));
    figures_set(counters, "page_faults", round(median[FAULTS]));
    figures_set(counters, "major_faults", round(median[MAJOR_FAULTS]));
    figures_set(counters, "host_compact_stalls", stalls / (double)state->pairs);
}

static void conclude(struct comparison_state *state, size_t index)
{
    const struct comparison *comparison = state->comparison;
    struct backing_runs *side = &state->side[index];
    struct result *result = &side->result;
    bool fixed = comparison->pairs;
    char note[160];

    if (side->timed && state->pairs) {
        summarise(state, index, state->risk);
        add_figures(state, side);
    }
    if (result->status != STATUS_OK)
        return;
    if (side->misses) {
        FORMAT(note, "by their page faults, %zu of its timed runs missed the warm-up's huge pages",
               side->misses);
        add_reason(result, note);
    }
    if (!state->pairs) {
        result_void(result, STATUS_SKIPPED, "%s before the first pair was done", state->ended_by);
    } else if (state->ended_by) {
        FORMAT(note, "%s after %zu pair%s", state->ended_by, state->pairs,
               state->pairs == 1 ? "" : "s");
        add_reason(result, note);
    } else if (index && !state->side[0].timed) {
        add_reason(result, "no speedup, since the baseline was skipped");
    } else if (index && isnan(result->speedup.lower)) {
        FORMAT(note, "a verdict takes at least %d pairs: raise %s",
               fixed ? FEWEST_FOR_INTERVAL : FEWEST_FOR_LAST_LOOK, fixed ? "--runs" : "--budget");
        add_reason(result, note);
    }
}

bool comparison_run(struct root *root, const struct comparison *comparison, struct results *results)
{
    size_t most = comparison->pairs ?: MOST_PAIRS, count = comparison->backings->count;
    CLEANUP(free_pointer)
    double *values = check_alloc(calloc(count * COLUMNS * most, sizeof *values));
    struct comparison_state state = {
        .root = root, .comparison = comparison, .count = count, .start = monotonic()
    };

    /* We may have inherited it, and the huge backings would inherit it from us. */
    prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
    root_find_count(root, "proc/meminfo", "Hugepagesize", &state.default_pool);
    for (size_t i = 0; i < count; i++) {
        const struct backing *backing = &comparison->backings->backing[i];
        struct backing_runs *side = &state.side[i];

        side->result = result_new("compare", comparison->name, backing->name);
        side->result.page_size = backing->page_size;
        side->result.threads = 0; /* only the program knows */
        side->result.unit = comparison->program.metric ? METRIC : SECONDS;
        for (enum run_figure column = 0; column < COLUMNS; column++)
            side->column[column] = values + (i * COLUMNS + column) * most;
        if (!state.ended_by)
            warm_up(&state, i);
    }
    run_pairs(&state, most);
    for (size_t i = 0; i < count; i++) {
        conclude(&state, i);
        results_add(results, &state.side[i].result);
    }
    return !state.ended_by;
}
