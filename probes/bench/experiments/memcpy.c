/* Bytes copied per second from one buffer to another. */
#include "probes/bench/experiments/bandwidth.h"

#ifdef __x86_64__
static void *copy_movsb(void *to, const void *from, size_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    return to;
}
#endif

/* For `cold`: the source is the first `span` bytes of the buffer, the destination the next. */
struct cold {
    size_t span, slice, slices;
};

static void cold_prepare(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct cold *cold = paired->data;

    if (pair % cold->slices == 0)
        session_refresh(paired->session, contender, cold->span);
}

static void cold_step(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct cold *cold = paired->data;
    size_t at = pair % cold->slices * cold->slice;

    memcpy(contender->buffer.data + cold->span + at, contender->buffer.data + at, cold->slice);
    contender->buffer.touched = cold->span + at + cold->slice;
}

static void cold_conclude(struct paired_case *paired, struct contender *contender,
                          struct result *result)
{
    const struct cold *cold = paired->data;

    if (!bandwidth_is_copy((const void *)(contender->buffer.data + cold->span), 0,
                           cold->slice * cold->slices))
        paired_fail(result, "the copy differs from its source");
}

/* Whole passes over the destination, so that page_faults is that of copying the whole size. */
static void run_cold(struct session *session)
{
    size_t chunk = session->chunk, size = session->size / CACHE_LINE * CACHE_LINE;
    struct cold cold = { .span = roundup(size, chunk), .slice = MIN(chunk, size) };
    struct paired_case paired = { .name = "cold",
                                  .unit = BYTES_PER_SECOND,
                                  .work = (double)cold.slice,
                                  .data = &cold,
                                  .faults = true,
                                  .prepare = cold_prepare,
                                  .step = cold_step,
                                  .conclude = cold_conclude };

    if (!session_wants(session, paired.name))
        return;
    if (size / cold.slice > MAX_PAIRS) {
        cold.slice = roundup(howmany(size, MAX_PAIRS), chunk);
        paired.work = (double)cold.slice;
    }
    cold.slices = size / cold.slice;
    paired.pairs = paired.least_pairs = roundup((size_t)32, cold.slices);
    session_map(session, 2 * cold.span);

    /* The destination too: its pages are freed and taken again, as in `fault`. */
    if (!session_fill(session, 2 * cold.span))
        return;
    FOR_CONTENDERS (contender, session)
        bandwidth_write_source((void *)contender->buffer.data, size);
    paired_run(session, &paired);
}

static void run(struct session *session)
{
    /* glibc turns to non-temporal stores above a threshold that is at most the cache size as
     * sysconf gives it, and some CPUs do the same within rep movsb. Shorter calls would measure
     * another routine than a whole copy does. */
    long libc_cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    size_t long_call = MAX(session->cache, libc_cache > 0 ? (size_t)libc_cache : 0);
    struct bandwidth cases[] = {
        { .name = "libc", .copy = memcpy, .least_slice = long_call },
#ifdef __x86_64__
        { .name = "movsb", .copy = copy_movsb, .least_slice = long_call },
#endif
        { .name = "nontemporal", .nontemporal = true },
        { .name = "untouched-source",
          .copy = memcpy,
          .least_slice = long_call,
          .zero_source = true },
    };
    size_t written = 0;

    for (size_t i = 0; i < LENGTH(cases); i++) {
        cases[i].operation = COPY;
        cases[i].array = session->size / CACHE_LINE * CACHE_LINE;
        cases[i].arrays = 2;
        cases[i].counted = 1;
        if (!bandwidth_run(session, &cases[i], &written))
            return;
    }
    run_cold(session);
}

const struct experiment memcpy_experiment = {
    .name = "memcpy",
    .summary = "bytes copied per second; the size is each of two buffers",
    .cases = (const char *const[]){ "libc",
#ifdef __x86_64__
                                    "movsb",
#endif
                                    "nontemporal", "untouched-source", "cold", NULL },
    .headlines = (const char *const[]){ "nontemporal", NULL },
    .run = run,
    .copies = 2,
    .sweep = SWEEP_SIZE,
    .swept_case = "libc",
    .scheduled = true,
};
