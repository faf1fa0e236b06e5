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
    sources.state[SOURCE_sysctl].time = monotonic() + 1000; /* stays recent on a busy machine */
    sources_read(&sources, ON_LOOP, REUSE_SETTINGS);
    assert_read(2, 1);

    sources.state[SOURCE_sysctl].time = monotonic() - SETTINGS_AGE;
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

#define WITH_HOST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_HOST(settings_serve_for_their_age_and_counters_never),
        WITH_HOST(a_fresh_reading_can_be_forced),
        WITH_HOST(a_replayed_host_is_always_read_afresh),
        WITH_HOST(a_source_that_fails_or_is_off_leaves_nothing_behind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
