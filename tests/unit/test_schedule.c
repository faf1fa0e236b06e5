#include "tests/unit/unit.h"

#include "daemon/serve/schedule.h"
#include "lib/hash.h"

#define INTERVAL 900.0
#define BUDGET 2.0

static struct schedule schedule_of(const char *names)
{
    struct schedule schedule = { .interval = INTERVAL, .budget = BUDGET, .random = 1 };
    char error[REASON_SIZE];

    assert_true(selection_add(&schedule.wanted, names, error));
    return schedule;
}

static void assert_plan(const struct round_plan *plan, const char *expected)
{
    CLEANUP(text_free) struct text names = { 0 };

    for (size_t i = 0; i < plan->selection.count; i++)
        text_printf(&names, "%s%s", i ? "," : "", plan->selection.experiment[i]->name);
    assert_string_equal(text_string(&names), expected);
}

/* Ends a try that finished the first `finished` of its plan. Returns the delay. */
static double end(struct schedule *schedule, const struct round_plan *plan, size_t finished,
                  enum skip skip, double cpu_seconds)
{
    struct round_outcome outcome = { .skip = skip,
                                     .cpu_seconds = cpu_seconds,
                                     .took_memory = cpu_seconds > 0.1 };

    for (size_t i = 0; i < finished; i++)
        schedule_finished(schedule, plan->selection.experiment[i]->name);
    return schedule_ended(schedule, plan, &outcome);
}

TEST(a_retry_has_the_rest_of_the_experiments_and_of_the_budget)
{
    struct schedule schedule = schedule_of("cow,chase,stream,fault");
    struct round_plan plan = schedule_plan(&schedule, 1);

    assert_plan(&plan, "fault,chase,stream,cow");
    assert_near(end(&schedule, &plan, 2, SKIP_SHARED_CPU, 0.75), 5, 0.5);
    plan = schedule_plan(&schedule, 50);
    assert_plan(&plan, "stream,cow");
    assert_near(plan.budget, 1.25, 0);
    assert_near(end(&schedule, &plan, 2, SKIP_NONE, 1), INTERVAL, INTERVAL / 10);
    plan = schedule_plan(&schedule, 60 + 0.9 * INTERVAL);
    assert_plan(&plan, "fault,chase,stream,cow");
    assert_near(plan.budget, BUDGET, 0);
}

TEST(those_that_were_left_out_come_first)
{
    struct schedule schedule = schedule_of("chase,stream,stride");
    struct round_plan plan = schedule_plan(&schedule, 1);

    end(&schedule, &plan, 2, SKIP_BUDGET, BUDGET);
    plan = schedule_plan(&schedule, INTERVAL);
    assert_plan(&plan, "stride,chase,stream");

    /* One that is killed has had its turn. */
    end(&schedule, &plan, 0, SKIP_KILLED, 0);
    plan = schedule_plan(&schedule, 2 * INTERVAL);
    assert_plan(&plan, "chase,stream,stride");
}

TEST(fault_never_frees_buffers_that_others_still_need)
{
    struct schedule schedule = schedule_of("chase,stride,fault");
    struct round_plan plan = schedule_plan(&schedule, 1);

    end(&schedule, &plan, 2, SKIP_NONE, BUDGET);
    plan = schedule_plan(&schedule, INTERVAL);
    assert_plan(&plan, "stride,chase,fault");
    end(&schedule, &plan, 2, SKIP_NONE, BUDGET);
    plan = schedule_plan(&schedule, 2 * INTERVAL);
    assert_plan(&plan, "fault,chase,stride");
}

TEST(the_delay_follows_the_reason)
{
    static const struct {
        enum skip skip;
        double cpu_seconds, delay;
    } steps[] = {
        { SKIP_BUSY, 0.01, 5 },
        { SKIP_MEMORY, 0.01, 10 },
        { SKIP_PRESSURE, 0.01, 20 },
        { SKIP_MEMORY, 0.5, INTERVAL },
        { SKIP_SHARED_CPU, 1.5, INTERVAL },
        { SKIP_STALLS, 1, 2 * INTERVAL },
        { SKIP_STALLS, 1, 4 * INTERVAL },
        { SKIP_STALLS, 1, 8 * INTERVAL },
        { SKIP_STALLS, 1, 8 * INTERVAL },
        { SKIP_FAILED, 0, INTERVAL },
    };
    struct schedule schedule = schedule_of("chase");
    double now = 1;

    for (size_t i = 0; i < LENGTH(steps); i++) {
        struct round_plan plan = schedule_plan(&schedule, now);
        double delay = end(&schedule, &plan, 0, steps[i].skip, steps[i].cpu_seconds);

        assert_near(delay, steps[i].delay, steps[i].delay / 10);
        now += delay;
    }
}

TEST(tries_that_keep_losing_their_cpu_stay_within_the_budget)
{
    struct schedule schedule = schedule_of("chase,stream,stride");
    double now = 1, spent = 0;
    uint64_t seed = 7;

    while (now < 1000 * INTERVAL) {
        struct round_plan plan = schedule_plan(&schedule, now);
        double used = plan.budget * (double)(random_next(&seed) % 100) / 100;

        assert_true(plan.selection.count > 0 && plan.budget > 0);
        spent += used;
        now += end(&schedule, &plan, random_next(&seed) % (plan.selection.count + 1),
                   SKIP_SHARED_CPU, used);
    }
    assert_true(spent < 1000 * BUDGET && spent > 500 * BUDGET);
}

TEST(a_childs_unknown_reason_is_a_failure)
{
    static const char *const messages[] = { "{\"skip\": \"tired\"}",
                                            "{\"skip\": \"99\", \"cpu_seconds\": -3}" };
    struct schedule schedule = schedule_of("chase");

    for (size_t i = 0; i < LENGTH(messages); i++) {
        CLEANUP(json_free) cJSON *message = cJSON_Parse(messages[i]);

        assert_int_equal(outcome_from_json(message).skip, SKIP_FAILED);
        assert_near(outcome_from_json(message).cpu_seconds, 0, 0);
    }
    for (enum skip skip = SKIP_NONE; skip < SKIP_COUNT; skip++) {
        CLEANUP(json_free) cJSON *message = outcome_json(&(struct round_outcome){ .skip = skip });

        assert_int_equal(outcome_from_json(message).skip, skip);
    }
    schedule_finished(&schedule, "no such experiment");
}

/* Plays intervals in which `chase` has that speedup. Returns in how many of them it ran. */
static int play(struct schedule *schedule, int intervals, double before, double speedup)
{
    struct result old = { .benchmark = "chase", .speedup = { before, before, before } };
    const struct result new = { .benchmark = "chase", .speedup = { speedup, speedup, speedup } };
    int runs = 0;

    for (int i = 0; i < intervals; i++) {
        struct round_plan plan = schedule_plan(schedule, 1);

        if (plan.selection.count) {
            backoff_compare(&schedule->rests, &old, &new);
            old = new;
            runs++;
        }
        end(schedule, &plan, plan.selection.count, SKIP_NONE, 0);
    }
    return runs;
}

TEST(an_experiment_rests_while_its_results_agree)
{
    struct schedule schedule = schedule_of("chase");

    schedule.rests.most = 8;
    assert_int_equal(play(&schedule, 14, 1.5, 1.55), 3); /* in the first, third and seventh */
    assert_int_equal(play(&schedule, 80, 1.5, 1.5), 10);
    assert_int_equal(play(&schedule, 2, 1.5, 2.5), 2);
    play(&schedule, 15, 2.5, 2.5);
    assert_int_equal(play(&schedule, 1, 2.5, 2.5), 0);
    backoff_reset(&schedule.rests);
    assert_int_equal(play(&schedule, 1, 2.5, 2.5), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_retry_has_the_rest_of_the_experiments_and_of_the_budget),
        cmocka_unit_test(those_that_were_left_out_come_first),
        cmocka_unit_test(fault_never_frees_buffers_that_others_still_need),
        cmocka_unit_test(the_delay_follows_the_reason),
        cmocka_unit_test(tries_that_keep_losing_their_cpu_stay_within_the_budget),
        cmocka_unit_test(a_childs_unknown_reason_is_a_failure),
        cmocka_unit_test(an_experiment_rests_while_its_results_agree),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
