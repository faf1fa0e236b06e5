#include "tests/unit/unit.h"

#include "lib/hash.h"
#include "probes/compare/output.h"
#include "probes/measure/stopping.h"
#include "probes/process/tree.h"

/* The chance that an interval misses the true median at any look, or when the budget ends after
 * `last` pairs. It is exact: only the number of pairs above the median matters. */
static double chance_of_a_miss(size_t last, double (*risk_at)(size_t pairs), double last_risk)
{
    static double values[MOST_PAIRS];
    double alive[MOST_PAIRS + 1] = { 1 }, missed = 0;

    for (size_t pairs = 1; pairs <= last; pairs++) {
        double risk = pairs == last ? fmax(risk_at(pairs), last_risk) : risk_at(pairs);
        struct interval ranks;

        for (size_t above = pairs; above > 0; above--)
            alive[above] = (alive[above] + alive[above - 1]) / 2;
        alive[0] /= 2;
        if (risk <= 0)
            continue;
        for (size_t i = 0; i < pairs; i++)
            values[i] = (double)i;
        ranks = stats_median(values, pairs, risk);
        for (size_t above = 0; above <= pairs; above++) {
            if ((double)above <= ranks.lower || (double)above > ranks.upper) {
                missed += alive[above];
                alive[above] = 0;
            }
        }
    }
    return missed;
}

static double peeking(size_t pairs)
{
    return pairs ? 0.05 : 0;
}

TEST(stopping_keeps_the_risk_whenever_the_budget_ends)
{
    for (size_t last = 1; last <= MOST_PAIRS; last += 1 + last / 50)
        assert_true(chance_of_a_miss(last, stopping_risk, stopping_last_risk()) <= 0.05);
    assert_true(chance_of_a_miss(100, peeking, 0.05) > 0.2);
}

TEST(the_stated_fewest_pairs_give_an_interval)
{
    double values[FIRST_CHECKPOINT] = { 0 };

    assert_false(
        isnan(stats_median(values, FIRST_CHECKPOINT, stopping_risk(FIRST_CHECKPOINT)).lower));
    assert_false(
        isnan(stats_median(values, FEWEST_FOR_LAST_CHECKPOINT, stopping_last_risk()).lower));
    assert_true(
        isnan(stats_median(values, FEWEST_FOR_LAST_CHECKPOINT - 1, stopping_last_risk()).lower));
}

/* Feeds the text in pieces of random length. NAN if it is refused. */
static double read_metric(const char *pattern, const char *text, uint64_t seed, char *error)
{
    CLEANUP(free_pointer) struct line_reader *output = check_alloc(calloc(1, sizeof *output));
    struct metric_match match = { 0 };
    double value = NAN;
    struct printed_figure figure;

    if (!metric_compile(&figure.pattern, pattern, error))
        return NAN;
    output->figure = &figure;
    output->figure_count = 1;
    output->match = &match;
    for (size_t left = strlen(text), piece; left; text += piece, left -= piece) {
        piece = 1 + random_next(&seed) % left;
        line_reader_add(output, text, piece);
    }
    line_reader_flush(output);
    if (!metric_value(&match, "--metric", &value, error))
        value = NAN;
    regfree(&figure.pattern);
    return value;
}

TEST(metrics_are_read_however_the_output_is_cut)
{
    static const struct {
        const char *pattern, *text;
        double value;
        const char *error;
    } cases[] = {
        { "took ([0-9.]+)", "took 1\ntook 2.5 s\ndone", 2.5 },
        { "^(\\d+)$", "a 1\r\n12\r\n", 12 },
        { "rate: ([\\d.]+)", "rate: 1.0\rrate: 3.25", 3.25 },
        { "([][:alpha:]\\d]+)", "77", 77 },
        { "\\\\d (\\S+)", "\\d 1e3", 1000 },
        { "=(.*)", "x= 4 ", 4 },
        { "took (\\d+)", "nothing", NAN, "did not match" },
        { "ops/s: ([0-9.]+)", "ops/s: 1,234.5", NAN, "part of the number \"1,234.5\"" },
        { "ops/s: ([0-9.,]+)", "ops/s: 1,234.5", 1234.5 },
        { "ops/s: ([0-9,]+)", "ops/s: 1,234,567", 1234567 },
        { "ops/s: ([0-9,]+)", "ops/s: 1,234", NAN, "could be decimal" },
        { "ops/s: ([0-9.]+)", "ops/s: 12,5", NAN, "part of the number" },
        { "([0-9.]+) ops", "1,234.5 ops", NAN, "part of the number" },
        { "ops/s: ([0-9.]+)", "ops/s: 1.2e+06", 1.2e6 },
        { "([0-9.]+) ops", "1.2e+06 ops", NAN, "part of the number \"1.2e+06\"" },
        { "gain[^0-9]*([0-9.]+)", "gain: -5.5", NAN, "\"-5.5\"" },
        { "run-([0-9.]+)", "run-5.5", 5.5 },
        { "real ([0-9.]+)", "real 1m30.5s", NAN, "\"1m30.5\"" },
        { "([0-9.]+)s", "real 1m30.5s", NAN, "\"1m30.5\"" },
        { "took ([0-9.a-z]+)", "took 1m30.5s", 90.5 },
        { "took ([0-9.]+)", "took 0:01.5", NAN, "part of the number" },
        { "ops/s: ([0-9.]+).*", "ops/s: 1,234.5", NAN, "part of the number" },
        { "^.*[^0-9.]([0-9.]+) ops", "did 1,234.5 ops", NAN, "part of the number" },
        { "^[^,]*,([0-9.]+)$", "12,5", 5 },
        { "r: ([0-9.]+)", "r: 1 100 000", NAN, "\"1 100 000\"" },
        { "r: ([0-9.]+)", "r: 1\u202f100", NAN, "part of the number" },
        { "r: ([0-9.]+)", "r: 100 200 300", 100 },
        { "took (.+)", "took 500 us", 500e-6 },
        { "took (.+)", "took 250ns", 250e-9 },
        { "^get,([0-9.]+),", "get,12,5", 12 },
        { "took ([0-9.]+)", "took 12, or so", 12 },
        { "a|(b)", "a", NAN, "did not match" },
        { "(.*)", "1,234", NAN, "not a number" },
        { "(.*)", "nan", NAN, "not a number" },
        { "(.*)", "1e999", NAN, "not a number" },
        { "x(\\d*)", "x", NAN, "not a number" },
        { "(.*)", "0.0", NAN, "not above zero" },
        { "(.*)", "-3", NAN, "not above zero" },
        { "took.*?(\\d+)", "took 125", NAN, "only a part" },
        { "took", "", NAN, "has 0" },
        { "(a)(b)", "", NAN, "has 2" },
        { "([0-9", "", NAN, "not a POSIX" },
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        for (uint64_t seed = 0; seed < 20; seed++) {
            char error[REASON_SIZE] = "";
            double value = read_metric(cases[i].pattern, cases[i].text, seed, error);

            if (cases[i].error ? !isnan(value) || !strstr(error, cases[i].error)
                               : value != cases[i].value)
                fail_msg("%s on %s: %g, %s", cases[i].pattern, cases[i].text, value, error);
        }
    }
}

static struct footprint footprint(struct smaps_sizes sizes, int processes)
{
    struct footprint_sum sum = { 0 };

    while (processes--)
        footprint_add(&sum, &sizes);
    return footprint_of(&sum);
}

TEST(shared_pages_count_once)
{
    struct footprint forked = footprint(
        (struct smaps_sizes){ .pss_anon = 2 * MIB, .anon = 8 * MIB, .thp_anon = 4 * MIB }, 4);
    struct footprint database = footprint(
        (struct smaps_sizes){ .pss_anon = MIB, .anon = MIB, .shared_hugetlb = 8 * MIB }, 4);
    struct footprint old_kernel = footprint(
        (struct smaps_sizes){ NAN, NAN, 3 * MIB, NAN, NAN, 2 * MIB, NAN, NAN, NAN, NAN }, 1);

    assert_near(forked.total, 8.0 * MIB, 0);
    assert_near(forked.thp, 4.0 * MIB, 0);
    assert_near(database.total, 12.0 * MIB, 0);
    assert_near(database.hugetlb, 8.0 * MIB, 0);
    assert_near(old_kernel.total, 3.0 * MIB, 0);
    assert_near(old_kernel.thp, 2.0 * MIB, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stopping_keeps_the_risk_whenever_the_budget_ends),
        cmocka_unit_test(the_stated_fewest_pairs_give_an_interval),
        cmocka_unit_test(metrics_are_read_however_the_output_is_cut),
        cmocka_unit_test(shared_pages_count_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
