/* Dependent loads along one random cycle through every cache line: the TLB's reach. */
#include "lib/hash.h"
#include "probes/bench/experiments/vector.h"
#include "probes/bench/paired.h"

#define HOPS 2000
#define HOPS_IN_ROUND 192
#define MOST_CACHED_HOPS 100000

struct line {
    const struct line *next;
    char rest[CACHE_LINE - sizeof(void *)];
};

/* Visits 0 to count - 1 in a scrambled order, for ever. Knowing the order without following it
 * lets the cycle be laid with independent stores, and tells where a walk must end. */
struct tour {
    uint64_t count, key, counter;
    unsigned bits;
};

static uint64_t tour_next(struct tour *tour)
{
    uint64_t mask = (UINT64_C(1) << tour->bits) - 1, stop;

    do {
        stop = (tour->counter++ + tour->key) & mask;
        for (int round = 0; round < 3; round++) {
            stop = stop * 0x9e3779b97f4a7c15U & mask;
            stop ^= stop >> (tour->bits / 2);
        }
    } while (stop >= tour->count);
    return stop;
}

struct chase {
    struct tour start;
    struct places places;
    size_t hops;
    struct {
        const struct line *at;
        size_t hops;
    } walks[MAX_BACKINGS][PLACEMENTS];
};

static struct line *lines_of(const struct chase *chase, const struct contender *contender,
                             size_t place)
{
    return (void *)(contender->buffer.data + place_offset(&chase->places, place));
}

/* All contenders advance together, so that none is left with more of its cycle in the cache. */
static bool lay_cycles(struct session *session, struct chase *chase, size_t place)
{
    struct tour tour = chase->start;
    uint64_t stops[4097] = { tour_next(&tour) };

    FOR_CONTENDERS (contender, session)
        chase->walks[contender->number][place].at = &lines_of(chase, contender, place)[stops[0]];
    for (size_t left = tour.count; left;) {
        size_t count = MIN(left, LENGTH(stops) - 1);

        for (size_t i = 1; i <= count; i++)
            stops[i] = tour_next(&tour);
        FOR_CONTENDERS (contender, session) {
            struct line *lines = lines_of(chase, contender, place);

            for (size_t i = 0; i < count; i++)
                lines[stops[i]].next = &lines[stops[i + 1]];
        }
        stops[0] = stops[count];
        left -= count;
        if (!session_continues(session))
            return false;
    }
    return true;
}

static void warm_up(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct chase *chase = paired->data;
    const volatile struct line *lines = lines_of(chase, contender, pair % chase->places.count);

    for (size_t i = 0; i < chase->start.count; i++)
        (void)lines[i].next;
}

static void step(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct chase *chase = paired->data;
    const struct line *at = chase->walks[contender->number][pair % chase->places.count].at;

    for (size_t hop = 0; hop < chase->hops; hop++)
        at = at->next;
    chase->walks[contender->number][pair % chase->places.count].at = at;
    chase->walks[contender->number][pair % chase->places.count].hops += chase->hops;
}

static void conclude(struct paired_case *paired, struct contender *contender, struct result *result)
{
    const struct chase *chase = paired->data;

    for (size_t place = 0; place < chase->places.count; place++) {
        struct tour tour = chase->start;

        for (size_t hop = chase->walks[contender->number][place].hops % tour.count; hop; hop--)
            tour_next(&tour);
        if (chase->walks[contender->number][place].at !=
            &lines_of(chase, contender, place)[tour_next(&tour)])
            paired_fail(result, "the walk ended on the wrong line");
    }
}

/* Laying the cycle would cost a round more than all its steps. It takes each address from the tour
 * instead, and makes it wait for the load before, of which it adds nothing. */
struct unlaid_chase {
    struct tour tour;
    size_t offsets[HOPS_IN_ROUND];
    volatile size_t zero;
};

static void choose_lines(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct unlaid_chase *chase = paired->data;

    (void)contender, (void)pair;
    for (size_t hop = 0; hop < HOPS_IN_ROUND; hop++)
        chase->offsets[hop] = tour_next(&chase->tour) * CACHE_LINE;
}

static void step_unlaid(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct unlaid_chase *chase = paired->data;
    const volatile char *bytes = contender->buffer.data;
    size_t zero = chase->zero, nothing = 0;

    (void)pair;
    for (size_t hop = 0; hop < HOPS_IN_ROUND; hop++)
        nothing = (size_t)bytes[chase->offsets[hop] + nothing] & zero;
}

static void run_unlaid(struct session *session, struct tour tour)
{
    struct paired_case paired = { .name = "random",
                                  .unit = SECONDS,
                                  .work = HOPS_IN_ROUND,
                                  .data = &(struct unlaid_chase){ .tour = tour },
                                  .prepare = choose_lines,
                                  .step = step_unlaid };

    /* What ran before left more of one contender's page tables in the cache than of another's. That
     * would outlast a case which ends early. */
    for (size_t hops = 0; hops < session->size / session->host.page_size && session_yield(session);
         hops += HOPS_IN_ROUND) {
        FOR_CONTENDERS (contender, session) {
            choose_lines(&paired, contender, 0);
            step_unlaid(&paired, contender, 0);
        }
    }
    paired_run(session, &paired);
}

static void run(struct session *session)
{
    size_t count = session->size / CACHE_LINE;
    bool cached = session->size <= session->cache;
    struct chase chase = {
        .start = { .count = count,
                   .key = random_next(&session->random),
                   .bits = 64 - (unsigned)__builtin_clzll(count - 1) },
        .hops = cached ? MIN(MAX(count, (size_t)10 * HOPS), MOST_CACHED_HOPS) : HOPS,
    };
    struct paired_case paired = { .name = "random",
                                  .unit = SECONDS,
                                  .work = (double)chase.hops,
                                  .data = &chase,
                                  .prepare = cached ? warm_up : NULL,
                                  .step = step,
                                  .conclude = conclude };

    if (session->guard) {
        run_unlaid(session, chase.start);
        return;
    }
    chase.places = session_fill_places(session, session->size);
    paired.places = chase.places.groups;
    for (size_t place = 0; place < chase.places.count; place++)
        if (!lay_cycles(session, &chase, place))
            return;
    paired_run(session, &paired);
}

static const char *const cases[] = { "random", NULL };

const struct experiment chase_experiment = {
    .name = "chase",
    .summary = "seconds per dependent load in a random cycle",
    .cases = cases,
    .headlines = cases,
    .run = run,
    .copies = 1,
    .sweep = SWEEP_SIZE,
    .swept_unit = SECONDS,
    .scheduled = true,
};
