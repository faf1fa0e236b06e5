#include "probes/sources/sources.h"
#include "tests/unit/made_root.h"
#include "tests/unit/samples.h"

static struct made_root made;
static struct sources sources;

/* Gives a counter and a setting the same value. */
static void set_host(const char *number)
{
    char text[64];

    FORMAT(text, "pgfault %s\n", number);
    made_root_put(&made, "proc/vmstat", text);
    FORMAT(text, "%s\n", number);
    made_root_put(&made, "proc/sys/vm/extfrag_threshold", text);
}

static void assert_read(double counter, double setting)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };

    sources_export(&sources, &snapshot);
    assert_near(sources.facts.vmstat.pgfault, counter, 0);
    assert_near(snapshot_get(&snapshot, M_VMSTAT, LABELS("pgfault")), counter, 0);
    assert_near(sources.facts.sysctl.extfrag_threshold, setting, 0);
    assert_near(snapshot_get(&snapshot, M_SYSCTL_EXTFRAG, NULL), setting, 0);
}

/* Reads the host at 1, and then changes it to 2. */
static int set_up(void **state)
{
    (void)state;
    made_root_create(&made);
    sources_init(&sources, &made.root);
    set_host("1");
    sources_read(&sources, ON_LOOP, READ_AFRESH);
    set_host("2");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    sources_free(&sources);
    made_root_remove(&made);
    return 0;
}

TEST(settings_serve_for_their_age_and_counters_never)
{
    char procfs[100];

    FORMAT(procfs, "%s/proc", made.directory);
    root_close(&made.root);
    assert_int_equal(root_open_live(&made.root, procfs, made.directory), 0);
    sources.state[SOURCE_sysctl].last.time =
        monotonic() + 1000; /* stays recent on a busy machine */
    sources_read(&sources, ON_LOOP, REUSE_SETTINGS);
    assert_read(2, 1);

    sources.state[SOURCE_sysctl].last.time = monotonic() - SETTINGS_AGE;
    sources_read(&sources, ON_LOOP, REUSE_SETTINGS);
    assert_read(2, 2);
}

TEST(a_fresh_reading_can_be_forced)
{
    sources_read(&sources, ON_LOOP, READ_AFRESH);
    assert_read(2, 2);
}

TEST(a_replayed_host_is_always_read_afresh)
{
    sources_read(&sources, ON_LOOP, REUSE_SETTINGS);
    assert_read(2, 2);
}

TEST(a_source_that_fails_or_is_off_leaves_nothing_behind)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };

    made_root_put(&made, "proc/vmstat", "pgfault 3\ngarbled\n");
    sources.disabled = 1U << SOURCE_sysctl;
    sources_read(&sources, ON_LOOP, READ_AFRESH);
    sources_export(&sources, &snapshot);
    assert_true(isnan(sources.facts.vmstat.pgfault));
    assert_true(isnan(sources.facts.sysctl.extfrag_threshold));
    assert_null(snapshot_next(&snapshot, M_VMSTAT, NULL));
    assert_null(snapshot_next(&snapshot, M_SYSCTL_EXTFRAG, NULL));
    assert_near(snapshot_get(&snapshot, M_COLLECTOR_SUCCESS, LABELS("vmstat")), 0, 0);
    assert_true(isnan(snapshot_get(&snapshot, M_COLLECTOR_SUCCESS, LABELS("sysctl"))));
}

static void scan_was_read(enum source_id id, double ago, double cost)
{
    sources.state[id].last.time = monotonic() - ago;
    sources.state[id].last.seconds = cost;
}

/* With only that scan on, in whole intervals of a minute. */
static double intervals_until(enum source_id id, const struct host_state *now)
{
    sources.disabled = ~(1U << id);
    return round(sources_next_scan(&sources, 60, now).wait / 60);
}

TEST(services_come_sooner_after_a_change_as_far_as_their_cost_allows)
{
    const struct host_state same = { 0 }, grown = { .anon = GIB }, warned = { .has_warning = true };

    assert_near(intervals_until(SOURCE_services, &same), 0, 0);
    scan_was_read(SOURCE_services, 0, 0.01);
    assert_near(intervals_until(SOURCE_services, &same), 30, 0);
    assert_near(intervals_until(SOURCE_services, &grown), 1, 0);
    assert_near(intervals_until(SOURCE_services, &warned), 1, 0);
    scan_was_read(SOURCE_services, 0, 0.24);
    assert_near(intervals_until(SOURCE_services, &grown), 4, 0);
    scan_was_read(SOURCE_services, 0, 5);
    assert_near(intervals_until(SOURCE_services, &grown), 10, 0);
}

TEST(a_scan_that_was_cut_short_is_tried_again_after_one_interval)
{
    source_fail(&sources, SOURCE_services, "killed");
    assert_near(intervals_until(SOURCE_services, &(struct host_state){ 0 }), 1, 0);
}

TEST(a_trouble_is_explained_only_after_it)
{
    const struct host_state calm = { .compaction_failures = 19 };
    const struct host_state troubled = { .oom_kills = 1, .compaction_failures = 20 };

    assert_true(isinf(intervals_until(SOURCE_oom_log, &calm)));
    assert_true(isinf(intervals_until(SOURCE_blockers, &calm)));
    assert_near(intervals_until(SOURCE_oom_log, &troubled), 0, 0);
    assert_near(intervals_until(SOURCE_blockers, &troubled), 0, 0);
    scan_was_read(SOURCE_blockers, 0, 0.01);
    assert_near(intervals_until(SOURCE_blockers, &troubled), 5, 0);
    sources.state[SOURCE_blockers].last.host = troubled;
    assert_true(isinf(intervals_until(SOURCE_blockers, &troubled)));
}

TEST(the_oldest_reading_is_renewed_first)
{
    const struct host_state same = { 0 };

    sources.disabled = ~(1U << SOURCE_cgroups | 1U << SOURCE_services);
    assert_int_equal(sources_next_scan(&sources, 0.001, &same).source, SOURCE_cgroups);
    scan_was_read(SOURCE_cgroups, 0.1, 0);
    scan_was_read(SOURCE_services, 0.2, 0);
    assert_int_equal(sources_next_scan(&sources, 0.001, &same).source, SOURCE_services);
}

TEST(a_reading_is_dropped_at_its_expiry)
{
    source_fail(&sources, SOURCE_blockers, "killed");
    sources_read(&sources, ON_LOOP, READ_AFRESH);
    assert_non_null(sources.facts.health[SOURCE_blockers].name);
    scan_was_read(SOURCE_blockers, source_table[SOURCE_blockers].due.expiry, 0);
    sources_read(&sources, ON_LOOP, READ_AFRESH);
    assert_null(sources.facts.health[SOURCE_blockers].name);
}

TEST(a_packed_reading_is_taken_whole_or_not_at_all)
{
    CLEANUP(text_free) struct text bytes = { 0 };
    const struct shmem_files files = { .files = 7 };

    text_add(&sources.state[SOURCE_shmem_files].collection.lists[0], (const char *)&files,
             sizeof files);
    source_pack(&sources, SOURCE_shmem_files, &bytes);
    for (struct text part = bytes; part.length--;)
        assert_false(source_unpack(&sources, SOURCE_shmem_files, &part));
    assert_true(source_unpack(&sources, SOURCE_shmem_files, &bytes));
    assert_int_equal(sources.facts.shmem_files.count, 1);
    assert_near(sources.facts.shmem_files.files->files, 7, 0);
}

TEST(no_source_succeeds_on_a_host_without_files)
{
    made_root_put(&made, "proc/vmstat", "");
    made_root_put(&made, "proc/sys/vm/extfrag_threshold", "");
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        /* An empty /proc is a true list of no processes. */
        bool lists_processes = id == SOURCE_processes || id == SOURCE_services;

        if (id == SOURCE_ksm) /* many kernels lack it */
            continue;

        source_read(&sources, id);
        if (!lists_processes && !(sources.facts.health[id].failed && *sources.state[id].cause))
            fail_msg("%s did not fail with a cause", source_table[id].name);
    }
}

#define WITH_HOST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_HOST(settings_serve_for_their_age_and_counters_never),
        WITH_HOST(a_fresh_reading_can_be_forced),
        WITH_HOST(a_replayed_host_is_always_read_afresh),
        WITH_HOST(a_source_that_fails_or_is_off_leaves_nothing_behind),
        WITH_HOST(services_come_sooner_after_a_change_as_far_as_their_cost_allows),
        WITH_HOST(a_scan_that_was_cut_short_is_tried_again_after_one_interval),
        WITH_HOST(a_trouble_is_explained_only_after_it),
        WITH_HOST(the_oldest_reading_is_renewed_first),
        WITH_HOST(a_reading_is_dropped_at_its_expiry),
        WITH_HOST(a_packed_reading_is_taken_whole_or_not_at_all),
        WITH_HOST(no_source_succeeds_on_a_host_without_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
