/* Which days the store deletes, under clocks that are right and wrong. */
#include "daemon/history/span.h"
#include "daemon/history/store.h"
#include "lib/log.h"
#include "tests/unit/made_root.h"

#define FIRST_DAY (20000 * DAY)
#define HOUR 3600.0

static struct made_root made;
static double steady;

/* One run of the daemon, with a record at its start, at its end, and every 6 hours. */
static void run_daemon(double from, double seconds)
{
    struct store store = store_new((struct store_config){ made.directory, 14 * DAY, 30 * MIB });

    for (double at = 0;; at = fmin(at + 6 * HOUR, seconds)) {
        char line[100];

        FORMAT(line, "{\"time\":\"%s\"%s}\n", show_time(from + at).text,
               at > 0 ? "" : ",\"start\":{}");
        assert_int_equal(store_append(&store, line, from + at, steady + at), 0);
        if (at >= seconds)
            break;
    }
    steady += seconds;
    store_close(&store);
}

static bool has_day(int day)
{
    char path[PATH_MAX];

    FORMAT(path, "%s/%s", made.directory, day_file_new(FIRST_DAY + day * DAY, 0).name);
    return access(path, F_OK) == 0;
}

static int set_up(void **state)
{
    (void)state;
    log_set_level("warning");
    made_root_create(&made);
    run_daemon(FIRST_DAY, 20.5 * DAY);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    made_root_remove(&made);
    return 0;
}

TEST(a_right_clock_keeps_the_retention)
{
    assert_true(has_day(6) && !has_day(5));
    run_daemon(FIRST_DAY + 21.1 * DAY, 0);
    assert_true(has_day(7) && !has_day(6));
}

TEST(no_wrong_clock_costs_a_day)
{
    static const double days_off[] = { 3, 10, 365, 370, 900, 30, -400, 15, -19000 };

    for (size_t i = 0; i < LENGTH(days_off); i++) {
        double midnight = FIRST_DAY + (21 + days_off[i]) * DAY;

        run_daemon(midnight - 2, 5);
        run_daemon(midnight + 10, 60);
        assert_true(has_day(6) && has_day(20));
    }
}

TEST(days_go_in_their_time_after_a_long_stop)
{
    run_daemon(FIRST_DAY + 400 * DAY, 10 * DAY);
    assert_true(has_day(20) && !has_day(12));
    run_daemon(FIRST_DAY + 410 * DAY, 8 * DAY);
    assert_true(!has_day(20) && has_day(404) && !has_day(402));
}

#define WITH_DAYS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_DAYS(a_right_clock_keeps_the_retention),
        WITH_DAYS(no_wrong_clock_costs_a_day),
        WITH_DAYS(days_go_in_their_time_after_a_long_stop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
