#include "probes/compare/compare.h"

#include <sys/prctl.h>

#include "lib/hash.h"
#include "probes/compare/explain.h"
#include "probes/compare/stopping.h"

#define MOST_WARM_UPS 5

enum column {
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

struct side {
    struct run warm_up;
    struct result result;
    bool timed;
    size_t misses;           /* timed runs that seem not to have got the warm-up's huge pages */
    double *column[COLUMNS]; /* a value for each pair */
};

struct contest {
    struct root *root;
    const struct comparison *comparison;
    struct side side[MAX_BACKINGS];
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

static struct run run_side(struct contest *contest, size_t index, bool sampled)
{
    const struct comparison *comparison = contest->comparison;
    const struct backing *backing = &comparison->backings->backing[index];
    struct run run = { .backing = backing,
                       .environment = comparison->environment[index],
                       .default_pool = backing->page_size == contest->default_pool,
                       .sampled = sampled };
    char doing[256];

    if (sampled)
        FORMAT(doing, "%.40s: warm-up on %s", comparison->name, backing->name);
    else if (comparison->pairs)
        FORMAT(doing, "%.40s: pair %zu of %u", comparison->name, contest->pairs + 1,
               comparison->pairs);
    else
        FORMAT(doing, "%.40s: pair %zu, %.0f of at most %.0f s", comparison->name,
               contest->pairs + 1, monotonic() - contest->start, comparison->budget);
    comparison->progress(doing);
    run_program(&comparison->program, &run);
    return run;
}

/* Returns whether the run counts. If not, the contest is over. */
static bool went_well(struct contest *contest, struct side *side, const struct run *run)
{
    if (*contest->comparison->program.interrupted) {
        contest->ended_by = "interrupted";
    } else if (*run->failure) {
        contest->ended_by = "stopped by the failure";
        result_void(&side->result, STATUS_FAILED, "%s", run->failure);
    }
    return !contest->ended_by;
}

static void warm_up(struct contest *contest, size_t index)
{
    struct side *side = &contest->side[index];
    struct run *run = &side->warm_up;
    char reason[REASON_SIZE];
    double fallbacks;
    int tries = 0;

    /* A short program can slip between the samples, above all on a busy host. */
    do {
        fallbacks = -event_count(contest->root, "thp_fault_fallback");
        *run = run_side(contest, index, true);
        fallbacks += event_count(contest->root, "thp_fault_fallback");
    } while (!*run->failure && peak_is_in_doubt(run) && run->seconds < 1 &&
             ++tries < MOST_WARM_UPS);

    /* A program that insists on pages which the host lacks has not failed the other backings. */
    if (*run->failure && index && !*contest->comparison->program.interrupted &&
        run->backing->kind == BACKING_HUGETLB &&
        backing_ruled_out(contest->root, run->backing, 1, reason)) {
        result_void(&side->result, STATUS_SKIPPED, "%s, and %s", reason, run->failure);
        return;
    }
    if (!went_well(contest, side, run))
        return;
    side->result.huge_ratio = huge_share(run);
    side->timed = explain_backing(contest->root, run, fallbacks, side->result.reason);
    if (!side->timed)
        side->result.status = STATUS_SKIPPED;
}

static void run_pair(struct contest *contest, uint64_t *random)
{
    size_t order[MAX_BACKINGS];

    random_order(random, order, contest->count);
    for (size_t i = 0; i < contest->count; i++) {
        struct side *side = &contest->side[order[i]];
        double stalls;
        struct run run;

        if (!side->timed)
            continue;
        stalls = -event_count(contest->root, "compact_stall");
        run = run_side(contest, order[i], false);
        stalls += event_count(contest->root, "compact_stall");
        if (!went_well(contest, side, &run))
            return;
        const double row[COLUMNS] = { run.value,  run.seconds,      run.user,    run.system,
                                      run.faults, run.major_faults, run.max_rss, stalls };
        for (enum column column = 0; column < COLUMNS; column++)
            side->column[column][contest->pairs] = row[column];
        side->misses += missed_huge_pages(&run, &side->warm_up, &contest->side[0].warm_up);
    }
    contest->pairs++;
}

static bool is_compared(const struct contest *contest, size_t index)
{
    return index && contest->side[0].timed && contest->side[index].timed;
}

static void summarise(struct contest *contest, size_t index, double risk)
{
    const double *baseline = is_compared(contest, index) ? contest->side[0].column[VALUE] : NULL;

    result_summarise(&contest->side[index].result,
                     &(struct pairs){ .values = contest->side[index].column[VALUE],
                                      .baseline = baseline,
                                      .count = contest->pairs,
                                      .higher_is_better = contest->comparison->higher_is_better,
                                      .risk = risk });
}

/* Looks at the pairs if that is due. With nothing to compare, the first look ends it. */
static bool is_clear(struct contest *contest)
{
    double risk = stopping_risk(contest->pairs);

    if (risk <= 0)
        return false;
    for (size_t i = 0; i < contest->count; i++) {
        if (!is_compared(contest, i))
            continue;
        summarise(contest, i, risk);
        if (stats_verdict(contest->side[i].result.speedup) == INCONCLUSIVE)
            return false;
    }
    contest->risk = risk;
    return true;
}

static void run_pairs(struct contest *contest, size_t most)
{
    const struct comparison *comparison = contest->comparison;
    uint64_t random = hash_mix((uint64_t)(wall_clock() * 1e6));
    bool any = false;

    for (size_t i = 0; i < contest->count; i++)
        any |= contest->side[i].timed;
    contest->risk = comparison->pairs ? 0.05 : stopping_last_risk();
    while (any && !contest->ended_by && contest->pairs < most) {
        run_pair(contest, &random);
        if (!comparison->pairs && !contest->ended_by &&
            (is_clear(contest) || monotonic() - contest->start >= comparison->budget))
            return;
    }
}

static void add_reason(struct result *result, const char *more)
{
    size_t length = strlen(result->reason);

    snprintf(result->reason + length, sizeof result->reason - length, "%s%s", length ? "; " : "",
             more);
}

static void add_figures(const struct contest *contest, struct side *side)
{
    struct figures *details = &side->result.details, *counters = &side->result.counters;
    double median[COLUMNS], stalls = 0;

    for (size_t i = 0; i < contest->pairs; i++)
        stalls += side->column[STALLS][i];
    /* Not the values: sorting them would part the baseline's from their pairs. */
    for (enum column column = WALL; column < STALLS; column++)
        median[column] = stats_quantile(side->column[column], contest->pairs, 0.5);
    figures_set(details, "wall_seconds", median[WALL]);
    figures_set(details, "user_seconds", median[USER]);
    figures_set(details, "system_seconds", median[SYSTEM]);
    figures_set(details, "max_rss_bytes", round(median[MAX_RSS]));
    /* The resident set is that of one process, and leaves out hugetlb pages. */
    figures_set(details, "peak_memory_bytes",
                round(fmax(median[MAX_RSS], side->warm_up.peak.footprint.total)));
    figures_set(counters, "page_faults", round(median[FAULTS]));
    figures_set(counters, "major_faults", round(median[MAJOR_FAULTS]));
    figures_set(counters, "host_compact_stalls", stalls / (double)contest->pairs);
}

static void conclude(struct contest *contest, size_t index)
{
    const struct comparison *comparison = contest->comparison;
    struct side *side = &contest->side[index];
    struct result *result = &side->result;
    bool fixed = comparison->pairs;
    char note[160];

    if (side->timed && contest->pairs) {
        summarise(contest, index, contest->risk);
        add_figures(contest, side);
    }
    if (result->status != STATUS_OK)
        return;
    if (side->misses) {
        FORMAT(note, "by their page faults, %zu of its timed runs missed the warm-up's huge pages",
               side->misses);
        add_reason(result, note);
    }
    if (!contest->pairs) {
        result_void(result, STATUS_SKIPPED, "%s before the first pair was done", contest->ended_by);
    } else if (contest->ended_by) {
        FORMAT(note, "%s after %zu pair%s", contest->ended_by, contest->pairs,
               contest->pairs == 1 ? "" : "s");
        add_reason(result, note);
    } else if (index && !contest->side[0].timed) {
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
    struct contest contest = {
        .root = root, .comparison = comparison, .count = count, .start = monotonic()
    };

    /* We may have inherited it, and the huge backings would inherit it from us. */
    prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
    root_find_count(root, "proc/meminfo", "Hugepagesize", &contest.default_pool);
    for (size_t i = 0; i < count; i++) {
        const struct backing *backing = &comparison->backings->backing[i];
        struct side *side = &contest.side[i];

        side->result = result_new("compare", comparison->name, backing->name);
        side->result.page_size = backing->page_size;
        side->result.threads = 0; /* only the program knows */
        side->result.unit = comparison->program.metric ? METRIC : SECONDS;
        for (enum column column = 0; column < COLUMNS; column++)
            side->column[column] = values + (i * COLUMNS + column) * most;
        if (!contest.ended_by)
            warm_up(&contest, i);
    }
    run_pairs(&contest, most);
    for (size_t i = 0; i < count; i++) {
        conclude(&contest, i);
        results_add(results, &contest.side[i].result);
    }
    return !contest.ended_by;
}
