/* The first touch of memory, twice over. The first pass takes pages as the host gives them, and
 * times each fault. They are then freed and taken again for the throughput: a hypervisor may have
 * to back free memory first, and the kernel hands out such memory as huge pages far more often
 * than as base pages, so only pages that were just in use make a fair pair. */
#include "probes/bench/paired.h"

#define REUSED_IN_ROUND (32 * MIB)
#define NOTABLY_SLOWER 3

struct first_pass {
    double *seconds, huge_share;
    size_t count;
};

struct fault {
    struct session *session;
    size_t reused_from, reused_units;
    struct first_pass first[MAX_BACKINGS];
};

static void time_each_fault(void *data, struct arm *arm, size_t offset)
{
    struct fault *fault = data;
    struct first_pass *first = &fault->first[arm->number];
    size_t page = arm->backing.page_size;
    volatile char *bytes = arm->buffer.data;

    if (!first->seconds)
        first->seconds = check_alloc(calloc(arm->buffer.size / page, sizeof *first->seconds));
    for (size_t at = offset; at < offset + fault->session->unit; at += page) {
        double start = monotonic(), seconds;

        bytes[at] = 1;
        seconds = monotonic() - start;
        first->seconds[first->count++] = seconds;
    }
}

static void prepare(struct paired_case *paired, struct arm *arm, size_t pair)
{
    const struct fault *fault = paired->data;

    if (pair % fault->reused_units == 0)
        session_refresh(paired->session, arm, fault->reused_from);
}

static void step(struct paired_case *paired, struct arm *arm, size_t pair)
{
    (void)pair;
    buffer_touch(&arm->buffer, arm->buffer.touched, paired->session->unit);
}

static void conclude(struct paired_case *paired, struct arm *arm, struct result *result)
{
    struct first_pass *first = &((struct fault *)paired->data)->first[arm->number];
    double slower = stats_quantile(first->seconds, first->count, 0.5) * result->value.estimate /
                    (double)arm->backing.page_size;

    if (slower > NOTABLY_SLOWER && !*result->reason)
        FORMAT(result->reason,
               "throughput is that of reused pages; the first pass was %.0f times slower, as when "
               "a hypervisor has to back free memory, or the kernel to compact it",
               slower);
    for (size_t at = 0; at < arm->buffer.touched; at += paired->session->host.page_size)
        if (arm->buffer.data[at] != 1 || arm->buffer.data[at + 1] != 0)
            paired_fail(result, "a fresh page does not hold what was written");
}

/* These stand even where too few huge pages came for a speedup: that is what they report. A huge
 * fault maps far more than a base one, so their times are not given as a speedup either. */
static void report(struct fault *fault, const char *name, double quantile)
{
    struct session *session = fault->session;

    for (size_t i = 0; i < session->arm_count; i++) {
        struct first_pass *first = &fault->first[i];
        struct result result =
            session_result(session, &session->arms[i], name, isnan(quantile) ? RATIO : SECONDS);

        result.huge_ratio = first->huge_share;
        if (isnan(quantile))
            result.value.estimate = first->huge_share;
        else if (quantile == 0.5)
            result.value = stats_median(first->seconds, first->count, 0.05);
        else
            result.value.estimate = stats_quantile(first->seconds, first->count, quantile);
        if (!isnan(result.value.estimate))
            result.status = STATUS_OK;
        else if (result.status == STATUS_OK)
            result_void(&result, STATUS_SKIPPED, "cannot read the backing from smaps");
        session_emit(session, &result);
    }
}

static bool measure_throughput(struct fault *fault)
{
    struct session *session = fault->session;
    size_t filled = session->filled;
    struct paired_case paired = { .name = "throughput",
                                  .unit = BYTES_PER_SECOND,
                                  .work = (double)session->unit,
                                  .data = fault,
                                  .faults = true,
                                  .prepare = prepare,
                                  .step = step,
                                  .conclude = conclude };

    /* The round's other experiments take the pages over, so it ends with all of them touched. */
    if (session->guard) {
        session->size = filled;
        fault->reused_from = filled - MIN(filled, MAX(REUSED_IN_ROUND, session->unit));
    }
    fault->reused_units = (filled - fault->reused_from) / session->unit;
    paired.least_pairs =
        roundup((size_t)(session->guard ? STEADY_PAIRS : LEAST_PAIRS), fault->reused_units);
    paired.pairs = session->guard ? paired.least_pairs : 0;
    return paired_run(session, &paired);
}

static void run(struct session *session)
{
    struct fault fault = { .session = session };
    bool filled;

    session_release(session);
    filled = session_fill_first(session, time_each_fault, &fault);
    for (size_t i = 0; i < session->arm_count; i++)
        fault.first[i].huge_share = session->arms[i].huge_ratio;
    if (filled && measure_throughput(&fault)) {
        report(&fault, "median", 0.5);
        report(&fault, "p99", 0.99);
        report(&fault, "worst", 1);
        report(&fault, "huge-share", NAN);
    }
    for (size_t i = 0; i < session->arm_count; i++)
        free(fault.first[i].seconds);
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
