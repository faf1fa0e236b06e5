#include "probes/bench/experiments/bandwidth.h"

#include "probes/bench/experiments/tuning.h"

#define SLICE (2 * MIB)
#define SLICE_IN_ROUND (128 * KIB)
#define SCALAR 3.0
#define LEAST_STEP (4 * MIB) /* repeats make a small array's step long enough to time */

struct bandwidth_run {
    struct bandwidth spec;
    struct session *session;
    struct team team;
    struct tuning tuning;
    struct buffer zeros[MAX_BACKINGS];
    bool lacks_zeros[MAX_BACKINGS]; /* the contender is retired for this case alone */
    struct places places;
    size_t share; /* bytes of an array that one thread owns */
    size_t slice, slices, repeats;
    size_t first; /* the case walks on from where tuning stopped, into memory not yet cached */
    bool cached;
    struct contender *contender; /* the step at hand */
    size_t pair;
};

/* Small whole numbers, so that every result is exact with or without fused multiply-add.
 * They do not repeat from slice to slice, so a misplaced block shows. */
static double b_value(size_t i)
{
    return (double)(int)((i ^ i >> 11) & 0xfffff) + 1;
}

static double c_value(size_t i)
{
    return (double)(int)(i & 0xffff) + 2;
}

void bandwidth_write_source(double *b, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof *b; i++)
        b[i] = b_value(i);
}

static bool is_answer(enum operation operation, const double *a, size_t from, size_t bytes)
{
    for (size_t i = from / sizeof *a; i < (from + bytes) / sizeof *a; i++) {
        double b = b_value(i), c = c_value(i);
        const double expected[] = { b, SCALAR * b, b + c, b + SCALAR * c };

        if (a[i] != expected[operation])
            return false;
    }
    return true;
}

bool bandwidth_is_copy(const double *a, size_t from, size_t bytes)
{
    return is_answer(COPY, a, from, bytes);
}

static double *array_at(const struct bandwidth_run *run, const struct contender *contender,
                        size_t pair, size_t which)
{
    return (void *)(contender->buffer.data + place_offset(&run->places, pair) +
                    which * run->spec.array);
}

static void write_sources(const struct bandwidth_run *run, const struct contender *contender,
                          size_t pair, size_t from, size_t bytes)
{
    double *b = array_at(run, contender, pair, 0), *c = array_at(run, contender, pair, 2);

    for (size_t i = from / sizeof *b; i < (from + bytes) / sizeof *b; i++)
        b[i] = b_value(i);
    for (size_t i = from / sizeof *c; run->spec.arrays == 3 && i < (from + bytes) / sizeof *c; i++)
        c[i] = c_value(i);
}

static size_t slice_offset(const struct bandwidth_run *run, size_t pair, unsigned member)
{
    return member * run->share + pair / run->places.count % run->slices * run->slice;
}

static void work(void *data, unsigned member)
{
    const struct bandwidth_run *run = data;
    size_t at = slice_offset(run, run->pair, member) / sizeof(double);
    const double *b = run->spec.zero_source ? (const void *)run->zeros[run->contender->number].data
                                            : array_at(run, run->contender, run->pair, 0);
    struct operands operands = { array_at(run, run->contender, run->pair, 1) + at, b + at,
                                 array_at(run, run->contender, run->pair, run->spec.arrays - 1) +
                                     at,
                                 SCALAR, run->slice };

    for (size_t i = 0; i < run->repeats; i++) {
        if (run->spec.copy)
            run->spec.copy(operands.a, operands.b, operands.bytes);
        else
            run->tuning.isa->run(run->spec.operation, &operands, &run->tuning);
    }
}

static void run_step(struct bandwidth_run *run, struct contender *contender, size_t pair)
{
    run->contender = contender;
    run->pair = pair;
    team_run(&run->team, work, run);
}

static void step(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct bandwidth_run *run = paired->data;

    run_step(run, contender, run->first + pair);
}

/* Spoils the next slice, runs it and checks all of it. Checking between timed steps would warm
 * the caches and the TLB. */
static void conclude(struct paired_case *paired, struct contender *contender, struct result *result)
{
    struct bandwidth_run *run = paired->data;
    double *a = array_at(run, contender, paired->done, 1);

    for (unsigned member = 0; member < run->team.size; member++) {
        size_t from = slice_offset(run, paired->done, member);

        write_sources(run, contender, paired->done, from, run->slice);
        memset((char *)a + from, 0xff, run->slice);
    }
    run_step(run, contender, paired->done);
    for (unsigned member = 0; member < run->team.size; member++) {
        size_t from = slice_offset(run, paired->done, member);
        const char *bytes = (const char *)a + from;

        if (run->spec.zero_source ? *bytes || memcmp(bytes, bytes + 1, run->slice - 1) != 0
                                  : !is_answer(run->spec.operation, a, from, run->slice))
            paired_fail(result, "the destination differs from a plain loop's");
    }
    if (run->spec.zero_source && !*result->reason)
        FORMAT(result->reason, "an artefact: the source is the shared zero page, read from cache");
    if (!run->spec.copy)
        FORMAT(result->method, "%s, %s stores, prefetch %zu, ways %zu", run->tuning.isa->name,
               run->tuning.nontemporal ? "non-temporal" : "cached", run->tuning.prefetch,
               run->tuning.ways);
}

/* All backings vote, so that the choice favours none. */
static double time_tuning(void *data, const struct tuning *tuning)
{
    struct bandwidth_run *run = data;
    double seconds = 0;

    run->tuning = *tuning;
    FOR_CONTENDERS (contender, run->session) {
        if (!session_rest(run->session))
            break;
        if (run->cached)
            run_step(run, contender, run->first);
        seconds -= monotonic();
        run_step(run, contender, run->first);
        seconds += monotonic();
    }
    run->first++;
    return seconds;
}

/* A round writes only what it checks, since values do not change the timing. */
static bool write_arrays(const struct bandwidth_run *run)
{
    if (run->session->guard) {
        vector_flush_denormals();
        return true;
    }
    for (size_t place = 0; place < run->places.count; place++)
        for (size_t from = 0; from < run->spec.array && session_continues(run->session);
             from += SLICE)
            FOR_CONTENDERS (contender, run->session)
                write_sources(run, contender, place, from, MIN(SLICE, run->spec.array - from));
    return session_continues(run->session);
}

/* Reading maps the shared zero page, so this costs no memory. hugetlb has no such page. */
static void map_zeros(struct bandwidth_run *run)
{
    FOR_CONTENDERS (contender, run->session) {
        struct buffer *zeros = &run->zeros[contender->number];
        uint64_t shared = contender->backing.kind != BACKING_HUGETLB;

        if (contender->backing.kind == BACKING_THP)
            root_read_count(run->session->root, ROOT_ONCE, &shared, "%s/use_zero_page",
                            thp_directory(run->session->root));
        if (!shared ||
            buffer_map(zeros, run->session->root, &contender->backing, run->spec.array) < 0) {
            run->lacks_zeros[contender->number] = true;
            FORMAT(contender->reason, "no shared zero page backs untouched memory of this kind");
            continue;
        }
        for (size_t at = 0; at < run->spec.array; at += run->session->host.page_size)
            (void)*(volatile const char *)(zeros->data + at);
    }
}

static void cut_slices(struct bandwidth_run *run, unsigned threads)
{
    bool in_round = run->session->guard;
    size_t slice = MAX(in_round ? SLICE_IN_ROUND : SLICE, run->spec.least_slice);

    run->cached = !in_round && run->spec.array * run->spec.arrays <= run->session->cache;
    run->share = run->spec.array / threads / CACHE_LINE * CACHE_LINE;
    run->slices = run->cached ? 1 : MAX(1, run->share / slice);
    run->slice = run->share / run->slices;
    run->slice -= run->slice % (run->slices > 1 ? 4 * KIB : CACHE_LINE);
    run->repeats = run->cached && run->slice ? MAX(1, LEAST_STEP / run->slice) : 1;
}

static void run_paired(struct bandwidth_run *run)
{
    struct paired_case paired = {
        .name = run->spec.name,
        .unit = BYTES_PER_SECOND,
        .work = run->spec.counted * (double)(run->slice * run->repeats * run->team.size),
        .threads = run->team.size,
        .data = run,
        .places = run->places.groups,
        .prepare = run->cached ? step : NULL,
        .step = step,
        .conclude = conclude,
    };

    if (!run->spec.copy)
        run->tuning = tuning_choose(
            &(struct tuning_request){ run->cached, run->spec.nontemporal, time_tuning, run });
    paired_run(run->session, &paired);
}

bool bandwidth_run(struct session *session, const struct bandwidth *bandwidth, size_t *written)
{
    struct bandwidth_run run = { .spec = *bandwidth, .session = session };
    unsigned threads = session->request->threads ?: 1;

    if (!session_wants(session, bandwidth->name))
        return true;
    cut_slices(&run, threads);
    if (!run.slice) {
        session_skip(session, bandwidth->name, BYTES_PER_SECOND, "too small for that many threads");
        return true;
    }
    run.places = session_fill_places(session, bandwidth->array * bandwidth->arrays);
    if (!run.places.count || (run.places.count > *written && !write_arrays(&run)))
        return false;
    *written = run.places.count;
    if (bandwidth->zero_source)
        map_zeros(&run);
    if (session_team(session, &run.team, threads, session->placement.cpu, bandwidth->name))
        run_paired(&run);
    team_stop(&run.team);
    for (size_t i = 0; i < session->contender_count; i++) {
        buffer_unmap(&run.zeros[i]);
        if (run.lacks_zeros[i])
            *session->contenders[i].reason = '\0';
    }
    return session_continues(session);
}
