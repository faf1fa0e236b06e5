#include "daemon/render/page.h"
#include "daemon/render/timeline.h"
#include "lib/json.h"
#include "tests/unit/unit.h"

#define MIDNIGHT 1798761600.0

struct world {
    struct timeline timeline;
    struct delta_reader reader;
    struct report report;
    double time, monotonic, stalls, own_stalls, victim_seconds;
    struct {
        const char *comm, *cgroup;
        double seconds;
    } rival; /* of the victim, for the most time stalled */
    const char *enabled;
    struct service_scan services;
    struct text text;
};

static int begin(void **state)
{
    struct world *world = *state = check_alloc(calloc(1, sizeof *world));

    world->time = MIDNIGHT;
    world->enabled = "madvise";
    return 0;
}

static int end(void **state)
{
    struct world *world = *state;

    timeline_free(&world->timeline);
    delta_free(&world->reader.totals);
    text_free(&world->text);
    free(world);
    return 0;
}

static void pass(struct world *world, double seconds, bool in_round)
{
    CLEANUP(delta_free) struct delta delta;
    struct delta totals;
    struct facts facts;

    world->time += seconds;
    world->monotonic += seconds;
    facts_init(&facts);
    facts.time = world->monotonic;
    facts.vmstat.compact_stall = world->stalls;
    facts.vmstat.allocstall = 7;
    facts.memory.thp_anon = 2 * MIB;
    facts.services = world->services;
    FORMAT(facts.thp.enabled, "%s", world->enabled);
    totals = delta_since_boot(&facts);
    totals.round.compact_stalls = world->own_stalls;
    delta = delta_advance(&world->reader, totals, facts.time, in_round);
    delta_count_task(&delta, "<db>", "/db.service", TASK_COMPACTION_SECONDS, world->victim_seconds);
    delta_count_task(&delta, world->rival.comm, world->rival.cgroup, TASK_COMPACTION_SECONDS,
                     world->rival.seconds);
    world->victim_seconds = world->rival.seconds = 0;
    timeline_add(&world->timeline, world->time, &facts, &delta, &world->report);
}

static void idle(struct world *world, int minutes)
{
    for (int i = 0; i < 4 * minutes; i++)
        pass(world, 15, false);
}

static void stall(struct world *world, double seconds, bool own_round)
{
    char comm[] = "<db>", cgroup[] = "/db.service";

    minute_add_stall(timeline_latest(&world->timeline),
                     &(struct stall){ world->time - 1, seconds, 42, 9, 0, KIND_COMPACTION,
                                      "complete", comm, cgroup },
                     own_round);
}

static struct minutes recent(const struct world *world, double seconds)
{
    const struct span span = { world->time - seconds, world->time, .open = true };

    return timeline_span(&world->timeline, span, world->monotonic);
}

static const char *text_of(struct world *world, double seconds)
{
    struct minutes minutes = recent(world, seconds);

    world->text.length = 0;
    timeline_text(&world->text, &minutes, true);
    return world->text.data;
}

static cJSON *json_of(const struct minutes *minutes)
{
    CLEANUP(text_free) struct text text = { 0 };

    json_render(&text, timeline_json(minutes), false);
    return cJSON_Parse(text.data);
}

static void spike(struct world *world)
{
    char host[] = "", cgroup[] = "/<db>";
    struct finding findings[] = {
        { "allocation_stalls", { SUBJECT_HOST, host }, SEVERITY_WARNING },
        { "allocation_stalls", { SUBJECT_CGROUP, cgroup }, SEVERITY_WARNING }
    };

    world->stalls = 1000000;
    pass(world, 0, false);
    idle(world, 20);
    world->stalls += 120;
    world->victim_seconds = 1.5;
    world->enabled = "always";
    world->report = (struct report){ .finding = findings, .finding_count = 2 };
    pass(world, 15, false);
    stall(world, 0.05, false);
    stall(world, 0.32, false);
    stall(world, 0.02, false);
    world->stalls += 3;
    world->own_stalls += 3;
    pass(world, 2, true);
    timeline_end_round(&world->timeline, world->time - 2, &(struct round_outcome){ 0 },
                       &(struct results){ 0 });
    world->report = (struct report){ 0 };
    pass(world, 43, false);
    idle(world, 20);
}

static void a_spike_is_found_twenty_minutes_later(void **state)
{
    spike(*state);
    assert_string_equal(
        text_of(*state, 1800),
        "The last 30 min\n"
        "  Stalls: 123 in compaction, 0 in reclaim. thpmon's own rounds had 3 of the\n"
        "  former. The longest stall was 320 ms of compaction at 00:20:14, pid 42 <db> in\n"
        "  /db.service; thpmon's own round was not running then.\n\n"
        "  UTC          compaction   reclaim  THP faults  fell back  pressure    in THPs\n"
        "  00:10-00:19           0         0           -          -         -      2 MiB\n"
        "  00:20               123         0           -          -         -      2 MiB\n"
        "    - longest stall: 320 ms of compaction at 00:20:14, pid 42 <db> in\n"
        "      /db.service\n"
        "    - most stalled: 1.5 s in all, <db> in /db.service\n"
        "    - warning allocation_stalls started\n"
        "    - warning allocation_stalls started for cgroup /<db>\n"
        "    - policy: enabled changed from madvise to always\n"
        "    - thpmon's own round ran at 00:20:15 and completed\n"
        "    - the round itself caused 3 of the compaction stalls and 0 of the THP faults\n"
        "  00:21                 0         0           -          -         -      2 MiB\n"
        "    - allocation_stalls is over\n"
        "    - allocation_stalls is over for cgroup /<db>\n"
        "  00:22-00:40           0         0           -          -         -      2 MiB\n");
    assert_null(strstr(text_of(*state, 600), "<db>"));
    assert_non_null(strstr(text_of(*state, 7200), "has watched for only 41 min"));
}

static void json_has_the_minute_and_no_key_for_the_unread(void **state)
{
    struct minutes minutes = (spike(*state), recent(*state, KEPT_SECONDS));
    CLEANUP(json_free) cJSON *document = json_of(&minutes);
    const cJSON *minute = cJSON_GetArrayItem(cJSON_GetObjectItem(document, "minutes"), 20);

    assert_string_equal(json_get_string(minute, "time"), "2027-01-01T00:20:00.000Z");
    assert_true(json_get_real(minute, "compaction_stalls_per_second") == 2.05);
    assert_false(cJSON_HasObjectItem(minute, "thp_faults_per_second"));
    assert_true(json_get_real(cJSON_GetObjectItem(minute, "worst_stall"), "seconds") == 0.32);
    assert_true(json_get_real(cJSON_GetObjectItem(minute, "own_round"), "compaction_stalls") == 3);
}

static void the_page_keeps_names_as_text(void **state)
{
    struct world *world = *state;
    struct minutes day = (spike(world), recent(world, KEPT_SECONDS));
    struct facts facts;

    facts_init(&facts);
    page_html(&world->text, &(struct page){ &(struct report){ 0 }, &facts,
                                            &(struct advised_scan){ &facts.services },
                                            &(struct results){ 0 }, &day, .since = "24h" });
    assert_non_null(strstr(world->text.data, "&#60;db&#62;"));
    assert_null(strstr(world->text.data, "<db>"));
    assert_non_null(strstr(world->text.data, "aria-label='Longest traced stall'"));
    assert_null(strstr(world->text.data, "aria-label='THPs a second'"));
    assert_null(strstr(world->text.data, "nan"));
}

static void a_stall_in_a_round_says_so(void **state)
{
    pass(*state, 0, false);
    pass(*state, 2, true);
    stall(*state, 0.1, true);
    assert_non_null(strstr(text_of(*state, 60), "during thpmon's own round"));
    assert_non_null(strstr(text_of(*state, 60), "round was in progress at 00:00:00 for 2 s"));
}

static void the_most_stalled_is_no_background_thread(void **state)
{
    static const struct {
        const char *comm, *cgroup, *named;
    } rivals[] = {
        { "khugepaged", "/", "<db>" },
        { "kcompactd0", "/", "<db>" },
        { "kswapd12", "/", "<db>" },
        { "khugepaged", "/user.slice", "khugepaged" },
        { "kswapd-exporter", "/", "kswapd-exporter" },
    };
    struct world *world = *state;

    pass(world, 0, false);
    for (size_t i = 0; i < LENGTH(rivals); i++) {
        world->rival.comm = rivals[i].comm;
        world->rival.cgroup = rivals[i].cgroup;
        world->rival.seconds = 9;
        world->victim_seconds += 1;
        pass(world, 60, false);
        assert_string_equal(timeline_latest(&world->timeline)->top_comm, rivals[i].named);
    }
}

static void a_round_that_did_not_finish_says_why(void **state)
{
    static const struct {
        struct round_outcome outcome;
        const char *words, *status;
    } cases[] = {
        { { SKIP_MEMORY, "too little\n" },
          "at 00:00:00 was refused: too little\\x0a\n",
          "refused" },
        { { SKIP_PRESSURE, "swapping", true }, "at 00:01:00 was stopped: swapping\n", "stopped" },
        { { SKIP_FAILED, "no CPU" }, "at 00:02:00 failed: no CPU\n", "failed" },
        { { SKIP_KILLED, "SIGKILL", true }, "at 00:03:00 was killed: SIGKILL\n", "killed" },
    };
    struct world *world = *state;

    pass(world, 0, false);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        CLEANUP(json_free) cJSON *document = NULL;
        struct minutes last;
        const cJSON *round;

        pass(world, 2, true);
        timeline_end_round(&world->timeline, world->time - 2, &cases[i].outcome,
                           &(struct results){ 0 });
        pass(world, 58, false);
        assert_non_null(strstr(text_of(world, 30), cases[i].words));
        assert_null(strstr(text_of(world, 30), " ran"));
        last = recent(world, 30);
        document = json_of(&last);
        round = cJSON_GetObjectItem(cJSON_GetObjectItem(document, "minutes")->child, "own_round");
        assert_near(json_get_real(round, "skips"), 1, 0);
        assert_near(json_get_real(round, "completed"), 0, 0);
        assert_string_equal(json_get_string(cJSON_GetObjectItem(round, "last_skip"), "status"),
                            cases[i].status);
    }
}

static void the_ring_keeps_one_day(void **state)
{
    struct world *world = *state;
    struct minutes day;

    for (int i = 0; i < 3 * KEPT_MINUTES; i++) {
        world->stalls += i;
        world->enabled = i % 2 ? "always" : "never";
        pass(world, 60, false);
        stall(world, 0.1, false);
    }
    day = recent(world, KEPT_SECONDS);
    assert_int_equal(day.count, KEPT_MINUTES);
    assert_null(minute_at(&day, -1));
    for (int i = 0; i < KEPT_MINUTES; i++)
        assert_true(minute_at(&day, i)->flow[FLOW_COMPACTIONS] == 2 * KEPT_MINUTES + i);
}

static void a_clock_step_loses_no_minute(void **state)
{
    struct world *world = *state;

    idle(world, 10);
    world->time -= 86400;
    idle(world, 10);
    world->time += 10 * 86400;
    idle(world, 10);
    assert_int_equal(recent(world, 3600).count, 30);
    assert_int_equal(recent(world, 890).count, 15);
}

static void changes_past_the_limit_are_counted(void **state)
{
    struct world *world = *state;

    for (int i = 0; i < KEPT_CHANGES + 4; i++) {
        world->enabled = i % 2 ? "always" : "never";
        pass(world, 1, false);
        world->enabled = "";
        pass(world, 1, false);
    }
    assert_non_null(strstr(text_of(world, 60), "policy: 3 more changed"));
}

static void a_reading_of_services_is_stored_once(void **state)
{
    static const struct service database = { .name = "db", .anon = MIB };
    struct world *world = *state;
    size_t stored = 0;

    for (int reading = 0; reading < 2; reading++) {
        world->services = (struct service_scan){ &database, 1, .time = world->time };
        idle(world, 30);
    }
    for (size_t i = 0; i < world->timeline.count; i++)
        stored += world->timeline.ring[i].service_count;
    assert_int_equal(stored, 2);
}

#define IN_WORLD(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_WORLD(a_spike_is_found_twenty_minutes_later),
        IN_WORLD(json_has_the_minute_and_no_key_for_the_unread),
        IN_WORLD(the_page_keeps_names_as_text),
        IN_WORLD(a_stall_in_a_round_says_so),
        IN_WORLD(the_most_stalled_is_no_background_thread),
        IN_WORLD(a_round_that_did_not_finish_says_why),
        IN_WORLD(the_ring_keeps_one_day),
        IN_WORLD(a_clock_step_loses_no_minute),
        IN_WORLD(changes_past_the_limit_are_counted),
        IN_WORLD(a_reading_of_services_is_stored_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
