#include "probes/bench/paired.h"

#include "lib/hash.h"

#define SECONDS_FOR_CASE 1.0
#define CPU_FOR_CASE_IN_ROUND 0.4
#define BUDGET_FOR_CASES 0.85
#define LOCALITY_TOLERANCE 0.1

/* Two buffers of one backing differ by up to this share, by where they land in physical memory.
 * No number of pairs averages that out, so each interval is widened by it. */
#define PLACEMENT_ERROR 0.008

/* A round's case ends early once the interval of each speedup is this narrow. */
#define NARROW_INTERVAL 0.025
#define PAIRS_BETWEEN_CHECKS 64

/* Beyond these, an interval is as wide as the host's drift or the placements make it. */
#define MOST_PAIRS_IN_ROUND 512

struct contender_samples {
    double value[MAX_PAIRS], median;
    double faults, user, system;
    struct pmu_counts events;
};

struct case_samples {
    bool interrupted[MAX_PAIRS];
    size_t whole; /* pairs that were not */
    struct contender_samples contender[];
};

static void measure(struct paired_case *paired, struct contender *contender,
                    struct case_samples *all)
{
    struct session *session = paired->session;
    struct contender_samples *samples = &all->contender[contender->number];
    struct rusage before, after;
    struct pmu_counts events;
    struct stopwatch step;
    double seconds;

    if (paired->prepare)
        paired->prepare(paired, contender, paired->done);
    if (*contender->reason)
        return;
    if (paired->faults)
        session_before_faults(session, contender);
    getrusage(RUSAGE_SELF, &before);
    pmu_read(&session->pmu, &events);
    step = stopwatch_start();
    paired->step(paired, contender, paired->done);
    step = stopwatch_since(step);
    pmu_add_since(&session->pmu, &events, &samples->events);
    getrusage(RUSAGE_SELF, &after);
    if (paired->faults)
        session_after_faults(session, contender);

    /* A thread that waits for others yields its CPU, which is part of the step. */
    if (paired->threads > 1)
        step.preemptions = 0;
    seconds = step.wall - stopwatch_lost(step);
    all->interrupted[paired->done] |= step.preemptions > 0;
    samples->value[paired->done] =
        paired->unit == SECONDS ? seconds / paired->work : paired->work / seconds;
    samples->faults +=
        (double)(after.ru_minflt - before.ru_minflt + after.ru_majflt - before.ru_majflt);
    samples->user += timeval_seconds(after.ru_utime) - timeval_seconds(before.ru_utime);
    samples->system += timeval_seconds(after.ru_stime) - timeval_seconds(before.ru_stime);
    if (paired->finish)
        paired->finish(paired, contender, paired->done);
}

/* Steps that are longer than the gaps in other work leave too few whole pairs. All pairs count
 * then, each without the time that went to other tasks. */
static struct pairs pairs_of(const struct paired_case *paired, const struct case_samples *all,
                             const struct contender *contender)
{
    bool has_baseline = contender->number > 0 && !*paired->session->contenders[0].reason;

    return (struct pairs){ .values = all->contender[contender->number].value,
                           .baseline = has_baseline ? all->contender[0].value : NULL,
                           .dropped = all->whole >= STEADY_PAIRS ? all->interrupted : NULL,
                           .count = paired->done,
                           .groups = paired->places,
                           .higher_is_better = paired->unit != SECONDS };
}

static bool is_precise(struct paired_case *paired, const struct case_samples *all)
{
    FOR_CONTENDERS (contender, paired->session) {
        struct pairs pairs = pairs_of(paired, all, contender);
        struct interval speedup;

        if (!pairs.baseline || !session_yield(paired->session))
            continue;
        speedup = pairs_speedup(&pairs);
        if (!(speedup.upper - speedup.lower < NARROW_INTERVAL * speedup.estimate))
            return false;
    }
    return true;
}

/* In a round, an even share of the CPU time that is left, less what an experiment needs besides. */
static double case_seconds(const struct session *session)
{
    const struct guard *guard = session->guard;

    if (!guard)
        return SECONDS_FOR_CASE;
    return fmin(CPU_FOR_CASE_IN_ROUND, (BUDGET_FOR_CASES - guard_spent(guard)) * guard->cpu_budget /
                                           ((double)session->experiments_left + 0.2));
}

/* A case with long steps has few pairs when its time is up, so it gets what a round can spare. */
static bool goes_on(struct paired_case *paired, const struct case_samples *all, double until)
{
    const struct guard *guard = paired->session->guard;

    if (paired->done < MIN(paired->least_pairs ?: LEAST_PAIRS, MAX_PAIRS))
        return true;
    if (paired->done >= MIN(paired->pairs ?: guard ? MOST_PAIRS_IN_ROUND : USUAL_PAIRS, MAX_PAIRS))
        return false;
    if (clock_seconds(CLOCK_THREAD_CPUTIME_ID) >= until)
        return guard && paired->done < STEADY_PAIRS && guard_spent(guard) < BUDGET_FOR_CASES;
    return !guard || paired->done < 2 * PAIRS_BETWEEN_CHECKS ||
           paired->done % PAIRS_BETWEEN_CHECKS || !is_precise(paired, all);
}

/* Returns false if it was stopped short. Several threads cannot rest: the others would spin. */
static bool run_pairs(struct paired_case *paired, struct case_samples *all)
{
    struct session *session = paired->session;
    double until = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + case_seconds(session);
    size_t order[MAX_BACKINGS] = { 0 };

    for (; goes_on(paired, all, until); paired->done++) {
        random_order(&session->random, order, session->contender_count);
        for (size_t i = 0; i < session->contender_count; i++) {
            if (!(paired->threads > 1 ? session_continues(session) : session_rest(session)))
                return false;
            if (!*session->contenders[order[i]].reason)
                measure(paired, &session->contenders[order[i]], all);
        }
        all->whole += !all->interrupted[paired->done];
    }
    return true;
}

static void add_placement_error(struct interval *speedup)
{
    double middle = speedup->estimate;

    speedup->lower = middle / exp(hypot(log(middle / speedup->lower), PLACEMENT_ERROR));
    speedup->upper = middle * exp(hypot(log(speedup->upper / middle), PLACEMENT_ERROR));
}

/* On a noisy host two medians can come from different moments, and their ratio is then not that of
 * the pairs. So the pairs decide: a backing's value is the baseline's times its speedup. */
static void derive_value(const struct contender_samples *baseline, struct result *result)
{
    struct interval *value = &result->value;
    double speedup = result->speedup.estimate;

    value->estimate = baseline->median * (result->unit == SECONDS ? 1 / speedup : speedup);
    if (value->estimate < value->lower)
        value->lower = value->estimate;
    if (value->estimate > value->upper)
        value->upper = value->estimate;
}

/* A full node sends some faults elsewhere, and not those of each backing alike. */
static void check_locality(const struct session *session, const struct contender *contender,
                           struct result *result)
{
    int node = nearest_memory_node(session->placement.cpu[0], -1);
    double own = buffer_share_on_node(&contender->buffer, node);
    double first = buffer_share_on_node(&session->contenders[0].buffer, node);

    if (!(fabs(own - first) > LOCALITY_TOLERANCE))
        return;
    result->speedup = NO_INTERVAL;
    FORMAT(result->reason,
           "no speedup: %.0f%% of this buffer is on node %d, and %.0f%% of the first backing's",
           100 * own, node, 100 * first);
}

static void summarise(const struct paired_case *paired, struct case_samples *all,
                      const struct contender *contender, struct result *result)
{
    const struct session *session = paired->session;
    struct contender_samples *samples = &all->contender[contender->number];
    struct pairs pairs = pairs_of(paired, all, contender);
    bool fits_cache = session->guard && !paired->cached && !paired->faults &&
                      session->usual_size <= session->cache;

    if (isnan(all->contender[0].median))
        pairs.baseline = NULL;
    result_summarise(result, &pairs);
    samples->median = result->value.estimate;
    if (pairs.baseline) {
        add_placement_error(&result->speedup);
        derive_value(&all->contender[0], result);
    }
    if (pairs.baseline && fits_cache) {
        FORMAT(result->reason, "the buffer fits in the CPU's cache, so this is not memory's speed");
    } else if (pairs.baseline && isnan(result->speedup.lower)) {
        FORMAT(result->reason, "no interval: there was room for too few placements of the buffer");
    } else if (!pairs.baseline && contender->number > 0) {
        FORMAT(result->reason, "no speedup: the first backing has no result");
    }
    if (pairs.baseline && !session->experiment->spans_nodes)
        check_locality(session, contender, result);
    figures_set(&result->counters, "page_faults", samples->faults);
    pmu_report(&session->pmu, &samples->events, &result->counters);
    if (paired->cpu_times) {
        figures_set(&result->details, "user_seconds", samples->user / (double)paired->done);
        figures_set(&result->details, "system_seconds", samples->system / (double)paired->done);
    }
}

bool paired_run(struct session *session, struct paired_case *paired)
{
    size_t size =
        sizeof(struct case_samples) + session->contender_count * sizeof(struct contender_samples);
    CLEANUP(free_pointer) struct case_samples *all = NULL;

    if (!session_continues(session))
        return false;
    if (!paired->feeds_other_cases && !session_wants(session, paired->name))
        return true;
    all = check_alloc(malloc(size));
    explicit_bzero(all, size); /* faults now, not in a step */
    paired->session = session;
    paired->done = 0;
    session_progress(session, paired->name);
    if (!run_pairs(paired, all))
        return false;

    /* Again, since reclaim or a split may have changed the backing meanwhile. */
    FOR_CONTENDERS (contender, session)
        if (!paired->splits)
            session_verify(session, contender);
    for (struct contender *contender = session->contenders;
         contender < session->contenders + session->contender_count; contender++) {
        struct result result = session_result(session, contender, paired->name, paired->unit);

        result.threads = paired->threads ?: 1;
        if (result.status == STATUS_OK) {
            summarise(paired, all, contender, &result);
            if (paired->conclude)
                paired->conclude(paired, contender, &result);
        }
        if (result.status != STATUS_OK)
            all->contender[contender->number].median = NAN;
        session_emit(session, &result);
    }
    return session_continues(session);
}

void paired_fail(struct result *result, const char *what)
{
    result_void(result, STATUS_FAILED, "wrong answer: %s", what);
}
