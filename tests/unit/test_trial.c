/* What a trial concludes from its turns. */
#include "lib/hash.h"
#include "probes/trial/turns.h"
#include "probes/trial/work.h"
#include "tests/unit/unit.h"

#define PAIRS 30

struct made_trial {
    double gain, swing, huge; /* `swing` is that of the load, which drifts */
    bool lacks_counter, is_saturated;
};

static struct trial_outcome judge(struct made_trial made, uint64_t seed)
{
    struct turn_pair pairs[PAIRS] = { 0 };
    struct turns turns = { .pair = pairs,
                           .count = PAIRS,
                           .has_counter = !made.lacks_counter,
                           .is_saturated = made.is_saturated,
                           .planned_ratio = 1 };
    struct trial_outcome outcome;

    for (size_t i = 0; i < PAIRS; i++) {
        bool thp_first = random_next(&seed) & 1;

        for (enum trial_backing backing = 0; backing < TRIAL_BACKINGS; backing++) {
            double time = (double)(2 * i + ((backing == ON_THP) != thp_first));
            double work = 1000 * (1 + made.swing * sin(time / 7));
            double cost = 1 + 0.1 * sin(time / 5) + (double)(random_next(&seed) % 1000) / 2e4;

            pairs[i].turn[backing] =
                (struct turn){ 1,
                               work * cost / 2000 / (backing == ON_THP ? made.gain : 1),
                               made.lacks_counter ? NAN : work,
                               .huge_ratio = backing == ON_THP ? made.huge : 0,
                               .memory = 1e9,
                               .latency = NAN };
        }
    }
    turns_judge(&turns, "made", 0.022, &outcome);
    return outcome;
}

TEST(a_gain_shows_in_cpu_time_under_a_fixed_load)
{
    struct trial_outcome outcome = judge((struct made_trial){ 1.2, 0.2, 1 }, 1);

    assert_int_equal(outcome.verdict, FASTER);
    assert_near(outcome.result[ON_THP].speedup.estimate, 1.2, 0.03);
    assert_near(outcome.throughput.estimate, 1, 0.03);
    assert_int_equal(judge((struct made_trial){ 1.2, 0, 1, true }, 1).verdict, FASTER);
}

TEST(drift_gives_no_verdict_of_its_own)
{
    for (uint64_t seed = 0; seed < 200; seed++)
        assert_true(judge((struct made_trial){ 1, 0.2, 1, seed % 2 }, seed).verdict >= SAME);
}

TEST(what_cannot_be_believed_is_inconclusive_with_its_reason)
{
    static const struct {
        struct made_trial made;
        const char *reason;
    } cases[] = {
        { { 1.2, 0, 0.2 }, "did not move" },
        { { 1.2, 0.8, 1 }, "load changed too much" },
        { { 1.2, 0, 1, true, true }, "pass --counter" },
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct trial_outcome outcome = judge(cases[i].made, 1);

        assert_int_equal(outcome.verdict, INCONCLUSIVE);
        assert_non_null(strstr(outcome.reason, cases[i].reason));
    }
}

TEST(a_counter_is_one_whole_number)
{
    static const char *const refused[] = { "", "-1", "1,234", "12 13", "total: 5", "0x10", "inf" };
    double value;

    assert_true(counter_parse(" 1234\r\n", &value) && value == 1234);
    assert_true(counter_parse("1.5e+06\n", &value) && value == 1.5e6);
    for (size_t i = 0; i < LENGTH(refused); i++)
        assert_false(counter_parse(refused[i], &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gain_shows_in_cpu_time_under_a_fixed_load),
        cmocka_unit_test(drift_gives_no_verdict_of_its_own),
        cmocka_unit_test(what_cannot_be_believed_is_inconclusive_with_its_reason),
        cmocka_unit_test(a_counter_is_one_whole_number),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
