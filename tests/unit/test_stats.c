#include "tests/unit/unit.h"

#include "lib/hash.h"
#include "probes/measure/result.h"

#define TRIES 2000

static uint64_t seed = 1;

static double uniform(void)
{
    return ((double)(random_next(&seed) >> 11) + 0.5) / 0x1p53;
}

/* Skewed, with a median of 1. */
static double lognormal(double spread)
{
    double radius = sqrt(-2 * log(uniform()));

    return exp(spread * radius * cos(2 * M_PI * uniform()));
}

static bool covers(struct interval interval, double truth)
{
    return interval.lower <= truth && truth <= interval.upper;
}

TEST(quantiles_interpolate)
{
    double values[] = { 4, 1, 3, 2 };

    assert_near(stats_quantile(values, 4, 0), 1, 0);
    assert_near(stats_quantile(values, 4, 0.5), 2.5, 0);
    assert_near(stats_quantile(values, 4, 1), 4, 0);
    assert_true(isnan(stats_quantile(values, 0, 0.5)));
}

TEST(the_median_has_the_ranks_of_the_sign_test)
{
    static const struct {
        size_t count;
        double lower, upper;
    } cases[] = { { 6, 1, 6 }, { 8, 1, 8 }, { 9, 2, 8 }, { 20, 6, 15 }, { 100, 40, 61 } };
    double values[100];

    for (size_t i = 0; i < LENGTH(values); i++)
        values[i] = (double)i + 1;
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct interval median = stats_median(values, cases[i].count, 0.05);

        assert_near(median.lower, cases[i].lower, 0);
        assert_near(median.upper, cases[i].upper, 0);
    }
    assert_true(isnan(stats_median(values, FEWEST_FOR_INTERVAL - 1, 0.05).lower));
}

/* Taken as independent, the same values give an interval that misses far too often. */
TEST(groups_keep_the_coverage_when_placements_are_biased)
{
    int grouped = 0, independent = 0;

    for (int try = 0; try < TRIES; try++) {
        double bias[8], values[64];

        for (size_t i = 0; i < LENGTH(bias); i++)
            bias[i] = lognormal(0.1);
        for (size_t i = 0; i < LENGTH(values); i++)
            values[i] = bias[i % LENGTH(bias)] * lognormal(0.01);
        grouped += covers(stats_grouped_median(values, LENGTH(values), LENGTH(bias), 0.05), 1);
        independent += covers(stats_median(values, LENGTH(values), 0.05), 1);
    }
    assert_in_range(grouped, TRIES * 95 / 100, TRIES);
    assert_in_range(independent, 0, TRIES * 80 / 100);
}

TEST(a_ratio_of_independent_samples_covers_the_truth)
{
    int covered = 0;

    for (int try = 0; try < TRIES; try++) {
        double a[5], b[12];

        for (size_t i = 0; i < LENGTH(a); i++)
            a[i] = lognormal(0.2);
        for (size_t i = 0; i < LENGTH(b); i++)
            b[i] = 1.5 * lognormal(0.05);
        covered += covers(stats_ratio(a, LENGTH(a), b, LENGTH(b)), 1.5);
    }
    assert_in_range(covered, TRIES * 935 / 1000, TRIES * 975 / 1000);
    assert_true(isnan(stats_ratio(&(double){ 1 }, 1, (double[]){ 1, 2 }, 2).lower));
}

TEST(a_verdict_needs_the_whole_interval)
{
    static const struct {
        double lower, upper;
        enum verdict verdict;
    } cases[] = {
        { 1.04, 1.2, FASTER },      { 0.8, 0.96, SLOWER },       { 0.98, 1.02, SAME },
        { 1.01, 1.02, SAME },       { 1.02, 1.2, INCONCLUSIVE }, { 0.9, 0.98, INCONCLUSIVE },
        { 0.9, 1.1, INCONCLUSIVE }, { NAN, NAN, INCONCLUSIVE },
    };

    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_int_equal(stats_verdict((struct interval){ 1, cases[i].lower, cases[i].upper }),
                         cases[i].verdict);
}

TEST(pairing_cancels_drift_and_faster_is_above_one)
{
    double values[20], baseline[20];
    struct pairs pairs = { .values = values, .baseline = baseline, .count = 20 };
    struct result result = result_new("", "", "");

    for (size_t i = 0; i < pairs.count; i++) {
        baseline[i] = lognormal(1);
        values[i] = 2 * baseline[i];
    }
    result_summarise(&result, &pairs);
    assert_near(result.speedup.upper, 0.5, 1e-12);
    pairs.higher_is_better = true;
    result_summarise(&result, &pairs);
    assert_near(result.speedup.lower, 2, 1e-12);
}

TEST(dropped_pairs_do_not_count_and_the_rest_keep_their_groups)
{
    double values[64], baseline[64];
    bool dropped[64];
    struct pairs pairs = { values, baseline, dropped, .count = 64, .groups = 8 };
    struct result result = result_new("chase", "random", "thp");

    for (size_t i = 0; i < 64; i++) {
        dropped[i] = i % 3 == 0 || i % 8 == 7;
        values[i] = dropped[i] ? 1000 : 1;
        baseline[i] = (double)(1 + i % 8);
    }
    result_summarise(&result, &pairs);
    assert_int_equal(result.pairs, 37);
    assert_near(result.value.estimate, 1, 0);
    assert_near(result.speedup.estimate, 4, 0);
    assert_near(result.speedup.lower, 1, 0);
    assert_near(result.speedup.upper, 7, 0);
}

TEST(two_stray_pairs_in_ten_do_not_undo_a_gain)
{
    static const double gains[] = { 0.4, 0.42, -0.05, 0.39, 0.41, 0.38, 0.01, 0.45, 0.36, 0.4 };
    struct interval gain = stats_signed_ranks(gains, LENGTH(gains), 0.05);

    assert_true(gain.lower > 0.15 && gain.upper < 0.43);
    assert_true(isnan(stats_signed_ranks(gains, 5, 0.05).lower));
    assert_near(stats_signed_ranks(gains, 6, 0.05).lower, -0.05, 0);
}

TEST(signed_ranks_hold_the_centre_as_often_as_they_claim)
{
    static const size_t counts[] = { 9, 20, 100 };
    uint64_t random = 1;

    for (size_t k = 0; k < LENGTH(counts); k++) {
        double values[100], missed = 0;

        for (int trial = 0; trial < 1000; trial++) {
            struct interval centre;

            for (size_t i = 0; i < counts[k]; i++)
                values[i] = tan(M_PI * ((double)(random_next(&random) >> 11) * 0x1p-53 - 0.5));
            centre = stats_signed_ranks(values, counts[k], 0.05);
            missed += centre.lower > 0 || centre.upper < 0;
        }
        assert_near(missed / 1000, 0.045, 0.02);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dropped_pairs_do_not_count_and_the_rest_keep_their_groups),
        cmocka_unit_test(quantiles_interpolate),
        cmocka_unit_test(the_median_has_the_ranks_of_the_sign_test),
        cmocka_unit_test(groups_keep_the_coverage_when_placements_are_biased),
        cmocka_unit_test(a_ratio_of_independent_samples_covers_the_truth),
        cmocka_unit_test(a_verdict_needs_the_whole_interval),
        cmocka_unit_test(pairing_cancels_drift_and_faster_is_above_one),
        cmocka_unit_test(two_stray_pairs_in_ten_do_not_undo_a_gain),
        cmocka_unit_test(signed_ranks_hold_the_centre_as_often_as_they_claim),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
