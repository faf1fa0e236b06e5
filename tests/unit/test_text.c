#include <locale.h>
#include <wchar.h>

#include "lib/text.h"
#include "tests/unit/unit.h"

TEST(foreign_text_is_made_inert)
{
    static const char *const cases[][2] = {
        { "postgres: \"a\"", "postgres: \"a\"" },
        { "caf\xc3\xa9 \xf0\x9f\x90\x98", "caf\xc3\xa9 \xf0\x9f\x90\x98" },
        { "a\nb\033[2J", "a\\x0ab\\x1b[2J" },
        { "cut \xe2\x82", "cut \\xe2\\x82" },
        { "overlong \xc0\xaf", "overlong \\xc0\\xaf" },
        { "surrogate \xed\xa0\x80", "surrogate \\xed\\xa0\\x80" },
        { "csi \xc2\x9b", "csi \\xc2\\x9b" },
        { "line \xe2\x80\xa8", "line \\xe2\\x80\\xa8" },
    };
    char clean[64], short_one[5];

    for (size_t i = 0; i < LENGTH(cases); i++) {
        CLEAN_COPY(clean, cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
    }
    CLEAN_COPY(short_one, "caf\xc3\xa9");
    assert_string_equal(short_one, "caf");
}

TEST(any_bytes_become_utf8_without_controls_once_and_for_all)
{
    unsigned short seed[3] = { 3 };

    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int i = 0; i < 50000; i++) {
        char bytes[9] = "", once[40], twice[40];
        wchar_t wide[40];
        size_t length;

        for (size_t at = 0; at + 1 < sizeof bytes; at++)
            bytes[at] = (char)(nrand48(seed) | (i % 2) << 7);
        CLEAN_COPY(once, bytes);
        CLEAN_COPY(twice, once);
        assert_string_equal(twice, once);
        length = mbstowcs(wide, once, LENGTH(wide));
        assert_in_range(length, 0, LENGTH(wide));
        while (length--)
            assert_true(wide[length] >= 0xa0 || (wide[length] >= ' ' && wide[length] < 0x7f));
    }
}

TEST(numbers_are_shown)
{
    assert_string_equal(show_count(0).text, "0");
    assert_string_equal(show_count(UINT64_MAX).text, "18446744073709551615");
    assert_string_equal(show_real(0.1).text, "0.1");
    assert_string_equal(show_real(3.231e-5).text, "3.231e-05");
    assert_string_equal(show_real(-0.0).text, "0");
    assert_string_equal(show_real(999999999999999).text, "999999999999999");
    assert_string_equal(show_real(999999.000000001).text, "999999.000000001");
    assert_string_equal(show_real(1e-10).text, "1e-10");
    assert_string_equal(show_real(-0.5).text, "-0.5");
    assert_string_equal(show_real(-2).text, "-2");
    assert_string_equal(show_bytes(1536 * MIB).text, "1.5 GiB");
    assert_string_equal(show_bytes(1000 * KIB).text, "1000 KiB");
    assert_string_equal(show_seconds(0.01234).text, "12.3 ms");
    assert_string_equal(show_seconds(300).text, "5 min");
    assert_string_equal(show_grouped(999.4).text, "999");
    assert_string_equal(show_grouped(999.6).text, "1,000");
    assert_string_equal(show_grouped(-123456).text, "-123,456");
    assert_string_equal(show_grouped(0x1p64).text, "18,446,744,073,709,551,616");
    assert_string_equal(show_age(0.2).text, "1 s");
    assert_string_equal(show_age(423).text, "7 min");
    assert_string_equal(show_age(12000).text, "3 h");
    assert_string_equal(show_age(300000).text, "3 d");
    assert_string_equal(show_time(86400.5).text, "1970-01-02T00:00:00.500Z");
}

TEST(any_real_reads_back_to_fourteen_digits)
{
    unsigned short seed[3] = { 4 };

    for (int i = 0; i < 50000; i++) {
        double real = erand48(seed) * pow(10, i % 30 - 12);

        real = i % 2 ? real : round(real * 1e9) / 1e9;
        assert_near(strtod(show_real(real).text, NULL), real, real * 1e-14);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(foreign_text_is_made_inert),
        cmocka_unit_test(any_bytes_become_utf8_without_controls_once_and_for_all),
        cmocka_unit_test(numbers_are_shown),
        cmocka_unit_test(any_real_reads_back_to_fourteen_digits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
