#include <inttypes.h>
#include <sys/mman.h>

#include "lib/hash.h"
#include "probes/process/smaps.h"
#include "tests/unit/made_root.h"

#define STAT(started) "7 (db) S 1 7 7 0 -1 4194304 10 0 0 0 3 1 0 0 20 0 1 0 " #started " 0\n"
#define HEADER "1000-3000 rw-p 00000000 00:00 0 \n"

struct seen {
    struct mapping mapping[300];
    char name[300][80];
    size_t count, stop_at;
};

static int remember(void *data, const struct mapping *mapping)
{
    struct seen *seen = data;

    assert_true(seen->count < LENGTH(seen->mapping));
    FORMAT(seen->name[seen->count], "%s", mapping->name);
    seen->mapping[seen->count++] = *mapping;
    return seen->count == seen->stop_at ? 5 : 0;
}

static int set_up(void **state)
{
    static struct made_root made;

    made_root_create(&made);
    *state = &made;
    return 0;
}

static int tear_down(void **state)
{
    made_root_remove(*state);
    return 0;
}

static int parse(struct made_root *made, const char *text, struct seen *seen)
{
    seen->count = 0;
    made_root_put(made, "proc/7/smaps", text);
    return smaps_read(&made->root, 7, "smaps", remember, seen);
}

TEST(each_line_goes_to_its_mapping)
{
    struct seen seen = { 0 };

    assert_int_equal(parse(*state,
                           "aa00-ab00 r-xp 00002000 fe:00 247134    /opt/a  b: 1 kB (deleted)\n"
                           "KernelPageSize:     2048 kB\nAnonymous: 1 kB\nPss_Anon: 2 kB\n"
                           "Pss_Shmem: 3 kB\nAnonHugePages: 4 kB\nShmemPmdMapped: 5 kB\n"
                           "FilePmdMapped: 6 kB\nPrivate_Hugetlb: 7 kB\nShared_Hugetlb: 8 kB\n"
                           "Rss: 9 kB\nPss: 10 kB\nAnonymousLater: soon\nVmFlags: rd ex hg \n"
                           "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0 \n",
                           &seen),
                     0);
    assert_int_equal(seen.count, 2);
    assert_string_equal(seen.name[0], "/opt/a  b: 1 kB (deleted)");
    assert_true(seen.mapping[0].start == 0xaa00 && seen.mapping[0].end == 0xab00);
    assert_near(seen.mapping[0].page_size, 2 * MIB, 0);
    assert_memory_equal(
        &seen.mapping[0].sizes,
        (&(struct smaps_sizes){ 9216, 10240, 1024, 2048, 3072, 4096, 5120, 6144, 7168, 8192 }),
        sizeof(struct smaps_sizes));
    assert_true(seen.mapping[0].asks_for_thp && !seen.mapping[0].refuses_thp);
    assert_true(seen.mapping[0].offset == 0x2000 && seen.mapping[0].inode == 247134);
    assert_string_equal(seen.name[1], "");
    assert_true(seen.mapping[1].end == 0xffffffffff601000);
    assert_true(isnan(seen.mapping[1].sizes.thp_anon) && isnan(seen.mapping[1].page_size));
}

TEST(the_handler_can_end_the_stream)
{
    struct seen seen = { .stop_at = 2 };

    assert_int_equal(parse(*state, HEADER HEADER HEADER "garbage\n", &seen), 5);
    assert_int_equal(seen.count, 2);
}

TEST(bad_input_names_its_cause)
{
    static const struct {
        const char *text, *cause;
        int result;
    } cases[] = {
        { "", "process 7 has ended", -ESRCH },
        { "Anonymous: 4 kB\n", "smaps: expected a mapping or its sizes", -EBADMSG },
        { HEADER "Anonymous 4 kB\n", "expected a mapping or its sizes", -EBADMSG },
        { HEADER "\n", "expected a mapping or its sizes", -EBADMSG },
        { HEADER "Anonymous: -4 kB\n", "kB after \"Anonymous\"", -EBADMSG },
        { HEADER "Anonymous: 4 MB\n", "kB after \"Anonymous\"", -EBADMSG },
        { HEADER "Anonymous: 99999999999999999999 kB\n", "kB after", -EBADMSG },
        { HEADER "Anonymous: 4", "is cut off", -EBADMSG },
        { "3000-1000 rw-p 0 0:0 0\n", "expected a range", -EBADMSG },
        { "0 rw-p 0 0:0 0\n", "expected a range", -EBADMSG },
        { "1000--1 rw-p 0 0:0 0\n", "expected a range", -EBADMSG },
    };
    struct made_root *made = *state;
    struct seen seen = { 0 };

    for (size_t i = 0; i < LENGTH(cases); i++)
        if (parse(made, cases[i].text, &seen) != cases[i].result ||
            !strstr(made->root.error, cases[i].cause))
            fail_msg("%s gave: %s", cases[i].text, made->root.error);
}

/* The files are long enough for lines to straddle reads. Without a rollup, the total is summed. */
TEST(random_mappings_come_back_as_written)
{
    const struct process process = { .pid = 7, .started = 50 };
    struct made_root *made = *state;
    static struct seen written, seen;

    made_root_put(made, "proc/7/stat", STAT(50));
    for (uint64_t seed = 1; seed <= 100; seed++) {
        CLEANUP(text_free) struct text text = { 0 };
        uint64_t random = seed, address = 0;
        struct smaps_sizes total;
        double sum = 0;

        written.count = 1 + random_next(&random) % LENGTH(written.mapping);
        for (size_t i = 0; i < written.count; i++) {
            struct mapping *mapping = &written.mapping[i];
            uint64_t kib = random_next(&random) % GIB;
            size_t length = random_next(&random) % sizeof *written.name;

            for (size_t k = 0; k < length; k++)
                written.name[i][k] = (char)(k ? ' ' + random_next(&random) % 224 : '/');
            written.name[i][length] = '\0';
            mapping->start = address += random_next(&random) >> 10;
            mapping->end = address += random_next(&random) >> 10;
            sum += mapping->sizes.thp_anon = (double)kib * KIB;
            text_printf(&text,
                        "%08" PRIx64 "-%08" PRIx64 " rw-p 00000000 103:02 %zu   %s\n"
                        "Rss: 4 kB\nAnonHugePages: %8" PRIu64 " kB\nTHPeligible: 1\n",
                        mapping->start, mapping->end, i, written.name[i], kib);
        }
        assert_int_equal(parse(made, text.data, &seen), 0);
        assert_int_equal(seen.count, written.count);
        for (size_t i = 0; i < seen.count; i++) {
            assert_true(seen.mapping[i].start == written.mapping[i].start &&
                        seen.mapping[i].end == written.mapping[i].end);
            assert_near(seen.mapping[i].sizes.thp_anon, written.mapping[i].sizes.thp_anon, 0);
            assert_string_equal(seen.name[i], written.name[i]);
        }
        assert_int_equal(smaps_read_total(&made->root, &process, &total), 0);
        assert_near(total.thp_anon, sum, 0);
        assert_true(isnan(total.thp_shmem));
    }
}

TEST(a_reused_pid_gives_no_total)
{
    const struct process process = { .pid = 7, .started = 50 };
    struct made_root *made = *state;
    struct smaps_sizes total;

    made_root_put(made, "proc/7/smaps_rollup", HEADER "AnonHugePages: 2048 kB\n");
    made_root_put(made, "proc/7/stat", STAT(50));
    assert_int_equal(smaps_read_total(&made->root, &process, &total), 0);
    assert_near(total.thp_anon, 2 * MIB, 0);
    made_root_put(made, "proc/7/stat", STAT(51));
    assert_int_equal(smaps_read_total(&made->root, &process, &total), -ESRCH);
    assert_true(isnan(total.thp_anon));
}

static int find_start(void *data, const struct mapping *mapping)
{
    struct mapping *wanted = data;

    if (mapping->start != wanted->start)
        return 0;
    *wanted = *mapping;
    return 1;
}

TEST(the_kernel_shows_the_pages_that_were_touched)
{
    size_t page = (size_t)getpagesize();
    char *area = mmap(NULL, 12 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct mapping found = { .start = (uintptr_t)area + page };
    CLEANUP(root_close) struct root root;

    assert_int_equal(root_open_live(&root, "/proc", "/sys"), 0);
    assert_int_equal(mprotect(area + page, 10 * page, PROT_READ | PROT_WRITE), 0);
    madvise(area + page, 10 * page, MADV_NOHUGEPAGE);
    memset(area + page, 1, 3 * page);
    assert_int_equal(smaps_read(&root, PROCESS_SELF, "smaps", find_start, &found), 1);
    assert_int_equal(found.end - found.start, 10 * page);
    assert_near(found.sizes.anon, 3.0 * getpagesize(), 0);
    assert_near(found.page_size, getpagesize(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_line_goes_to_its_mapping),
        cmocka_unit_test(the_handler_can_end_the_stream),
        cmocka_unit_test(bad_input_names_its_cause),
        cmocka_unit_test(random_mappings_come_back_as_written),
        cmocka_unit_test(a_reused_pid_gives_no_total),
        cmocka_unit_test(the_kernel_shows_the_pages_that_were_touched),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
