#include "probes/bench/paired.h"

#include <sys/resource.h>

#include "lib/hash.h"

#define SECONDS_FOR_CASE 1.0
#define SECONDS_FOR_CASE_IN_ROUND 0.06
#define BUDGET_FOR_SLOW_CASES 0.65
#define LOCALITY_TOLERANCE 0.1

struct tally {
    double value[MAX_PAIRS], median;
    double faults, user, system;
    struct pmu_counts events;
};

static void measure(struct paired_case *paired, struct arm *arm, struct tally *tally)
{
    struct session *session = paired->session;
    struct rusage before, after;
    struct pmu_counts events;
    double start, seconds;

    if (paired->prepare)
        paired->prepare(paired, arm, paired->done);
    if (*arm->reason)
        return;
    if (paired->faults)
        session_before_faults(session, arm);
    getrusage(RUSAGE_SELF, &before);
    pmu_read(&session->pmu, &events);
    start = monotonic();
    paired->step(paired, arm, paired->done);
    seconds = monotonic() - start;
    pmu_add_since(&session->pmu, &events, &tally->events);
    getrusage(RUSAGE_SELF, &after);
    if (paired->faults)
        session_after_faults(session, arm);

    tally->value[paired->done] =
        paired->unit == SECONDS ? seconds / paired->work : paired->work / seconds;
    tally->faults +=
        (double)(after.ru_minflt - before.ru_minflt + after.ru_majflt - before.ru_majflt);
    tally->user += timeval_seconds(after.ru_utime) - timeval_seconds(before.ru_utime);
    tally->system += timeval_seconds(after.ru_stime) - timeval_seconds(before.ru_stime);
    if (paired->finish)
        paired->finish(paired, arm, paired->done);
}

/* A case with long steps has few pairs when its time is up, so it gets what a round can spare. */
static bool has_time(const struct paired_case *paired, double started)
{
    const struct guard *guard = paired->session->guard;

    if (monotonic() - started < (guard ? SECONDS_FOR_CASE_IN_ROUND : SECONDS_FOR_CASE))
        return true;
    return guard && paired->done < STEADY_PAIRS && guard_spent(guard) < BUDGET_FOR_SLOW_CASES;
}

/* Returns false if it was stopped short. */
static bool run_pairs(struct paired_case *paired, struct tally *tallies)
{
    struct session *session = paired->session;
    size_t least = MIN(paired->least_pairs ?: LEAST_PAIRS, MAX_PAIRS), order[MAX_BACKINGS] = { 0 };
    size_t most = MIN(paired->pairs ?: USUAL_PAIRS, MAX_PAIRS);
    double started = monotonic();

    for (; paired->done < least || (paired->done < most && has_time(paired, started));
         paired->done++) {
        random_order(&session->random, order, session->arm_count);
        for (size_t i = 0; i < session->arm_count; i++) {
            if (!session_continues(session))
                return false;
            if (!*session->arms[order[i]].reason)
                measure(paired, &session->arms[order[i]], &tallies[order[i]]);
        }
    }
    return true;
}

/* Two medians can fall in different moods of a noisy host, and their ratio is then not that of the
 * pairs. So the pairs decide: a backing's value is the baseline's times its speedup. */
static void pair_value(const struct tally *baseline, struct result *result)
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
static void check_locality(const struct session *session, const struct arm *arm,
                           struct result *result)
{
    int node = nearest_memory_node(session->placement.cpu[0], -1);
    double own = buffer_share_on_node(&arm->buffer, node);
    double first = buffer_share_on_node(&session->arms[0].buffer, node);

    if (!(fabs(own - first) > LOCALITY_TOLERANCE))
        return;
    result->speedup = NO_INTERVAL;
    FORMAT(result->reason,
           "no speedup: %.0f%% of this buffer is on node %d, and %.0f%% of the first backing's",
           100 * own, node, 100 * first);
}

static void summarise(const struct paired_case *paired, struct tally *tally,
                      const struct tally *baseline, struct result *result)
{
    const struct session *session = paired->session;
    bool shrunk = session->guard && !paired->cached && !paired->faults &&
                  session->usual_size <= session->cache;

    result_summarise(result, &(struct pairs){ .values = tally->value,
                                              .baseline = baseline ? baseline->value : NULL,
                                              .count = paired->done,
                                              .groups = paired->places,
                                              .higher_is_better = paired->unit != SECONDS });
    tally->median = result->value.estimate;
    if (baseline)
        pair_value(baseline, result);
    if (baseline && shrunk) {
        result->speedup = NO_INTERVAL;
        FORMAT(result->reason, "no speedup: the buffer had to shrink until it fitted in the cache");
    } else if (baseline && isnan(result->speedup.lower)) {
        FORMAT(result->reason, "no interval: there was room for too few placements of the buffer");
    }
    figures_set(&result->counters, "page_faults", tally->faults);
    pmu_report(&session->pmu, &tally->events, &result->counters);
    if (paired->cpu_times) {
        figures_set(&result->details, "user_seconds", tally->user / (double)paired->done);
        figures_set(&result->details, "system_seconds", tally->system / (double)paired->done);
    }
}

bool paired_run(struct session *session, struct paired_case *paired)
{
    CLEANUP(free_pointer) struct tally *tallies = NULL;
    const struct tally *baseline = NULL;

    if (!session_continues(session))
        return false;
    if (!paired->feeds_other_cases && !session_wants(session, paired->name))
        return true;
    tallies = check_alloc(malloc(session->arm_count * sizeof *tallies));
    explicit_bzero(tallies, session->arm_count * sizeof *tallies); /* faults now, not in a step */
    paired->session = session;
    paired->done = 0;
    session_progress(session, paired->name);
    if (!run_pairs(paired, tallies))
        return false;
    for (size_t i = 0; i < session->arm_count; i++) {
        struct arm *arm = &session->arms[i];
        struct result result;

        /* Again, since reclaim or a split may have changed the backing meanwhile. */
        if (!paired->splits)
            session_verify(session, arm);
        result = session_result(session, arm, paired->name, paired->unit);
        result.threads = paired->threads ?: 1;
        if (result.status == STATUS_OK) {
            summarise(paired, &tallies[i], baseline, &result);
            if (baseline && !session->experiment->spans_nodes)
                check_locality(session, arm, &result);
            if (i > 0 && !baseline)
                FORMAT(result.reason, "no speedup: the first backing has no result");
            paired->conclude(paired, arm, &result);
        }
        if (i == 0 && result.status == STATUS_OK)
            baseline = &tallies[0];
        session_emit(session, &result);
    }
    return session_continues(session);
}

void paired_fail(struct result *result, const char *what)
{
    result_void(result, STATUS_FAILED, "wrong answer: %s", what);
}
