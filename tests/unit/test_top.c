#include "daemon/render/top.h"
#include "tests/unit/unit.h"

#define PATH "/kubepods.slice/kubepods-burstable.slice/a-very-long-name-of-a-pod.slice/db.scope"

static cJSON *watch(double window, double stalled, size_t events)
{
    cJSON *document = json_document(), *task;
    cJSON *tasks = cJSON_AddArrayToObject(document, "tasks");
    cJSON *rows = cJSON_AddArrayToObject(document, "events");

    json_real(cJSON_AddObjectToObject(document, "window"), "seconds", window);
    task = json_append(tasks);
    json_string(task, "comm", "db\033[2J");
    json_string(task, "cgroup", PATH);
    json_string(task, "kind", "compaction");
    json_count(task, "count", 12);
    json_real(task, "seconds", stalled);
    for (size_t i = 0; i < events; i++) {
        cJSON *event = json_append(rows);

        json_time(event, "time", (double)i);
        json_count(event, "pid", 1000 + i);
        json_real(event, "seconds", 0.25);
    }
    return document;
}

TEST(now_is_the_share_of_the_last_interval)
{
    CLEANUP(json_free) cJSON *earlier = watch(8, 1, 0), *document = watch(10, 1.5, 0);
    CLEANUP(text_free) struct text text = { 0 };

    top_render(&text, document, earlier, &(struct screen){ 10 });
    assert_non_null(strstr(text.data, "  db\\x1b[2J  compaction  25.0%     12  1.5 s  " PATH "\n"));
    top_render(&text, document, NULL, &(struct screen){ 10 });
    assert_non_null(strstr(text.data, " 15.0% "));
}

TEST(a_small_screen_gets_the_newest_events_and_the_ends_of_paths)
{
    CLEANUP(json_free) cJSON *document = watch(10, 1, 50);
    CLEANUP(text_free) struct text text = { 0 };
    size_t lines = 0;

    top_render(&text, document, NULL, &(struct screen){ 30, 70, 12 });
    assert_non_null(strstr(text.data, "Long stalls (4 of 50)"));
    assert_non_null(strstr(text.data, "00:00:49  1049"));
    assert_non_null(strstr(text.data, "/db.scope\n"));
    for (char *rest = text.data; *rest; lines++)
        assert_in_range(strlen(strsep(&rest, "\n")), 0, 70);
    assert_int_equal(lines, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(now_is_the_share_of_the_last_interval),
        cmocka_unit_test(a_small_screen_gets_the_newest_events_and_the_ends_of_paths),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
