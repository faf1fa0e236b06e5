#include "probes/trial/turns.h"

#include "probes/trial/plan.h"

#define IDLE 0.01       /* of one CPU */
#define LOAD_SPREAD 2.0 /* between the busiest and the quietest tenth of the turns */

typedef double turn_figure(const struct turn *turn);

static double cpus_used(const struct turn *turn)
{
    return turn->cpu_seconds / turn->seconds;
}

static double throughput(const struct turn *turn)
{
    return turn->work / turn->seconds;
}

/* Without a counter, the work is taken to be the same in every second. */
static double efficiency(const struct turn *turn)
{
    return (isnan(turn->work) ? turn->seconds : turn->work) / turn->cpu_seconds;
}

static double latency(const struct turn *turn)
{
    return turn->latency;
}

static double huge_ratio(const struct turn *turn)
{
    return turn->huge_ratio;
}

static double memory(const struct turn *turn)
{
    return turn->memory;
}

/* To free. */
static double *column(const struct turns *turns, enum trial_backing backing, turn_figure *figure)
{
    double *values = check_alloc(calloc(turns->count + 1, sizeof *values));

    for (size_t i = 0; i < turns->count; i++)
        values[i] = figure(&turns->pair[i].turn[backing]);
    return values;
}

static double quantile(const struct turns *turns, enum trial_backing backing, turn_figure *figure,
                       double share)
{
    CLEANUP(free_pointer) double *values = column(turns, backing, figure);

    return stats_quantile(values, turns->count, share);
}

static bool has_worked(const struct turn *turn)
{
    return turn->cpu_seconds > 0 && !(turn->work <= 0) && !(turn->latency <= 0);
}

static void summarise(const struct turns *turns, enum trial_backing backing, turn_figure *figure,
                      double risk, struct result *result)
{
    CLEANUP(free_pointer) double *values = column(turns, backing, figure);
    CLEANUP(free_pointer) double *baseline = column(turns, ON_BASE, figure);
    CLEANUP(free_pointer) bool *dropped = check_alloc(calloc(turns->count + 1, sizeof *dropped));

    for (size_t i = 0; i < turns->count; i++)
        dropped[i] =
            !has_worked(&turns->pair[i].turn[ON_BASE]) || !has_worked(&turns->pair[i].turn[ON_THP]);
    result_summarise(result,
                     &(struct pairs){ .values = values,
                                      .baseline = backing == ON_THP ? baseline : NULL,
                                      .dropped = dropped,
                                      .count = turns->count,
                                      .higher_is_better = figure != cpus_used && figure != latency,
                                      .by_ranks = true,
                                      .risk = risk });
}

static struct result backing_result(const struct turns *turns, enum trial_backing backing,
                                    const char *name, double risk)
{
    const char *title = turns->is_control ? "control" : backing == ON_THP ? "thp" : "base";
    struct result result = result_new("trial", name, title);

    result.threads = 0;
    result.unit = turns->has_counter || turns->has_latency ? METRIC : RATIO;
    summarise(turns, backing,
              turns->has_counter   ? efficiency
              : turns->has_latency ? latency
                                   : cpus_used,
              risk, &result);
    if (turns->has_latency)
        figures_set(&result.details, "latency", quantile(turns, backing, latency, 0.5));
    result.huge_ratio = quantile(turns, backing, huge_ratio, 0.5);
    if (turns->has_counter) {
        figures_set(&result.details, "work_per_second", quantile(turns, backing, throughput, 0.5));
        figures_set(&result.details, "work_per_cpu_second", result.value.estimate);
    }
    figures_set(&result.details, "cpus_used", quantile(turns, backing, cpus_used, 0.5));
    figures_set(&result.details, "peak_memory_bytes", round(quantile(turns, backing, memory, 1)));
    return result;
}

static void judge_memory(const struct turns *turns, struct trial_outcome *outcome)
{
    for (enum trial_backing backing = 0; backing < TRIAL_BACKINGS; backing++)
        figures_set(&outcome->result[backing].details, "resident_bytes",
                    round(turns->memory[backing]));
    outcome->memory_change = round(turns->memory[ON_THP]) - round(turns->memory[ON_BASE]);
}

/* The first turns after a split are the nearest in time to those before any collapse. */
static struct interval measure_residue(const struct turns *turns)
{
    double found[FOUND_TURNS], split[FOUND_TURNS];
    size_t found_count = 0, split_count = 0;

    for (size_t i = 0; i < turns->found_count; i++)
        if (has_worked(&turns->found[i]))
            found[found_count++] = efficiency(&turns->found[i]);
    for (size_t i = 0; i < turns->count && split_count < FOUND_TURNS; i++)
        if (turns->pair[i].was_split && has_worked(&turns->pair[i].turn[ON_BASE]))
            split[split_count++] = efficiency(&turns->pair[i].turn[ON_BASE]);
    return turns->found_on_base && !turns_judge_latency(turns) && found_count > 1 && split_count > 1
               ? stats_ratio(found, found_count, split, split_count)
               : NO_INTERVAL;
}

/* A saturated service sets its own pace, which also follows how much CPU its neighbours leave. */
static double load_spread(const struct turns *turns)
{
    turn_figure *load = !turns->has_counter ? cpus_used : throughput;
    double spread = 1;

    for (enum trial_backing backing = 0; backing < TRIAL_BACKINGS; backing++) {
        double ratio = quantile(turns, backing, load, 0.9) / quantile(turns, backing, load, 0.1);

        if (turns->is_saturated && isfinite(ratio))
            ratio = quantile(turns, backing, efficiency, 0.9) /
                    quantile(turns, backing, efficiency, 0.1);
        spread = fmax(spread, ratio);
    }
    return spread;
}

/* Returns false, with the reason, if the interval must not be believed however narrow it is. */
static bool is_credible(const struct turns *turns, const struct trial_outcome *outcome,
                        char *reason)
{
    const struct result *base = &outcome->result[ON_BASE], *thp = &outcome->result[ON_THP];
    double moved = thp->huge_ratio - base->huge_ratio, spread = load_spread(turns);
    bool same = stats_verdict(thp->speedup) == SAME;

    if (!turns->count)
        return set_error(reason, "no pair of turns was finished");
    if (!turns->is_control && !(moved >= fmax(LEAST_MOVED, turns->planned_ratio) / 2))
        return set_error(reason,
                         "the huge share did not move enough: from %.0f%% to %.0f%%, where %.0f%% "
                         "of its memory was to be moved",
                         100 * base->huge_ratio, 100 * thp->huge_ratio, 100 * turns->planned_ratio);
    if (quantile(turns, ON_BASE, cpus_used, 0.5) < IDLE)
        return set_error(reason, "the service was idle, at under 1%% of one CPU");
    if (quantile(turns, ON_BASE, throughput, 0.5) <= 0)
        return set_error(reason, "the counter did not rise in most turns; one that is updated "
                                 "seldom needs the longer turns of a larger --budget");
    if (turns->has_latency && !thp->pairs)
        return set_error(reason, "--latency printed 0");
    if (!turns->has_counter && !turns->has_latency && turns->is_saturated)
        return set_error(reason, "one of its threads never rests, so CPU time cannot show a gain: "
                                 "pass --counter");
    if (isinf(spread))
        return set_error(reason, "the load changed too much: some turns had no work at all");
    if (spread > LOAD_SPREAD)
        return set_error(reason, "the load changed too much, by a factor of %.1f between turns",
                         spread);
    if (same && !turns->is_control && moved < 0.5)
        return set_error(reason, "no difference was seen, but only %.0f%% of its memory moved",
                         100 * moved);
    if (same && stats_verdict(outcome->residue) == FASTER)
        return set_error(reason,
                         "no difference was seen, but it ran %.2f times as fast after a split as "
                         "before the first collapse, which may hide a gain",
                         outcome->residue.estimate);
    return true;
}

void turns_judge(const struct turns *turns, const char *name, double risk,
                 struct trial_outcome *outcome)
{
    struct result *thp = &outcome->result[ON_THP], rate = result_new("", "", "");

    *outcome = (struct trial_outcome){ .residue = measure_residue(turns) };
    for (enum trial_backing backing = 0; backing < TRIAL_BACKINGS; backing++)
        outcome->result[backing] = backing_result(turns, backing, name, risk);
    if (turns->has_counter)
        summarise(turns, ON_THP, throughput, risk, &rate);
    outcome->throughput = rate.speedup;
    rate = result_new("", "", "");
    if (turns->has_latency)
        summarise(turns, ON_THP, latency, risk, &rate);
    outcome->latency = rate.speedup;
    judge_memory(turns, outcome);

    if (!is_credible(turns, outcome, outcome->reason)) {
        thp->speedup.lower = thp->speedup.upper = NAN;
        outcome->throughput.lower = outcome->throughput.upper = NAN;
        outcome->latency.lower = outcome->latency.upper = NAN;
        outcome->wants_time = !turns->count;
    } else if (stats_verdict(thp->speedup) == INCONCLUSIVE) {
        outcome->wants_time = true;
        if (isnan(thp->speedup.lower))
            set_error(outcome->reason, "too few pairs of turns were finished for an interval");
        else
            set_error(outcome->reason, "on huge pages it is %s, which is too wide for a verdict",
                      speedup_in_words(thp->speedup).text);
    }
    outcome->verdict = stats_verdict(thp->speedup);
    outcome->restart_upper =
        isnan(outcome->residue.upper) ? NAN : thp->speedup.upper * fmax(1, outcome->residue.upper);
    for (enum trial_backing backing = 0; backing < TRIAL_BACKINGS; backing++)
        if (!outcome->result[backing].pairs)
            result_void(&outcome->result[backing], STATUS_SKIPPED, "%s", outcome->reason);
}

bool outcome_is_settled(const struct trial_outcome *outcome)
{
    const struct interval speedup = outcome->result[ON_THP].speedup;
    const bool latency_is_known =
        isnan(outcome->latency.estimate) || stats_verdict(outcome->latency) != INCONCLUSIVE;

    /* A gain is worth knowing to a third of itself. */
    const bool is_precise = stats_is_narrow(speedup) ||
                            (speedup.upper - speedup.lower) / 2 <= fabs(speedup.estimate - 1) / 3;

    return outcome->verdict != INCONCLUSIVE && is_precise && latency_is_known;
}
