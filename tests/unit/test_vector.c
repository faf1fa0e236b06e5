#include "tests/unit/unit.h"

#include "lib/hash.h"
#include "probes/bench/experiments/tuning.h"

#define COUNT 2048
#define FENCE_COUNT 8 /* untouched doubles on either side of the destination */

static _Alignas(CACHE_LINE) double a[COUNT + 2 * FENCE_COUNT], b[COUNT], c[COUNT];

static void check_kernel(const struct tuning *tuning, enum operation operation, size_t count)
{
    const struct operands operands = { a + FENCE_COUNT, b, c, 3, count * sizeof(double) };

    for (size_t i = 0; i < LENGTH(a); i++)
        a[i] = -1;
    tuning->isa->run(operation, &operands, tuning);
    for (size_t at = 0; at < LENGTH(a); at++) {
        size_t i = at - FENCE_COUNT;
        double expected = at < FENCE_COUNT || i >= count ? -1
                          : operation == COPY            ? b[i]
                          : operation == SCALE           ? 3 * b[i]
                          : operation == ADD             ? b[i] + c[i]
                                                         : b[i] + 3 * c[i];

        if (a[at] != expected)
            fail_msg("%s, operation %d, %zu ways, %zu doubles: a[%zu] is %g, not %g",
                     tuning->isa->name, operation, tuning->ways, count, i, a[at], expected);
    }
}

static void agrees_with_a_plain_loop(void **state)
{
    static const size_t counts[] = { 8, 24, 32, 40, 120, 128, 136, 1000, COUNT };
    const struct isa *isa = *state;
    uint64_t seed = 1;

    if (!isa->supported())
        skip();
    for (size_t i = 0; i < COUNT; i++) {
        b[i] = (double)(random_next(&seed) >> 32);
        c[i] = (double)(random_next(&seed) >> 32);
    }
    for (size_t variant = 0; variant < 12; variant++) {
        const struct tuning tuning = { isa, variant & 1, variant & 2 ? 1024 : 0,
                                       (size_t)1 << variant / 4 };

        for (enum operation operation = COPY; operation <= TRIAD; operation++)
            for (size_t i = 0; i < LENGTH(counts); i++)
                check_kernel(&tuning, operation, counts[i]);
    }
}

/* One tuning is 4% faster, under noise of 10% and a rare long interruption. */
static double noisy_seconds(void *seed, const struct tuning *tuning)
{
    double noise = (double)(random_next(seed) % 1000) / 10000;

    assert_true(tuning->isa->supported());
    return (tuning->ways == 2 && tuning->prefetch == 4096 ? 0.96 : 1) + noise +
           (random_next(seed) % 50 ? 0 : 10);
}

TEST(tuning_finds_a_small_gain_under_noise)
{
    uint64_t seed = 1;
    int found = 0;

    for (int run = 0; run < 100; run++) {
        struct tuning best =
            tuning_choose(&(struct tuning_request){ .seconds = noisy_seconds, .data = &seed });

        found += best.ways == 2 && best.prefetch == 4096 && best.nontemporal;
    }
    assert_in_range(found, 90, 100);
}

TEST(arrays_in_the_cache_get_cached_stores_unless_asked)
{
    uint64_t seed = 1;

    assert_false(
        tuning_choose(&(struct tuning_request){ true, false, noisy_seconds, &seed }).nontemporal);
    assert_true(
        tuning_choose(&(struct tuning_request){ true, true, noisy_seconds, &seed }).nontemporal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tuning_finds_a_small_gain_under_noise),
        cmocka_unit_test(arrays_in_the_cache_get_cached_stores_unless_asked),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    for (const struct isa *const *isa = isas; *isa; isa++) {
        const struct CMUnitTest kernel[] = {
            { (*isa)->name, agrees_with_a_plain_loop, .initial_state = (void *)*isa },
        };

        failed += cmocka_run_group_tests(kernel, NULL, NULL);
    }
    return failed;
}
