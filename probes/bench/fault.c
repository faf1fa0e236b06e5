/* The first touch of fresh memory. Each pair takes two units: one timed as a whole, and one
 * fault by fault, where reading the clock would distort the throughput. */
#include "probes/bench/trial.h"

struct latencies {
    double *seconds;
    size_t count, capacity;
};

struct fault {
    size_t unit, pairs_in_pass;
    struct latencies latencies[MAX_BACKINGS];
};

static void prepare(struct trial *trial, struct arm *arm, size_t pair)
{
    const struct fault *fault = trial->data;

    if (pair && pair % fault->pairs_in_pass == 0)
        session_refresh(trial->session, arm, 0);
}

static void step(struct trial *trial, struct arm *arm, size_t pair)
{
    const struct fault *fault = trial->data;

    (void)pair;
    buffer_touch(&arm->buffer, arm->buffer.touched, fault->unit);
}

static void time_each_fault(struct trial *trial, struct arm *arm, size_t pair)
{
    struct fault *fault = trial->data;
    struct latencies *latencies = &fault->latencies[arm->number];
    size_t from = arm->buffer.touched, page = arm->backing.page_size;
    volatile char *data = arm->buffer.data;

    (void)pair;
    if (*arm->reason)
        return;
    if (latencies->count + fault->unit / page > latencies->capacity) {
        latencies->capacity = 2 * latencies->capacity + fault->unit / page;
        latencies->seconds =
            must(reallocarray(latencies->seconds, latencies->capacity, sizeof(double)));
    }
    session_before_faults(trial->session, arm);
    for (size_t at = from; at < from + fault->unit; at += page) {
        double start = monotonic(), seconds;

        data[at] = 1;
        seconds = monotonic() - start;
        latencies->seconds[latencies->count++] = seconds;
    }
    buffer_touch(&arm->buffer, from, fault->unit); /* the rest of a huge page that was refused */
    session_after_faults(trial->session, arm);
}

static void conclude(struct trial *trial, struct arm *arm, struct result *result)
{
    for (size_t at = 0; at < arm->buffer.touched; at += trial->session->host.page_size)
        if (arm->buffer.data[at] != 1 || arm->buffer.data[at + 1] != 0)
            trial_fail(result, "a fresh page does not hold what was written");
}

/* These stand even where too few huge pages came for a speedup: that is what they report. A huge
 * fault maps far more than a base one, so their times are not given as a speedup either. */
static void report(struct session *session, struct fault *fault, const char *name, double quantile)
{
    for (size_t i = 0; i < session->arm_count; i++) {
        struct arm *arm = &session->arms[i];
        struct latencies *latencies = &fault->latencies[i];
        struct result result =
            session_result(session, arm, name, isnan(quantile) ? RATIO : SECONDS);

        if (isnan(quantile))
            result.value.estimate = arm->huge_ratio;
        else if (quantile == 0.5)
            result.value = stats_median(latencies->seconds, latencies->count, 0.05);
        else
            result.value.estimate = stats_quantile(latencies->seconds, latencies->count, quantile);
        if (!isnan(result.value.estimate))
            result.status = STATUS_OK;
        else if (result.status == STATUS_OK)
            result_void(&result, STATUS_SKIPPED, "cannot read the backing from smaps");
        session_emit(session, &result);
    }
}

static void run(struct session *session)
{
    struct fault fault = { .unit = session->unit };
    struct trial trial = { .name = "throughput",
                           .unit = BYTES_PER_SECOND,
                           .work = (double)fault.unit,
                           .data = &fault,
                           .faults = true,
                           .feeds_other_cases = true,
                           .prepare = prepare,
                           .step = step,
                           .finish = time_each_fault,
                           .conclude = conclude };

    fault.pairs_in_pass = MAX(1, session->size / fault.unit / 2);
    if (session->guard)
        trial.pairs = fault.pairs_in_pass; /* the round's other experiments take the pages over */
    else if (fault.pairs_in_pass > LEAST_PAIRS)
        trial.least_pairs = fault.pairs_in_pass;
    session_map(session, MAX(session->size, 2 * fault.unit));
    if (trial_run(session, &trial)) {
        report(session, &fault, "median", 0.5);
        report(session, &fault, "p99", 0.99);
        report(session, &fault, "worst", 1);
        report(session, &fault, "huge-share", NAN);
    }
    for (size_t i = 0; i < session->arm_count; i++)
        free(fault.latencies[i].seconds);
}

const struct experiment fault_experiment = {
    .name = "fault",
    .summary = "first touch of fresh memory: throughput, time per fault, share of huge pages",
    .cases = (const char *const[]){ "throughput", "median", "p99", "worst", "huge-share", NULL },
    .headlines = (const char *const[]){ "throughput", "worst", "huge-share", NULL },
    .run = run,
    .copies = 1,
    .scheduled = true,
    .faults_first = true,
};
