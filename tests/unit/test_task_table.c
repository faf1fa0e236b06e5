#include "lib/hash.h"
#include "probes/trace/task_table.h"
#include "tests/unit/samples.h"
#include "tests/unit/unit.h"

#define MILLISECOND 1000000ULL

static const bool all_kinds[KINDS] = { true, true, true, true };

static void stall(struct task_table *table, const char *comm, uint64_t milliseconds, double now)
{
    task_table_add(table, KIND_COMPACTION, comm, "/",
                   (struct stall_sum){ 1, milliseconds * MILLISECOND });
    task_table_update(table, now);
}

/* The count that this scraper is shown, or NAN. The empty name is the rest. */
static double shown(struct task_table *table, const char *comm, const char *scraper, double now)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };

    task_table_update(table, now);
    task_table_collect(table, &snapshot, all_kinds, scraper, now);
    return snapshot_get(&snapshot, M_TASK_STALLS, LABELS("compaction", comm, *comm ? "/" : ""));
}

TEST(each_scraper_sees_a_new_series_at_zero_once)
{
    CLEANUP(task_table_free) struct task_table table = { 8, 1800 };

    assert_true(isnan(shown(&table, "db", "one", 0)));
    assert_true(isnan(shown(&table, "db", "two", 1)));
    stall(&table, "db", 5, 2);
    assert_near(shown(&table, "db", NULL, 3), 1, 0);
    assert_near(shown(&table, "db", "stranger", 3), 1, 0);
    assert_near(shown(&table, "db", "one", 4), 0, 0);
    assert_near(shown(&table, "db", "one", 5), 1, 0);
    assert_near(shown(&table, "db", "two", 6), 0, 0);
    assert_near(shown(&table, "db", "two", 7), 1, 0);
}

TEST(the_series_are_also_given_as_records)
{
    CLEANUP(task_table_free) struct task_table table = { 8, 1800 };
    CLEANUP(free_pointer) struct task_total *series = NULL;
    size_t count;

    stall(&table, "db", 500, 0);
    task_table_add_unnamed(&table, KIND_COLLAPSE, (struct stall_sum){ 3, 0 });
    series = task_table_series(&table, UINT64_MAX, &count);
    assert_int_equal(count, KINDS + 1);
    assert_int_equal(series[KIND_COLLAPSE].count, 3);
    assert_int_equal(series[KINDS].kind, KIND_COMPACTION);
    assert_string_equal(series[KINDS].comm, "db");
    assert_near(series[KINDS].seconds, 0.5, 0);
}

TEST(a_regular_scraper_is_remembered_among_strangers)
{
    CLEANUP(task_table_free) struct task_table table = { 8, 1800 };

    for (uint64_t i = 0; i < 100; i++) {
        shown(&table, "db", show_count(i).text, 0);
        if (i % 10 == 0)
            shown(&table, "db", "regular", 0);
    }
    stall(&table, "db", 5, 1);
    assert_near(shown(&table, "db", "regular", 2), 0, 0);
}

TEST(an_idle_series_expires_and_starts_afresh)
{
    CLEANUP(task_table_free) struct task_table table = { 8, 60 };

    stall(&table, "db", 5, 0);
    stall(&table, "db", 5, 50);
    assert_near(shown(&table, "db", NULL, 109), 2, 0);
    assert_true(isnan(shown(&table, "db", NULL, 111)));
    assert_near(shown(&table, "", NULL, 111), 0, 0);
    stall(&table, "db", 5, 120);
    assert_near(shown(&table, "db", NULL, 121), 1, 0);
}

TEST(a_crowd_of_light_tasks_leaves_places_for_heavy_ones)
{
    CLEANUP(task_table_free) struct task_table table = { 8, 1800 };

    for (uint64_t i = 0; i < 3000; i++)
        stall(&table, show_count(i).text, 1, 0);
    stall(&table, "heavy", 99, 1);
    assert_true(isnan(shown(&table, "heavy", NULL, 1)));
    stall(&table, "heavy", 2, 2);
    assert_near(shown(&table, "heavy", NULL, 2), 1, 0);
    assert_near(shown(&table, "", NULL, 2), 3000 - 4 + 1, 0);
}

TEST(idle_tasks_give_up_their_rows_to_new_ones)
{
    CLEANUP(task_table_free) struct task_table table = { 8, 60 };

    for (uint64_t i = 0; i < TRACER_KEPT_TASKS; i++)
        stall(&table, show_count(i).text, 9000, 0);
    task_table_update(&table, 100);
    task_table_add(&table, KIND_COMPACTION, "first", "/", (struct stall_sum){ 1, MILLISECOND });
    stall(&table, "second", 1, 101);
    assert_near(shown(&table, "first", NULL, 101), 1, 0);
    assert_near(shown(&table, "second", NULL, 101), 1, 0);
}

TEST(a_stalled_cgroup_has_its_names)
{
    CLEANUP(task_table_free) struct task_table table = { 8, 60 };
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };

    task_table_add(&table, KIND_RECLAIM, "db", "/db.service", (struct stall_sum){ 1, MILLISECOND });
    task_table_update(&table, 0);
    task_table_collect(&table, &snapshot, all_kinds, NULL, 0);
    assert_string_equal(sample_label(&snapshot, snapshot_next(&snapshot, M_CGROUP_INFO, NULL), 1),
                        "db.service");
}

TEST(names_that_are_one_once_cleaned_share_a_series)
{
    CLEANUP(task_table_free) struct task_table table = { 8, 1800 };

    stall(&table, "a\xff", 1, 0);
    stall(&table, "a\\xff", 2, 0);
    assert_near(shown(&table, "a\\xff", NULL, 0), 2, 0);
}

static void check_series(const struct snapshot *now, const struct snapshot *before, uint64_t added)
{
    uint64_t sum = 0, series = 0;

    FOR_SAMPLES (sample, now, M_TASK_STALLS) {
        const char *const *labels =
            LABELS(sample_label(now, sample, 0), sample_label(now, sample, 1),
                   sample_label(now, sample, 2));

        assert_false(sample_value(sample) < snapshot_get(before, M_TASK_STALLS, labels));
        sum += sample->count;
        series++;
    }
    assert_int_equal(sum, added);
    assert_in_range(series, STALL_KINDS, 20 + STALL_KINDS);
}

TEST(random_traffic_is_counted_once_and_no_series_falls)
{
    CLEANUP(task_table_free) struct task_table table = { 20, INFINITY };
    CLEANUP(snapshot_free) struct snapshot before = { 0 };
    CLEANUP(free_pointer) struct task_total *tasks = NULL;
    uint64_t seed = 4, added = 0;
    size_t count;

    for (int turn = 0; turn < 200; turn++) {
        struct snapshot now = { 0 };

        for (uint64_t left = random_next(&seed) % 100; left--;) {
            struct stall_sum sum = { random_next(&seed) % 4,
                                     random_next(&seed) % (400 * MILLISECOND) };

            task_table_add(&table, random_next(&seed) % STALL_KINDS,
                           show_count(random_next(&seed) % 2000).text, "/", sum);
            added += sum.count;
        }
        task_table_add_unnamed(&table, KIND_RECLAIM, (struct stall_sum){ 1, 1 });
        task_table_update(&table, turn);
        task_table_collect(&table, &now, all_kinds, NULL, turn);
        check_series(&now, &before, ++added);
        snapshot_free(&before);
        before = now;
    }
    tasks = task_table_tasks(&table, &count);
    assert_int_equal(count, TRACER_KEPT_TASKS + STALL_KINDS);
    for (size_t i = 0; i < count; i++) {
        assert_true(i == 0 || tasks[i].seconds <= tasks[i - 1].seconds);
        added -= tasks[i].count;
    }
    assert_int_equal(added, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_scraper_sees_a_new_series_at_zero_once),
        cmocka_unit_test(the_series_are_also_given_as_records),
        cmocka_unit_test(a_regular_scraper_is_remembered_among_strangers),
        cmocka_unit_test(an_idle_series_expires_and_starts_afresh),
        cmocka_unit_test(a_crowd_of_light_tasks_leaves_places_for_heavy_ones),
        cmocka_unit_test(idle_tasks_give_up_their_rows_to_new_ones),
        cmocka_unit_test(a_stalled_cgroup_has_its_names),
        cmocka_unit_test(names_that_are_one_once_cleaned_share_a_series),
        cmocka_unit_test(random_traffic_is_counted_once_and_no_series_falls),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
