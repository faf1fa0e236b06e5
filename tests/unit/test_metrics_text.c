#include "daemon/render/metrics.h"
#include "tests/unit/unit.h"

static char long_name[5000], long_key[5000];

/* The linker takes this table in place of the daemon's. */
const struct metric metrics[METRIC_COUNT] = {
    { GAUGE, "plain", "Help.", { long_key } },
    { COUNTER, long_name, "Help." },
    { COUNTER, "from_<name>_total", "Help.", { "<name>", "key" } },
};

static void assert_renders(const struct snapshot *snapshot, const char *name, const char *type,
                           const char *rest)
{
    CLEANUP(text_free) struct text expected = { 0 }, text = { 0 };

    text_printf(&expected, "# HELP %s Help.\n# TYPE %s %s\n%s%s\n", name, name, type, name, rest);
    metrics_text(&text, snapshot);
    assert_string_equal(text.data, expected.data);
    assert_true(text.length < text.capacity);
}

TEST(a_label_key_can_have_any_length)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };
    char rest[sizeof long_key + 40];

    memset(long_key, 'k', sizeof long_key - 1);
    snapshot_count(&snapshot, 0, LABELS("v"), UINT64_MAX);
    FORMAT(rest, "{%s=\"v\"} 18446744073709551615", long_key);
    assert_renders(&snapshot, "plain", "gauge", rest);
}

TEST(a_name_can_have_any_length)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };

    memset(long_name, 'n', sizeof long_name - 1);
    snapshot_real(&snapshot, 1, NULL, 0.5);
    assert_renders(&snapshot, long_name, "counter", " 0.5");
}

TEST(a_name_from_a_label_is_whole_and_values_are_escaped)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };
    char label[300] = "", name[sizeof label + 20];

    memset(label, 'x', sizeof label - 1);
    snapshot_count(&snapshot, 2, LABELS(label, "\"a\\\\b\""), 1);
    FORMAT(name, "from_%s_total", label);
    assert_renders(&snapshot, name, "counter", "{key=\"\\\"a\\\\\\\\b\\\"\"} 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_key_can_have_any_length),
        cmocka_unit_test(a_name_can_have_any_length),
        cmocka_unit_test(a_name_from_a_label_is_whole_and_values_are_escaped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
