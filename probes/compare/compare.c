#include "probes/compare/compare.h"

#include <sys/prctl.h>

#include "lib/hash.h"
#include "probes/compare/explain.h"
#include "probes/compare/switches.h"
#include "probes/measure/stopping.h"

#define MOST_WARM_UPS 5

enum run_figure {
    VALUE, /* the first of the program's figures */
    WALL = MAX_METRICS,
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
    struct list switches;    /* of its runtime */
    struct list environment; /* the user's, and then those; it borrows the strings */
    struct result result;
    bool timed;
    size_t misses;           /* timed runs that seem not to have got the warm-up's huge pages */
    double *column[COLUMNS]; /* a value for each pair */
};

struct comparison_state {
    struct root *root;
    const struct comparison *comparison;
    struct backing_runs contender[MAX_BACKINGS];
    size_t count, pairs, figures;
    char unit[MAX_METRICS][8]; /* of the first run */
    bool has_units;
    struct host_paging paging;
    double start, pairs_start, risk;
    const char *ended_by; /* NULL unless it was cut short */
};

static double event_count(struct root *root, const char *key)
{
    uint64_t count;

    return root_find_count(root, "proc/vmstat", key, &count) < 0 ? NAN : (double)count;
}

static struct program_run run_contender(struct comparison_state *state, size_t index, bool sampled)
{
    const struct comparison *comparison = state->comparison;
    const struct backing *backing = &comparison->backings->backing[index];
    struct program_run run = { .backing = backing,
                               .environment = &state->contender[index].environment,
                               .sampled = sampled,
                               .is_server = *comparison->program.server };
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

/* 950 ms is not more than 1.1 s. */
static void check_units(struct comparison_state *state, struct program_run *run)
{
    for (size_t i = 0; !*run->failure && state->has_units && i < MAX_METRICS; i++)
        if (!streq(run->unit[i], state->unit[i]))
            set_error(run->failure,
                      "the unit after the number changed from \"%s\" to \"%s\": have the program "
                      "keep to one, or for a time let the group take the unit too",
                      state->unit[i], run->unit[i]);
    if (!*run->failure)
        memcpy(state->unit, run->unit, sizeof state->unit);
    state->has_units |= !*run->failure;
}

/* Returns whether the run counts. If not, the comparison ends. */
static bool accept_run(struct comparison_state *state, struct backing_runs *contender,
                       struct program_run *run)
{
    check_units(state, run);
    if (*state->comparison->program.interrupted) {
        state->ended_by = "interrupted";
    } else if (*run->failure) {
        state->ended_by = "stopped by the failure";
        result_void(&contender->result, STATUS_FAILED, "%s", run->failure);
    }
    return !state->ended_by;
}

/* Returns whether that has changed its environment. */
static bool give_switches(struct comparison_state *state, size_t index,
                          const struct runtime_match *runtime)
{
    struct backing_runs *contender = &state->contender[index];
    const struct list *given = &state->comparison->environment[index];
    const bool has_changed = switches_choose(
        &contender->switches, given, runtime, &state->comparison->backings->backing[index],
        &state->paging, contender->result.method, sizeof contender->result.method);

    list_free(&contender->environment);
    for (size_t i = 0; i < given->count; i++)
        list_add(&contender->environment, given->item[i]);
    for (size_t i = 0; i < contender->switches.count; i++)
        list_add(&contender->environment, contender->switches.item[i]);
    return has_changed;
}

static void warm_up(struct comparison_state *state, size_t index)
{
    struct backing_runs *contender = &state->contender[index];
    struct program_run *run = &contender->warm_up;
    char reason[REASON_SIZE];
    double fallbacks;
    int tries = 0;

    /* A short program can slip between the samples, above all on a busy host. */
    give_switches(state, index, &state->contender[0].warm_up.peak.runtime);
    do {
        fallbacks = -event_count(state->root, "thp_fault_fallback");
        *run = run_contender(state, index, true);
        fallbacks += event_count(state->root, "thp_fault_fallback");
    } while (!*run->failure &&
             ((run->peak.samples && give_switches(state, index, &run->peak.runtime)) ||
              (!*state->comparison->program.server && peak_is_in_doubt(run) && run->seconds < 1)) &&
             ++tries < MOST_WARM_UPS);

    /* If the program needs hugetlb pages that the host lacks, the other backings still run. */
    if (*run->failure && index && !*state->comparison->program.interrupted &&
        run->backing->kind == BACKING_HUGETLB &&
        backing_ruled_out(state->root, run->backing, 1, reason)) {
        result_void(&contender->result, STATUS_SKIPPED, "%s, and %s", reason, run->failure);
        return;
    }
    if (!accept_run(state, contender, run))
        return;
    if (*run->peak.name)
        snprintf(state->comparison->program_name, PROGRAM_NAME_SIZE, "%s", run->peak.name);
    contender->result.huge_ratio = huge_share(run);
    contender->timed = explain_backing(state->root, run, fallbacks, contender->result.reason);
    if (!contender->timed)
        contender->result.status = STATUS_SKIPPED;
}

static void run_pair(struct comparison_state *state, uint64_t *random)
{
    size_t order[MAX_BACKINGS];

    random_order(random, order, state->count);
    for (size_t i = 0; i < state->count; i++) {
        struct backing_runs *contender = &state->contender[order[i]];
        double stalls;
        struct program_run run;

        if (!contender->timed)
            continue;
        stalls = -event_count(state->root, "compact_stall");
        run = run_contender(state, order[i], false);
        stalls += event_count(state->root, "compact_stall");
        if (!accept_run(state, contender, &run))
            return;
        const double row[COLUMNS] = { [WALL] = run.seconds, run.user,    run.system, run.faults,
                                      run.major_faults,     run.max_rss, stalls };
        for (enum run_figure column = 0; column < COLUMNS; column++)
            contender->column[column][state->pairs] =
                column < WALL ? run.value[column] : row[column];
        contender->misses +=
            *state->comparison->program.server
                ? huge_share(&run) < contender->result.huge_ratio / 2
                : missed_huge_pages(&run, &contender->warm_up, &state->contender[0].warm_up);
    }
    state->pairs++;
}

static bool is_compared(const struct comparison_state *state, size_t index)
{
    return index && state->contender[0].timed && state->contender[index].timed;
}

static struct result summarise(const struct comparison_state *state, size_t index, size_t figure,
                               double risk)
{
    const struct program *program = &state->comparison->program;
    struct result result = state->contender[index].result;

    result_summarise(
        &result,
        &(struct pairs){
            .values = state->contender[index].column[figure],
            .baseline = is_compared(state, index) ? state->contender[0].column[figure] : NULL,
            .count = state->pairs,
            .higher_is_better = program->figure_count && program->figure[figure].higher_is_better,
            .by_ranks = true,
            .risk = risk });
    return result;
}

/* Judges only at the counts of stopping.h. With nothing to compare, the first of them ends it. */
static bool verdicts_are_clear(struct comparison_state *state)
{
    double risk = stopping_risk(state->pairs);

    if (risk <= 0)
        return false;
    for (size_t i = 0; i < state->count; i++)
        for (size_t figure = 0; is_compared(state, i) && figure < state->figures; figure++)
            if (stats_verdict(summarise(state, i, figure, risk).speedup) == INCONCLUSIVE)
                return false;
    state->risk = risk;
    return true;
}

static void run_pairs(struct comparison_state *state, size_t most)
{
    const struct comparison *comparison = state->comparison;
    uint64_t random = hash_mix((uint64_t)(wall_clock() * 1e6));
    bool any = false;

    for (size_t i = 0; i < state->count; i++)
        any |= state->contender[i].timed;
    state->pairs_start = monotonic();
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

static void add_costs(const struct comparison_state *state, const struct backing_runs *contender,
                      struct result *result)
{
    struct figures *details = &result->details, *counters = &result->counters;
    double median[COLUMNS], stalls = 0;

    for (size_t i = 0; i < state->pairs; i++)
        stalls += contender->column[STALLS][i];
    /* Not the values: sorting them would break up the pairs. */
    for (enum run_figure column = WALL; column < STALLS; column++)
        median[column] = stats_quantile(contender->column[column], state->pairs, 0.5);
    figures_set(details, "wall_seconds", median[WALL]);
    figures_set(details, "user_seconds", median[USER]);
    figures_set(details, "system_seconds", median[SYSTEM]);
    figures_set(details, "max_rss_bytes", round(median[MAX_RSS]));
    /* The resident set is that of one process, and leaves out hugetlb pages. */
    figures_set(details, "peak_memory_bytes",
                round(fmax(median[MAX_RSS], contender->warm_up.peak.footprint.total)));
    figures_set(counters, "page_faults", round(median[FAULTS]));
    figures_set(counters, "major_faults", round(median[MAJOR_FAULTS]));
    figures_set(counters, "host_compact_stalls", stalls / (double)state->pairs);
}

static void say_time_needed(const struct comparison_state *state, struct result *result)
{
    double pairs = stopping_pairs_needed(result->speedup, state->pairs);
    double each = (monotonic() - state->pairs_start) / (double)state->pairs;
    double budget = ceil(pairs * each + state->pairs_start - state->start);
    char note[160];

    FORMAT(note, "about %.0f pairs in all, or %s more, should settle it: ", pairs,
           show_seconds(ceil((pairs - (double)state->pairs) * each)).text);
    if (state->comparison->pairs || pairs > MOST_PAIRS)
        snprintf(strchr(note, '\0'), 32, "--runs %.0f", fmin(pairs, 10000));
    else
        snprintf(strchr(note, '\0'), 32, "--budget %.0fs", budget);
    figures_set(&result->details, "needed_seconds", budget);
    add_reason(result, note);
}

static void conclude(const struct comparison_state *state, size_t index, struct result *result)
{
    const struct backing_runs *contender = &state->contender[index];
    bool fixed = state->comparison->pairs;
    char note[160];

    if (result->status != STATUS_OK)
        return;
    if (contender->misses) {
        FORMAT(note, "%s%zu of its timed runs missed the warm-up's huge pages",
               *state->comparison->program.server ? "" : "by their page faults, ",
               contender->misses);
        add_reason(result, note);
    }
    if (!state->pairs) {
        result_void(result, STATUS_SKIPPED, "%s before the first pair was done", state->ended_by);
    } else if (state->ended_by) {
        FORMAT(note, "%s after %zu pair%s", state->ended_by, state->pairs,
               state->pairs == 1 ? "" : "s");
        add_reason(result, note);
    } else if (index && !state->contender[0].timed) {
        add_reason(result, "no speedup, since the baseline was skipped");
    } else if (index && isnan(result->speedup.lower)) {
        FORMAT(note, "a verdict takes at least %d pairs: raise %s",
               fixed ? FEWEST_FOR_INTERVAL : FEWEST_FOR_LAST_CHECKPOINT,
               fixed ? "--runs" : "--budget");
        add_reason(result, note);
    } else if (index && stats_verdict(result->speedup) == INCONCLUSIVE) {
        say_time_needed(state, result);
    }
}

/* A named figure is a case of its own, as a value of a parameter is. */
static void add_result(const struct comparison_state *state, size_t index, size_t figure,
                       struct results *results)
{
    const struct comparison *comparison = state->comparison;
    const struct backing_runs *contender = &state->contender[index];
    const char *name =
        comparison->program.figure_count ? comparison->program.figure[figure].name : "";
    bool has_pairs = contender->timed && state->pairs,
         has_parameters = strchr(comparison->name, '=');
    struct result result =
        has_pairs ? summarise(state, index, figure, state->risk) : contender->result;

    if (has_pairs && !figure)
        add_costs(state, contender, &result);
    if (*name) {
        FORMAT(result.name, "%.88s%sfigure=%s", has_parameters ? comparison->name : "",
               has_parameters ? " " : "", name);
        figures_set(&result.details, "higher_is_better",
                    comparison->program.figure[figure].higher_is_better);
    }
    conclude(state, index, &result);
    results_add(results, &result);
}

bool comparison_run(struct root *root, const struct comparison *comparison, struct results *results)
{
    size_t most = comparison->pairs ?: MOST_PAIRS, count = comparison->backings->count;
    CLEANUP(free_pointer)
    double *values = check_alloc(calloc(count * COLUMNS * most, sizeof *values));
    struct comparison_state state = { .root = root,
                                      .comparison = comparison,
                                      .count = count,
                                      .start = monotonic(),
                                      .figures = MAX(comparison->program.figure_count, 1) };

    /* We may have inherited it, and the huge backings would inherit it from us. */
    prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
    state.paging = host_paging_read(root);
    for (size_t i = 0; i < count; i++) {
        const struct backing *backing = &comparison->backings->backing[i];
        struct backing_runs *contender = &state.contender[i];

        contender->result = result_new("compare", comparison->name, backing->name);
        contender->result.page_size = backing->page_size;
        contender->result.threads = 0; /* only the program knows */
        contender->result.unit = comparison->program.figure_count ? METRIC : SECONDS;
        for (enum run_figure column = 0; column < COLUMNS; column++)
            contender->column[column] = values + (i * COLUMNS + column) * most;
        if (!state.ended_by)
            warm_up(&state, i);
    }
    run_pairs(&state, most);
    for (size_t figure = 0; figure < state.figures; figure++)
        for (size_t i = 0; i < count; i++)
            add_result(&state, i, figure, results);
    for (size_t i = 0; i < count; i++) {
        list_free(&state.contender[i].environment);
        list_free_items(&state.contender[i].switches);
    }
    return !state.ended_by;
}
