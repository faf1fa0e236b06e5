#include "tests/unit/unit.h"

#include "daemon/render/results.h"
#include "daemon/render/text/table.h"

static struct result *add(struct results *results, const char *backing, size_t size, double value)
{
    struct result result = result_new("stream", "triad", backing);

    result.size = size;
    result.value.estimate = value;
    if (!streq(backing, "base"))
        result.speedup = (struct interval){ 1.25, 1.2, 1.3 };
    results_add(results, &result);
    return &results->result[results->count - 1];
}

static void assert_table(const struct results *results, const char *expected)
{
    CLEANUP(text_free) struct text text = { 0 };

    results_table(&text, results, false);
    assert_string_equal(text.data, expected);
}

TEST(checksums_details_and_counters_are_shown)
{
    CLEANUP(results_free) struct results results = { 0 };
    struct result *result = add(&results, "base", MIB, 8e9);

    result->checksum = -2097152;
    figures_set(&result->counters, "page_faults", 256);
    figures_set(&result->counters, "dtlb_load_misses", 4000);
    figures_set(&result->details, "system_seconds", 0.25);
    result_void(add(&results, "thp", MIB, 0), STATUS_SKIPPED, "THP policy is never");
    assert_table(&results, "stream, 1 MiB\n"
                           "  case   backing      value  faults  checksum  verdict\n"
                           "  triad  base     8.00 GB/s     256  -2097152\n"
                           "         thp                                   skipped*\n"
                           "\n"
                           "  case   backing  system_seconds\n"
                           "  triad  base             250 ms\n"
                           "\n"
                           "  case   backing  dtlb_load_misses\n"
                           "  triad  base                 4000\n"
                           "  * thp: THP policy is never\n");
}

TEST(a_sweep_has_a_row_for_each_size)
{
    CLEANUP(results_free) struct results results = { 0 };

    add(&results, "base", MIB, 16e9);
    add(&results, "thp", MIB, 20e9);
    add(&results, "base", GIB, 4e9);
    add(&results, "thp", GIB, 5e9);
    assert_table(&results, "stream triad\n"
                           "   size       base        thp  speedup (95%)         verdict\n"
                           "  1 MiB  16.0 GB/s  20.0 GB/s  1.25x (1.20 to 1.30)  faster\n"
                           "  1 GiB  4.00 GB/s  5.00 GB/s  1.25x (1.20 to 1.30)  faster\n");
}

TEST(a_table_has_any_number_of_columns)
{
    CLEANUP(text_free) struct text text = { 0 };
    char align[1001] = "";
    struct table table = { .align = memset(align, 'l', 1000) };

    for (int i = 0; i < 2000; i++)
        table_text(&table, "x");
    table_render(&text, &table, 0, false);
    assert_int_equal(text.length, 2 * (3 * 1000 - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksums_details_and_counters_are_shown),
        cmocka_unit_test(a_sweep_has_a_row_for_each_size),
        cmocka_unit_test(a_table_has_any_number_of_columns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
