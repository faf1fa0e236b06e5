/* Sums an array of integers with growing spans between the elements, as an FFT reads its data. */
#include "probes/bench/paired.h"
#include "probes/bench/vector.h"

/* A twin's span is one cache line longer: as many pages, but spread over all cache sets. */
#define PADDING (CACHE_LINE / sizeof(uint32_t))

static const char *const cases[] = {
    "span-1",    "span-2",           "span-4",    "span-8",
    "span-16",   "span-32",          "span-64",   "span-128",
    "span-256",  "span-256-padded",  "span-512",  "span-512-padded",
    "span-1024", "span-1024-padded", "span-2048", "span-2048-padded",
    "span-4096", "span-4096-padded", NULL,
};

struct stride {
    size_t count, span;
    struct places places;
    uint32_t total[MAX_BACKINGS];
    bool wrong[MAX_BACKINGS];
};

static uint32_t *integers_of(const struct stride *stride, const struct arm *arm, size_t pair)
{
    return (void *)(arm->buffer.data + place_offset(&stride->places, pair));
}

/* volatile keeps the order and the width of the loads, which are the experiment. */
static uint32_t sum(const volatile uint32_t *integers, size_t count, size_t span)
{
    uint32_t total = 0;

    for (size_t offset = 0; offset < span; offset++)
        for (size_t i = offset; i < count; i += span)
            total += integers[i];
    return total;
}

/* One load from each line leaves the caches as a whole pass would, in a fraction of its time. */
static void warm_up(struct paired_case *paired, struct arm *arm, size_t pair)
{
    const struct stride *stride = paired->data;
    const volatile uint32_t *integers = integers_of(stride, arm, pair);

    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < stride->count; i += PADDING)
            (void)integers[i];
}

static void step(struct paired_case *paired, struct arm *arm, size_t pair)
{
    struct stride *stride = paired->data;
    uint32_t total = sum(integers_of(stride, arm, pair), stride->count, stride->span);

    stride->total[arm->number] = total;
    stride->wrong[arm->number] |= total != (uint32_t)(stride->count / 2 * (stride->count - 1));
}

static void conclude(struct paired_case *paired, struct arm *arm, struct result *result)
{
    const struct stride *stride = paired->data;

    result->checksum = (int32_t)stride->total[arm->number];
    if (stride->wrong[arm->number])
        paired_fail(result, "the total is not that of 0, 1, 2, ...");
}

static void run(struct session *session)
{
    struct stride stride = { .count = session->size / sizeof(uint32_t) / 2 * 2 };

    stride.places = session_fill_places(session, session->size);
    for (size_t place = 0; place < stride.places.count && session_continues(session); place++) {
        FOR_ARMS (arm, session) {
            uint32_t *integers = integers_of(&stride, arm, place);

            for (size_t i = 0; i < stride.count; i++)
                integers[i] = (uint32_t)i;
        }
    }
    for (const char *const *name = cases; *name; name++) {
        struct paired_case paired = { .name = *name,
                                      .unit = SECONDS,
                                      .work = 1,
                                      .data = &stride,
                                      .pairs = (size_t)3 * PLACEMENTS,
                                      .places = stride.places.groups,
                                      .cached = true,
                                      .prepare = warm_up,
                                      .step = step,
                                      .conclude = conclude };

        stride.span =
            strtoul(*name + strlen("span-"), NULL, 10) + (strstr(*name, "padded") ? PADDING : 0);
        memset(stride.wrong, 0, sizeof stride.wrong);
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
