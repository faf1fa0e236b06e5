/* Reading kernel files: streams, and what the cache keeps. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "lib/parse.h"
#include "probes/host/root.h"
#include "tests/unit/made_root.h"

static int keep_line(void *data, char *line)
{
    text_printf(data, "%s\n", line);
    return streq(line, "stop");
}

static void keep_content(void *data, const char *path, const struct text *content)
{
    (void)path;
    text_add(data, text_string(content), content->length);
}

TEST(lines_of_any_length_arrive_whole_and_are_observed)
{
    unsigned short seed[3] = { 1, 2, 3 };
    CLEANUP(made_root_remove) struct made_root made;

    made_root_create(&made);
    for (int trial = 0; trial < 50; trial++) {
        CLEANUP(text_free) struct text file = { 0 }, lines = { 0 }, observed = { 0 };

        while (file.length < 100 * KIB)
            text_printf(&file, "%*d\n", (int)(nrand48(seed) % (2 << trial % 16)), trial);
        made_root_write(&made, "proc/1/smaps", file.data, file.length);
        made.root.observer = keep_content;
        made.root.observer_data = &observed;
        assert_int_equal(root_read_lines(&made.root, keep_line, &lines, "proc/1/smaps"), 0);
        assert_string_equal(lines.data, file.data);
        assert_string_equal(observed.data, file.data);
    }
}

TEST(a_stream_ends_when_told_or_at_damage)
{
    static const struct {
        const char *file, *lines;
        size_t length;
        int result;
    } cases[] = {
        { "", "", 0, 0 },
        { "a\nstop\nb", "a\nstop\n", 8, 1 },
        { "a\nb", "a\n", 3, -EBADMSG },
        { "a\0\n", "", 3, -EBADMSG },
    };
    CLEANUP(made_root_remove) struct made_root made;

    made_root_create(&made);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        CLEANUP(text_free) struct text lines = { 0 };

        made_root_write(&made, "proc/file", cases[i].file, cases[i].length);
        assert_int_equal(root_read_lines(&made.root, keep_line, &lines, "proc/file"),
                         cases[i].result);
        assert_string_equal(text_string(&lines), cases[i].lines);
    }
}

TEST(the_start_of_a_binary_file)
{
    CLEANUP(made_root_remove) struct made_root made;

    made_root_create(&made);
    made_root_write(&made, "proc/1/exe", "a\0b\0c", 5);
    assert_int_equal(root_read_bytes(&made.root, 3, "proc/1/exe"), 0);
    assert_int_equal(made.root.content.length, 3);
    assert_memory_equal(made.root.content.data, "a\0b", 3);
    assert_int_equal(root_read_bytes(&made.root, MIB, "proc/1/exe"), 0);
    assert_int_equal(made.root.content.length, 5);
}

static int open_descriptors(int from)
{
    int count = 0;

    for (int fd = from; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void read_name(struct root *root, enum root_caching caching, const char *path,
                      const char *set, const char *expected)
{
    char *text;

    prctl(PR_SET_NAME, set);
    assert_int_equal(root_read(root, caching, &text, "%s", path), 0);
    assert_string_equal(next_line(&text), expected);
}

TEST(the_caller_says_what_is_kept)
{
    CLEANUP(root_close) struct root root;
    int before;

    assert_int_equal(root_open_live(&root, "/proc", "/sys"), 0);
    before = open_descriptors(0);
    read_name(&root, ROOT_ONCE, "proc/self/comm", "one", "one");
    read_name(&root, ROOT_FIXED, "proc/thread-self/comm", "two", "two");
    read_name(&root, ROOT_FIXED, "proc/thread-self/comm", "three", "two");
    assert_int_equal(open_descriptors(0), before);
    read_name(&root, ROOT_KEEP_OPEN, "proc/self/comm", "four", "four");
    read_name(&root, ROOT_KEEP_OPEN, "proc/self/comm", "a longer name", "a longer name");
    assert_int_equal(open_descriptors(0), before + 1);
}

TEST(a_setting_is_kept_until_the_settings_are_forgotten)
{
    CLEANUP(root_close) struct root root;
    char path[40], *text;
    int fd = dup(STDIN_FILENO);

    assert_int_equal(root_open_live(&root, "/proc", "/sys"), 0);
    read_name(&root, ROOT_SETTING, "proc/self/comm", "one", "one");
    read_name(&root, ROOT_SETTING, "proc/self/comm", "two", "one");
    read_name(&root, ROOT_KEEP_OPEN, "proc/self/comm", "two", "two");
    root_forget_settings(&root);
    read_name(&root, ROOT_SETTING, "proc/self/comm", "three", "three");

    /* So is its absence. */
    FORMAT(path, "proc/self/fdinfo/%d", fd + 50);
    assert_int_equal(root_read(&root, ROOT_SETTING, &text, "%s", path), -ENOENT);
    assert_int_equal(dup2(fd, fd + 50), fd + 50);
    assert_int_equal(root_read(&root, ROOT_SETTING, &text, "%s", path), -ENOENT);
    root_forget_settings(&root);
    assert_int_equal(root_read(&root, ROOT_SETTING, &text, "%s", path), 0);
    close(fd + 50);
    close(fd);
}

/* Each spelling of the path is another entry of the cache. */
static void read_many(struct root *root)
{
    CLEANUP(text_free) struct text path = { 0 };
    char *text;

    text_put(&path, "proc/self");
    for (int i = 0; i < 100; i++) {
        text_put(&path, "/");
        assert_int_equal(root_read(root, ROOT_KEEP_OPEN, &text, "%scomm", path.data), 0);
    }
}

TEST(the_upper_half_of_the_descriptor_limit_stays_free)
{
    const int inherited = open_descriptors(32);
    CLEANUP(root_close) struct root root;
    struct rlimit usual;

    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, usual.rlim_max });
    assert_int_equal(root_open_live(&root, "/proc", "/sys"), 0);
    read_many(&root);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(open_descriptors(32), inherited);
    assert_int_equal(open_descriptors(0), inherited + 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_of_any_length_arrive_whole_and_are_observed),
        cmocka_unit_test(a_stream_ends_when_told_or_at_damage),
        cmocka_unit_test(the_start_of_a_binary_file),
        cmocka_unit_test(the_caller_says_what_is_kept),
        cmocka_unit_test(a_setting_is_kept_until_the_settings_are_forgotten),
        cmocka_unit_test(the_upper_half_of_the_descriptor_limit_stays_free),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
