/* The first touch of memory, twice over. The first pass takes pages as the host gives them, and
 * times each fault. They are then freed and taken again for the throughput: a hypervisor may have
 * to back free memory first, and the kernel hands out such memory as huge pages far more often
 * than as base pages, so only pages that were just in use make a fair pair. */
#include "probes/bench/paired.h"

#define NOTABLY_SLOWER 3

struct first_pass {
    double *seconds, huge_share;
    size_t count;
};

struct fault {
    struct session *session;
    size_t offset, length; /* of the step at hand */
    struct first_pass first[MAX_BACKINGS];
};

static void time_each_fault(void *data, struct contender *contender, size_t offset, size_t length)
{
    struct fault *fault = data;
    struct first_pass *first = &fault->first[contender->number];
    size_t page = contender->backing.page_size;
    volatile char *bytes = contender->buffer.data;
    struct stopwatch piece;
    double *slowest;

    if (!first->seconds)
        first->seconds = check_alloc(calloc(contender->buffer.size / page, sizeof *first->seconds));
    slowest = &first->seconds[first->count];
    piece = stopwatch_start();
    for (size_t at = offset; at < offset + length; at += page) {
        double start = monotonic(), seconds;

        bytes[at] = 1;
        seconds = monotonic() - start;
        first->seconds[first->count] = seconds;
        if (seconds > *slowest)
            slowest = &first->seconds[first->count];
        first->count++;
    }

    /* Dropping an interrupted fault would hide the long ones, which nearly always are. */
    piece = stopwatch_since(piece);
    if (piece.preemptions)
        *slowest = fmin(*slowest, piece.cpu);
}

/* A round's step is as few pages as will do. Each pair has a chunk of its own, until all are used.
 */
static void prepare(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct session *session = paired->session;
    struct fault *fault = paired->data;
    size_t chunk = session->chunk, chunks = session->filled / chunk;

    fault->length = session->guard ? MAX(2 * FAULT_PIECE, contender->backing.page_size) : chunk;
    fault->offset = pair % chunks * chunk + pair / chunks * fault->length % chunk;
    paired->work = (double)fault->length;
    if (contender->backing.kind ==
        BACKING_BASE) { /* after a sleep, the kernel's own code is cold */
        contender_discard(contender, 0, 2 * contender->backing.page_size);
        buffer_touch(&contender->buffer, 0, 2 * contender->backing.page_size);
    }
    contender_discard(contender, fault->offset, fault->length);
}

static void step(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct fault *fault = paired->data;

    (void)pair;
    buffer_touch(&contender->buffer, fault->offset, fault->length);
}

static void conclude(struct paired_case *paired, struct contender *contender, struct result *result)
{
    struct first_pass *first = &((struct fault *)paired->data)->first[contender->number];
    double slower = stats_quantile(first->seconds, first->count, 0.5) * result->value.estimate /
                    (double)contender->backing.page_size;

    if (slower > NOTABLY_SLOWER && !*result->reason)
        FORMAT(result->reason,
               "throughput is that of reused pages; the first pass was %.0f times slower, as when "
               "a hypervisor has to back free memory, or the kernel to compact it",
               slower);
    for (size_t at = 0; at < contender->buffer.touched; at += paired->session->host.page_size) {
        if (at % MIB == 0)
            session_yield(paired->session);
        if (contender->buffer.data[at] != 1 || contender->buffer.data[at + 1] != 0)
            paired_fail(result, "a fresh page does not hold what was written");
    }
}

/* These stand even where too few huge pages came for a speedup: that is what they report. A huge
 * fault maps far more than a base one, so their times are not given as a speedup either. */
static void report(struct fault *fault, const char *name, double quantile)
{
    struct session *session = fault->session;

    for (size_t i = 0; i < session->contender_count && session_wants(session, name); i++) {
        struct first_pass *first = &fault->first[i];
        struct result result = session_result(session, &session->contenders[i], name,
                                              isnan(quantile) ? RATIO : SECONDS);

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

static void run(struct session *session)
{
    struct fault fault = { .session = session };
    struct paired_case throughput = { .name = "throughput",
                                      .unit = BYTES_PER_SECOND,
                                      .data = &fault,
                                      .faults = true,
                                      .prepare = prepare,
                                      .step = step,
                                      .conclude = conclude };
    bool filled;

    session_release(session);
    filled = session_fill_first(session, time_each_fault, &fault);
    for (size_t i = 0; i < session->contender_count; i++)
        fault.first[i].huge_share = session->contenders[i].huge_ratio;
    if (session->guard)
        session->size = session->filled;
    if (filled && paired_run(session, &throughput)) {
        report(&fault, "median", 0.5);
        report(&fault, "p99", 0.99);
        report(&fault, "worst", 1);
        report(&fault, "huge-share", NAN);
    }
    for (size_t i = 0; i < session->contender_count; i++)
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
