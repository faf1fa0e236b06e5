/* Hysteresis and the history, with time passed in. A tick is 15 s. */
#include "tests/unit/scene.h"

static unsigned changes;

static void count_change(const struct finding *before, const struct finding *after)
{
    assert_int_not_equal(before->severity, after->severity);
    changes++;
}

/* Each letter is a tick's page tables: '.' few, 'n' near the threshold, 'i' enough for a note and
 * 'w' for a warning; '?' unreadable. Each digit is the severity shown then. */
static void expect_severities(const char *readings, const char *expected, unsigned logged)
{
    char shown[64] = "";
    SCENE(scene);

    changes = 0;
    scene.engine.on_change = count_change;
    for (size_t i = 0; readings[i]; i++) {
        static const double shares[] = { 0.001, 0.019, 0.021, 0.2, NAN };
        const char *letters = ".niw?";
        double share = shares[strchr(letters, readings[i]) - letters];

        scene_tick(&scene, (struct fact[2]){ IS(PAGE_TABLES, round(share * 64 * G)) }, false);
        shown[i] = (char)('0' + scene_finding(&scene, "page_table_bloat")->severity);
    }
    assert_string_equal(shown, expected);
    assert_int_equal(changes, logged);
}

TEST(a_finding_starts_late_and_ends_late)
{
    expect_severities("..ww......", "0002222000", 2);
}

TEST(what_holds_at_start_up_stands_at_once)
{
    expect_severities("ww", "22", 1);
    expect_severities("??w", "002", 1);
}

TEST(single_readings_change_nothing)
{
    expect_severities(".w.w.w.w.", "000000000", 0);
    expect_severities("w...w...w", "222222222", 1);
    expect_severities("iwiwi", "11111", 1);
}

TEST(a_value_near_its_threshold_does_not_flap)
{
    expect_severities("nnnniinnnnnnnn", "00000111111111", 1);
}

TEST(severity_rises_and_falls_by_the_same_times)
{
    expect_severities("iwwiiiii", "11222211", 3);
}

TEST(a_finding_whose_source_is_lost_ends)
{
    expect_severities("w?????", "222200", 2);
}

TEST(a_lingering_finding_keeps_its_date_and_advises_nothing)
{
    static const struct fact overridden[2] = { IS(BOOT_OPTION, 1, "transparent_hugepage",
                                                  "never") };
    const struct finding *finding;
    SCENE(scene);

    scene.time = 1000;
    scene_tick(&scene, overridden, false);
    scene_tick(&scene, overridden, false);
    assert_non_null(scene_finding(&scene, "policy_override")->step[0].command);
    scene_tick(&scene, NULL, false);
    finding = scene_finding(&scene, "policy_override");
    assert_int_equal(finding->severity, SEVERITY_WARNING);
    assert_near(finding->since, 1000, 0);
    assert_int_equal(finding->step_count, 1);
    assert_null(finding->step[0].command);
}

TEST(a_change_of_mode_is_noted_for_ten_minutes)
{
    static const struct fact changed[2] = { MODE("madvise", "madvise") };
    SCENE(scene);

    scene_tick(&scene, NULL, false);
    while (scene.time < 600)
        scene_tick(&scene, changed, false);
    assert_int_equal(scene_finding(&scene, "policy_override")->severity, SEVERITY_INFO);
    while (scene.time < 700)
        scene_tick(&scene, changed, false);
    assert_false(scene_finding(&scene, "policy_override")->severity);
}

TEST(own_rounds_are_left_out)
{
    static const struct fact stalled[2] = { TOTAL("compact_stall", 5000) };

    for (int own = 0; own <= 1; own++) {
        SCENE(scene);

        scene_tick(&scene, NULL, false);
        scene_tick(&scene, NULL, false);
        scene_tick(&scene, stalled, own);
        scene_tick(&scene, stalled, false);
        assert_int_equal(scene.report.verdict, own ? HEALTH_HEALTHY : HEALTH_WARNING);
        assert_near(scene.report.left_out, own * TICK, 0);
        assert_near(scene.report.seconds, (3 - own) * TICK, 0);
    }
}

TEST(a_burst_is_not_churn)
{
    SCENE(scene);

    /* A whole core for two minutes is 40% of the five. */
    while (scene.time < 1200) {
        double used = fmin(fmax(scene.time - 400, 0), 120);

        scene_tick(&scene, (struct fact[2]){ IS(KTHREAD_CPU, used, "kcompactd0") }, false);
        assert_int_equal(scene.report.verdict, HEALTH_HEALTHY);
    }
    assert_null(scene_finding(&scene, "background_churn")->reason);
}

TEST(a_counter_that_falls_is_unknown_for_one_window)
{
    SCENE(scene);

    scene_tick(&scene, (struct fact[2]){ TOTAL("compact_stall", 1e6) }, false);
    for (int i = 0; i < 5; i++) {
        scene_tick(&scene, NULL, false);
        assert_int_equal(scene_finding(&scene, "allocation_stalls")->reason != NULL, i < 4);
    }
}

TEST(the_first_moment_is_too_short_to_judge)
{
    SCENE(scene);

    scene_tick(&scene, NULL, false);
    scene.time = 0.001;
    scene_tick(&scene, NULL, false);
    assert_string_equal(scene_finding(&scene, "allocation_stalls")->reason,
                        "needs 1 s of watching");
}

TEST(totals_since_boot_do_not_linger_once_there_are_rates)
{
    static const struct fact old[2] = { TOTAL("compact_stall", 1e9) };
    SCENE(scene);

    scene_read(&scene, old);
    scene_judge(&scene, NULL);
    assert_int_equal(scene.report.verdict, HEALTH_WARNING);
    scene_tick(&scene, old, false);
    assert_int_equal(scene.report.verdict, HEALTH_HEALTHY);
}

TEST(a_long_reach_does_not_blur_a_short_window)
{
    static const struct fact stalling[2] = { RATE("compact_stall", 2) };
    struct span span;
    SCENE(scene);

    history_fit(&scene.history, 5, 60, 3600);
    for (int second = 0; second < 10000; second += 5) {
        scene.time = second;
        scene_read(&scene, stalling);
        history_add(&scene.history, &scene.now, scene.time, false);
        assert_near(history_totals(&scene.history, 60).seconds, MIN(second, 60), 0);
    }
    span = history_totals(&scene.history, 3600);
    assert_near(span.seconds, 3600, 50);
    assert_near(span.increase[COMPACT_STALLS], 2 * span.seconds, 0);
}

TEST(nothing_to_judge_is_unknown)
{
    SCENE(scene);

    scene_judge(&scene, NULL);
    assert_int_equal(scene.report.verdict, HEALTH_UNKNOWN);
    for (size_t i = 0; i < RULE_COUNT; i++)
        assert_non_null(scene.report.finding[i].reason);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finding_starts_late_and_ends_late),
        cmocka_unit_test(what_holds_at_start_up_stands_at_once),
        cmocka_unit_test(single_readings_change_nothing),
        cmocka_unit_test(a_value_near_its_threshold_does_not_flap),
        cmocka_unit_test(severity_rises_and_falls_by_the_same_times),
        cmocka_unit_test(a_finding_whose_source_is_lost_ends),
        cmocka_unit_test(a_lingering_finding_keeps_its_date_and_advises_nothing),
        cmocka_unit_test(a_change_of_mode_is_noted_for_ten_minutes),
        cmocka_unit_test(own_rounds_are_left_out),
        cmocka_unit_test(a_burst_is_not_churn),
        cmocka_unit_test(a_counter_that_falls_is_unknown_for_one_window),
        cmocka_unit_test(the_first_moment_is_too_short_to_judge),
        cmocka_unit_test(totals_since_boot_do_not_linger_once_there_are_rates),
        cmocka_unit_test(a_long_reach_does_not_blur_a_short_window),
        cmocka_unit_test(nothing_to_judge_is_unknown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
