#include "probes/bench/experiments/tuning.h"

#include "lib/stats.h"

#define SETS 2
#define FIRST_TURNS 4
#define MOST_TURNS 32

static const struct {
    size_t prefetch, ways;
} beyond_cache[] = {
    { 0, 1 }, { 1024, 1 }, { 4096, 1 }, { 0, 2 }, { 1024, 2 }, { 4096, 2 }, { 512, 4 }, { 4096, 4 },
};

struct candidate {
    struct tuning tuning;
    double seconds[MOST_TURNS], median;
};

static size_t list_candidates(const struct tuning_request *request, struct candidate *candidates)
{
    size_t count = 0, sets = 0;

    for (const struct isa *const *isa = isas; *isa && sets < SETS; isa++) {
        if (!(*isa)->supported())
            continue;
        for (size_t i = 0; i < (request->cached ? 1 : LENGTH(beyond_cache)); i++)
            candidates[count++].tuning =
                (struct tuning){ *isa, request->nontemporal || !request->cached,
                                 beyond_cache[i].prefetch, beyond_cache[i].ways };
        sets += (*isa)->throttles ? 1 : SETS;
    }
    return count;
}

static int compare_candidates(const void *a, const void *b)
{
    double x = ((const struct candidate *)a)->median, y = ((const struct candidate *)b)->median;

    return (x > y) - (x < y);
}

/* The best differ by less than one step's noise, so the slower half drops out after each pass, and
 * the rest get twice the turns. */
struct tuning tuning_choose(const struct tuning_request *request)
{
    struct candidate candidates[SETS * LENGTH(beyond_cache)] = { 0 };
    size_t turn = 0;

    for (size_t count = list_candidates(request, candidates), turns = FIRST_TURNS; count > 1;
         count /= 2, turns = MIN(2 * turns, MOST_TURNS)) {
        for (; turn < turns; turn++)
            for (size_t i = 0; i < count; i++)
                candidates[i].seconds[turn] =
                    request->seconds(request->data, &candidates[i].tuning);
        for (size_t i = 0; i < count; i++)
            candidates[i].median = stats_quantile(candidates[i].seconds, turns, 0.5);
        qsort(candidates, count, sizeof *candidates, compare_candidates);
    }
    return candidates[0].tuning;
}
