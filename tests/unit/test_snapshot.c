#include "daemon/serve/latest.h"
#include "tests/unit/samples.h"
#include "tests/unit/unit.h"

TEST(samples_keep_their_order_through_growth_and_reuse)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };
    uint64_t expected = 0;

    snapshot_count(&snapshot, M_NODE_FREE, LABELS("3001"), 1);
    snapshot_count(&snapshot, M_NODE_TOTAL, LABELS("0"), 1);
    snapshot_clear(&snapshot);
    for (uint64_t i = 0; i < 3000; i++)
        snapshot_count(&snapshot, i % 2 ? M_NODE_FREE : M_NODE_TOTAL, LABELS(show_count(i).text),
                       i);
    FOR_SAMPLES (sample, &snapshot, M_NODE_TOTAL) {
        assert_int_equal(sample->count, expected);
        assert_string_equal(sample_label(&snapshot, sample, 0), show_count(expected).text);
        expected += 2;
    }
    assert_int_equal(expected, 3000);
    assert_near(snapshot_get(&snapshot, M_NODE_FREE, LABELS("2999")), 2999, 0);
    assert_true(isnan(snapshot_get(&snapshot, M_NODE_FREE, LABELS("3001"))));
    assert_true(isnan(snapshot_get(&snapshot, M_NODE_FREE, LABELS("2"))));
}

TEST(a_series_given_twice_stays_only_if_both_agree)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };

    snapshot_count(&snapshot, M_MEMORY_FREE, NULL, 5);
    snapshot_count(&snapshot, M_MEMORY_FREE, NULL, 5);
    assert_near(snapshot_get(&snapshot, M_MEMORY_FREE, NULL), 5, 0);
    snapshot_count(&snapshot, M_MEMORY_FREE, NULL, 6);
    assert_null(snapshot_next(&snapshot, M_MEMORY_FREE, NULL));
}

TEST(what_is_not_finite_is_left_out)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };

    snapshot_real(&snapshot, M_PRESSURE_RATIO, LABELS("some"), NAN);
    snapshot_real(&snapshot, M_PRESSURE_RATIO, LABELS("full"), INFINITY);
    assert_int_equal(snapshot.count, 0);
}

TEST(no_two_metrics_share_a_name)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        for (size_t other = 0; other < i; other++)
            assert_string_not_equal(metrics[i].name, metrics[other].name);
}

TEST(a_result_in_a_unit_without_a_metric_has_no_series)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };
    CLEANUP(latest_free) struct latest latest = { 0 };
    struct result result = result_new("chase", "random", "base");

    result.value.estimate = 1;
    result.unit = METRIC;
    latest_put(&latest, &result);
    latest_collect(&latest, &snapshot);
    assert_int_equal(snapshot.count, 0);
    result.unit = SECONDS;
    latest_put(&latest, &result);
    latest_collect(&latest, &snapshot);
    assert_non_null(snapshot_next(&snapshot, M_BENCH_OPERATION, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_keep_their_order_through_growth_and_reuse),
        cmocka_unit_test(a_series_given_twice_stays_only_if_both_agree),
        cmocka_unit_test(what_is_not_finite_is_left_out),
        cmocka_unit_test(no_two_metrics_share_a_name),
        cmocka_unit_test(a_result_in_a_unit_without_a_metric_has_no_series),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
