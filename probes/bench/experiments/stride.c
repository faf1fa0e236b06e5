/* Sums an array of integers with growing spans between the elements, as an FFT reads its data. */
#include "probes/bench/experiments/vector.h"
#include "probes/bench/paired.h"

/* A twin's span is one cache line longer: as many pages, but spread over all cache sets. */
#define PADDING (CACHE_LINE / sizeof(uint32_t))

static const char *const cases[] = {
    "span-1",    "span-2",           "span-4",    "span-8",
    "span-16",   "span-32",          "span-64",   "span-128",
    "span-256",  "span-256-padded",  "span-512",  "span-512-padded",
    "span-1024", "span-1024-padded", "span-2048", "span-2048-padded",
    "span-4096", "span-4096-padded", NULL,
};

#define WRITTEN_IN_STEP 8192 /* integers */

/* A sum goes through the array once for each offset within the span. A step of `bench` is a whole
 * sum, and one of a round a band of the offsets that share their cache lines. */
struct stride {
    size_t count, span, band;
    struct places places;
};

static uint32_t *integers_of(const struct stride *stride, const struct contender *contender,
                             size_t pair)
{
    return (void *)(contender->buffer.data + place_offset(&stride->places, pair));
}

static size_t first_offset(const struct stride *stride, size_t turn)
{
    return turn * stride->band % stride->span;
}

/* volatile keeps the order and the width of the loads, which are the experiment. */
static uint32_t sum(const struct stride *stride, const volatile uint32_t *integers, size_t first)
{
    const size_t count = stride->count, span = stride->span, end = first + stride->band;
    uint32_t total = 0;

    for (size_t offset = first; offset < end; offset++)
        for (size_t i = offset; i < count; i += span)
            total += integers[i];
    return total;
}

/* A band is prepared by the one before it, which fills the TLB. For a whole sum, one load from each
 * line leaves the caches as a pass would, in a fraction of its time. */
static void warm_up(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct stride *stride = paired->data;
    const volatile uint32_t *integers = integers_of(stride, contender, pair);
    bool whole = stride->band == stride->span;

    for (int pass = 0; pass < 2; pass++)
        for (size_t i = first_offset(stride, 2 * pair); i < stride->count;
             i += whole ? PADDING : stride->span)
            (void)integers[i];
}

static void step(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct stride *stride = paired->data;

    sum(stride, integers_of(stride, contender, pair), first_offset(stride, 2 * pair + 1));
}

static void conclude(struct paired_case *paired, struct contender *contender, struct result *result)
{
    const struct stride *stride = paired->data;
    uint32_t total = 0;

    for (size_t first = 0; first < stride->span; first += stride->band) {
        session_yield(paired->session);
        total += sum(stride, integers_of(stride, contender, 0), first);
    }
    result->checksum = (int32_t)total;
    if (total != (uint32_t)(stride->count / 2 * (stride->count - 1)))
        paired_fail(result, "the total is not that of 0, 1, 2, ...");
}

/* Only at the first place, where the total is checked. Values do not change the timing. */
static void write_integers(struct session *session, const struct stride *stride)
{
    for (size_t from = 0; from < stride->count && session_yield(session); from += WRITTEN_IN_STEP) {
        FOR_CONTENDERS (contender, session) {
            uint32_t *integers = integers_of(stride, contender, 0);

            for (size_t i = from; i < MIN(from + WRITTEN_IN_STEP, stride->count); i++)
                integers[i] = (uint32_t)i;
        }
    }
}

static void run(struct session *session)
{
    struct stride stride = { .count = session->size / sizeof(uint32_t) / 2 * 2 };

    stride.places = session_fill_places(session, session->size);
    if (stride.places.count)
        write_integers(session, &stride);
    for (const char *const *name = cases; *name; name++) {
        struct paired_case paired = { .name = *name,
                                      .unit = SECONDS,
                                      .data = &stride,
                                      .pairs = session->guard ? 0 : 3 * PLACEMENTS,
                                      .places = stride.places.groups,
                                      .cached = true,
                                      .prepare = warm_up,
                                      .step = step,
                                      .conclude = conclude };

        stride.span =
            strtoul(*name + strlen("span-"), NULL, 10) + (strstr(*name, "padded") ? PADDING : 0);
        stride.band = session->guard ? MIN(stride.span, PADDING) : stride.span;
        paired.work = (double)stride.band / (double)stride.span;
        if (!paired_run(session, &paired))
            return;
    }
}

const struct experiment stride_experiment = {
    .name = "stride",
    .summary = "seconds to sum an array, for each span between elements",
    .cases = cases,
    .headlines = (const char *const[]){ "span-4096-padded", NULL },
    .run = run,
    .size = 16 * MIB,
    .copies = 1,
    .scheduled = true,
};
