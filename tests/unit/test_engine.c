/* Hysteresis and the window, with time passed in. A tick is 15 s. */
#include "tests/unit/scene.h"

static unsigned changes;

static void count_change(const struct finding *finding, enum severity before)
{
    assert_int_not_equal(before, finding->severity);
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

        scene_tick(&scene, (struct change[2]){ MEMORY(page_tables, round(share * 64 * G)) });
        shown[i] = (char)('0' + scene_finding(&scene, "page_table_bloat", "")->severity);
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

TEST(a_finding_whose_source_is_lost_stays)
{
    expect_severities("w?????", "222222", 1);
}

TEST(a_held_finding_keeps_its_date_and_advises_nothing)
{
    static const struct change overridden[2] = { BOOTED("never") };
    const struct finding *finding;
    SCENE(scene);

    scene.time = 1000;
    scene_tick(&scene, overridden);
    scene_tick(&scene, overridden);
    assert_non_null(scene_finding(&scene, "policy_override", "")->steps.step[0].command);
    scene_tick(&scene, NULL);
    finding = scene_finding(&scene, "policy_override", "");
    assert_int_equal(finding->severity, SEVERITY_WARNING);
    assert_near(finding->since, 1000, 0);
    assert_int_equal(finding->steps.count, 1);
    assert_null(finding->steps.step[0].command);
}

TEST(a_change_of_mode_is_noted_for_ten_minutes)
{
    static const struct change changed[3] = { MODE("madvise", "madvise") };
    SCENE(scene);

    scene_tick(&scene, NULL);
    while (scene.time < 600)
        scene_tick(&scene, changed);
    assert_int_equal(scene_finding(&scene, "policy_override", "")->severity, SEVERITY_INFO);
    while (scene.time < 700)
        scene_tick(&scene, changed);
    assert_false(scene_finding(&scene, "policy_override", "")->severity);
}

/* Each letter is a tick's use of a cgroup's limit: '.' low, 'n' near the threshold, 'w' above it,
 * and '-' for a cgroup that is gone. */
static void expect_subjects(const char *const readings[2], const char *const expected[2])
{
    static const char *const paths[] = { "/a", "/b" };
    char shown[2][64] = { "", "" };
    SCENE(scene);

    for (size_t tick = 0; readings[0][tick]; tick++) {
        scene_read(&scene, (struct change[MAX_CHANGES]){ BLOATED(0, "/a"), BLOATED(1, "/b") });
        for (size_t i = 0; i < 2; i++) {
            char letter = readings[i][tick];

            scene.host.cgroup[i].usage = (letter == 'w' ? 3.9 : letter == 'n' ? 3.55 : 3) * G;
            if (letter == '-')
                FORMAT(scene.host.cgroup[i].path, "/other%zu", i);
        }
        scene_judge(&scene, NULL);
        for (size_t i = 0; i < 2; i++)
            shown[i][tick] = (char)('0' + scene_finding(&scene, "thp_bloat", paths[i])->severity);
        scene.time += TICK;
    }
    assert_string_equal(shown[0], expected[0]);
    assert_string_equal(shown[1], expected[1]);
}
#define PAIR(...) ((const char *const[]){ __VA_ARGS__ })

TEST(each_subject_has_its_own_hysteresis)
{
    expect_subjects(PAIR(".www........", "...wwww-----"), PAIR("001111100000", "000011111100"));
    expect_subjects(PAIR(".wwnnnnnn", ".nnnnnnnn"), PAIR("001111111", "000000000"));
    expect_subjects(PAIR("wwwwwww", ".w.w.w."), PAIR("1111111", "0000000"));
}

TEST(trouble_that_moves_between_subjects_is_reported)
{
    expect_subjects(PAIR(".w-", "..w"), PAIR("000", "001"));
}

TEST(subjects_past_the_limit_are_counted)
{
    static const struct change first[MAX_CHANGES] = { BLOATED(0, "/0"), MEMORY(available, G),
                                                      MEMORY(thp_anon, 7 * G) };
    SCENE(scene);

    changes = 0;
    scene.engine.on_change = count_change;
    scene_read(&scene, first);
    for (size_t i = 1; i < MAX_SUBJECTS + 3; i++) {
        scene.host.cgroup[i] = scene.host.cgroup[0];
        scene.host.cgroup[i].thp_anon += (double)i * M;
        FORMAT(scene.host.cgroup[i].path, "/%zu", i);
        scene.host.facts.cgroups.count++;
    }
    scene_judge(&scene, NULL);
    assert_int_equal(scene.report.finding_count, 1 + MAX_SUBJECTS);
    assert_int_equal(changes, 1 + MAX_SUBJECTS);
    assert_non_null(strstr(scene.report.headline, "14 notes (3 not listed)"));
    assert_true(scene_finding(&scene, "thp_bloat", "")->severity);
    assert_true(scene_finding(&scene, "thp_bloat", "/3")->severity);
    assert_false(scene_finding(&scene, "thp_bloat", "/2")->severity);
}

TEST(the_host_is_judged_during_a_round)
{
    static const struct change round[3] = { IS(round.anon, 256 * M), MEMORY(page_tables, 16 * G) };
    SCENE(scene);

    scene_tick(&scene, NULL);
    scene_tick(&scene, NULL);
    scene_tick(&scene, round);
    scene_tick(&scene, round);
    assert_int_equal(scene.report.verdict, HEALTH_WARNING);
    assert_near(scene.report.round_seconds, 2 * TICK, 0);
    assert_near(scene.report.seconds, 3 * TICK, 0);
}

TEST(a_round_that_reports_late_is_still_subtracted)
{
    static const struct change early[2] = { TOTAL(compact_stall, 5000) };
    static const struct change late[3] = { TOTAL(compact_stall, 5000),
                                           IS(round.compact_stalls, 5000) };
    SCENE(scene);

    scene_tick(&scene, NULL);
    scene_tick(&scene, NULL);
    scene_tick(&scene, early);
    for (int i = 0; i < 6; i++) {
        scene_tick(&scene, late);
        assert_int_equal(scene.report.verdict, HEALTH_HEALTHY);
        assert_near(window_sum_host(&scene.window, 60).increase[COMPACT_STALLS], 0, 0);
    }
}

TEST(a_burst_is_not_churn)
{
    SCENE(scene);

    /* A whole core for two minutes is 40% of the five. */
    while (scene.time < 1200) {
        double used = fmin(fmax(scene.time - 400, 0), 120);

        scene_tick(&scene, (struct change[2]){ IS(facts.kthreads.kcompactd, used) });
        assert_int_equal(scene.report.verdict, HEALTH_HEALTHY);
    }
    assert_null(scene.report.rule[RULE_background_churn].reason);
}

TEST(a_counter_that_falls_is_unknown_for_one_window)
{
    SCENE(scene);

    scene_tick(&scene, (struct change[2]){ TOTAL(compact_stall, 1e6) });
    for (int i = 0; i < 5; i++) {
        scene_tick(&scene, NULL);
        assert_int_equal(scene.report.rule[RULE_allocation_stalls].reason != NULL, i < 4);
    }
}

TEST(the_first_moment_is_too_short_to_judge)
{
    SCENE(scene);

    scene_tick(&scene, NULL);
    scene.time = 0.001;
    scene_tick(&scene, NULL);
    assert_string_equal(scene.report.rule[RULE_allocation_stalls].reason, "needs 1 s of watching");
}

TEST(totals_since_boot_are_not_held_once_there_are_rates)
{
    static const struct change old[2] = { TOTAL(compact_stall, 1e9) };
    SCENE(scene);

    scene_read(&scene, old);
    scene_judge(&scene, NULL);
    assert_int_equal(scene.report.verdict, HEALTH_WARNING);
    scene_tick(&scene, old);
    assert_int_equal(scene.report.verdict, HEALTH_HEALTHY);
}

TEST(a_long_reach_does_not_blur_a_short_window)
{
    static const struct change stalling[2] = { RATE(compact_stall, 2) };
    struct delta sum;
    SCENE(scene);

    window_resize(&scene.window, 5, 60, 3600);
    for (int second = 0; second < 10000; second += 5) {
        scene.time = second;
        scene_tick(&scene, stalling);
        assert_near(window_sum_host(&scene.window, 60).seconds, MIN(second, 60), 0);
    }
    sum = window_sum_host(&scene.window, 3600);
    assert_near(sum.seconds, 3600, 50);
    assert_near(sum.increase[COMPACT_STALLS], 2 * sum.seconds, 0);
}

TEST(nothing_to_judge_is_unknown)
{
    SCENE(scene);

    facts_init(&scene.host.facts);
    scene_judge(&scene, NULL);
    assert_int_equal(scene.report.verdict, HEALTH_UNKNOWN);
    for (size_t i = 0; i < RULE_COUNT; i++)
        assert_non_null(scene.report.rule[i].reason);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finding_starts_late_and_ends_late),
        cmocka_unit_test(what_holds_at_start_up_stands_at_once),
        cmocka_unit_test(single_readings_change_nothing),
        cmocka_unit_test(a_value_near_its_threshold_does_not_flap),
        cmocka_unit_test(severity_rises_and_falls_by_the_same_times),
        cmocka_unit_test(a_finding_whose_source_is_lost_stays),
        cmocka_unit_test(a_held_finding_keeps_its_date_and_advises_nothing),
        cmocka_unit_test(a_change_of_mode_is_noted_for_ten_minutes),
        cmocka_unit_test(each_subject_has_its_own_hysteresis),
        cmocka_unit_test(trouble_that_moves_between_subjects_is_reported),
        cmocka_unit_test(subjects_past_the_limit_are_counted),
        cmocka_unit_test(the_host_is_judged_during_a_round),
        cmocka_unit_test(a_round_that_reports_late_is_still_subtracted),
        cmocka_unit_test(a_burst_is_not_churn),
        cmocka_unit_test(a_counter_that_falls_is_unknown_for_one_window),
        cmocka_unit_test(the_first_moment_is_too_short_to_judge),
        cmocka_unit_test(totals_since_boot_are_not_held_once_there_are_rates),
        cmocka_unit_test(a_long_reach_does_not_blur_a_short_window),
        cmocka_unit_test(nothing_to_judge_is_unknown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
