#include <inttypes.h>

#include "lib/parse.h"
#include "tests/unit/unit.h"

#define UNTOUCHED 7

struct count_case {
    const char *text;
    int result;
    uint64_t value;
};

static void check_counts(int (*parse)(const char *, uint64_t *), const struct count_case *cases)
{
    for (; cases->text; cases++) {
        uint64_t value = UNTOUCHED;
        int r = parse(cases->text, &value);

        if (r != cases->result || value != (r ? UNTOUCHED : cases->value))
            fail_msg("\"%s\": result %d, value %" PRIu64, cases->text, r, value);
    }
}

TEST(counts)
{
    check_counts(parse_count, (const struct count_case[]){
                                  { "0\n", 0, 0 },
                                  { " 129\r\n", 0, 129 },
                                  { "18446744073709551615", 0, UINT64_MAX },
                                  { "18446744073709551616", -ERANGE },
                                  { "", -EBADMSG },
                                  { "-1", -EBADMSG },
                                  { "0x10", -EBADMSG },
                                  { "12 3", -EBADMSG },
                                  { "1.5", -EBADMSG },
                                  { 0 },
                              });
}

TEST(sizes)
{
    check_counts(parse_size, (const struct count_case[]){
                                 { "4096", 0, 4096 },
                                 { "64kb", 0, 64 * KIB },
                                 { "256M", 0, 256 * MIB },
                                 { "256MiB", 0, 256 * MIB },
                                 { "1.5 G", 0, 1536 * MIB },
                                 { "1.5", -EBADMSG },
                                 { "1,5G", -EBADMSG },
                                 { "1e3", -EBADMSG },
                                 { "-1M", -EBADMSG },
                                 { "1MM", -EBADMSG },
                                 { "99999999T", -ERANGE },
                                 { 0 },
                             });
}

TEST(size_directories)
{
    check_counts(parse_size_directory, (const struct count_case[]){
                                           { "hugepages-2048kB", 0, 2 * MIB },
                                           { "hugepages-16777216kB", 0, 16 * GIB },
                                           { "hugepages-0kB", -EBADMSG },
                                           { "hugepages-2048kB.orig", -EBADMSG },
                                           { "khugepaged", -EBADMSG },
                                           { 0 },
                                       });
}

static int find_anon(const char *text, uint64_t *count)
{
    return find_count(text, "anon", count);
}

TEST(a_key_matches_whole_and_at_the_start_of_a_line)
{
    check_counts(find_anon, (const struct count_case[]){
                                { "anon_thp 1\nactive_anon 2\nanon 3\n", 0, 3 },
                                { "anon:4 kB\n", 0, 4096 },
                                { "anon_thp 1\n", -ENOENT },
                                { "anon x\n", -EBADMSG },
                                { "anon: 18014398509481984 kB\n", -ERANGE },
                                { 0 },
                            });
}

TEST(durations)
{
    static const struct {
        const char *text;
        double seconds; /* negative if it is refused */
    } cases[] = { { "0", 0 },      { "250ms", 0.25 }, { "15m", 900 }, { "15 MIN", 900 },
                  { "1.5s", 1.5 }, { "1h30m", 5400 }, { "15", -1 },   { "", -1 },
                  { "-1s", -1 },   { "1h30", -1 },    { "5w", -1 },   { "1..2s", -1 } };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        double seconds = -1;

        assert_int_equal(parse_duration(cases[i].text, &seconds) < 0, cases[i].seconds < 0);
        assert_near(seconds, cases[i].seconds, 1e-9);
    }
}

TEST(modes)
{
    static const char *const cases[][2] = {
        { "[always] madvise never\n", "always" },
        { "always [defer+madvise] never", "defer+madvise" },
        { "always [within_size]", "within_size" },
        { "always madvise never\n", "" },
        { "always [madv", "" },
        { "[always] [never]", "" },
        { "[]", "" },
        { "[aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]", "" },
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        char mode[MODE_SIZE] = "";

        assert_int_equal(parse_mode(cases[i][0], mode) == 0, *cases[i][1] != '\0');
        assert_string_equal(mode, cases[i][1]);
    }
}

TEST(any_count_survives_printing)
{
    unsigned short seed[3] = { 1 };

    for (int i = 0; i < 100000; i++) {
        uint64_t count = ((uint64_t)jrand48(seed) << 32 ^ (uint64_t)jrand48(seed)) >> i % 64, read;
        char text[32];

        FORMAT(text, "%" PRIu64 "\n", count);
        assert_int_equal(parse_count(text, &read), 0);
        assert_int_equal(read, count);
    }
}

TEST(any_cpu_list_survives_printing)
{
    static struct cpus wanted, read;
    unsigned short seed[3] = { 2 };

    for (int i = 0; i < 1000; i++) {
        char text[200] = "", *end = text;

        memset(&wanted, 0, sizeof wanted);
        for (int range = 0; range < i % 9; range++) {
            long first = nrand48(seed) % (MAX_CPUS - 3), more = nrand48(seed) % 4;

            end += sprintf(end, "%s%ld", range ? "," : "", first);
            end += more ? sprintf(end, "-%ld", first + more) : 0;
            memset(&wanted.has[first], true, (size_t)more + 1);
        }
        assert_int_equal(parse_cpus(text, &read), 0);
        assert_memory_equal(&read, &wanted, sizeof read);
    }
    assert_int_equal(parse_cpus("3-1", &read), -EBADMSG);
    assert_int_equal(parse_cpus("1,", &read), -EBADMSG);
    assert_int_equal(parse_cpus("0-8192", &read), -ERANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts),
        cmocka_unit_test(sizes),
        cmocka_unit_test(size_directories),
        cmocka_unit_test(a_key_matches_whole_and_at_the_start_of_a_line),
        cmocka_unit_test(durations),
        cmocka_unit_test(modes),
        cmocka_unit_test(any_count_survives_printing),
        cmocka_unit_test(any_cpu_list_survives_printing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
