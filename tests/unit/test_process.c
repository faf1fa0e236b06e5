#include <sys/prctl.h>
#include <sys/wait.h>

#include "probes/process/process.h"
#include "tests/unit/made_root.h"

#define REST " S 790 812 812 0 -1 4194304 102 9 5 9 3 1 9 9 -2 -20 1 0 5471"

TEST(stat_is_parsed_whatever_the_name)
{
    static const char *const names[][2] = {
        { "db", "db" }, { "", "" }, { "a) S 1 (b", "a) S 1 (b" }, { "\n\033[m", "\\x0a\\x1b[m" }
    };
    struct process process;
    char stat[200];

    for (size_t i = 0; i < LENGTH(names); i++) {
        FORMAT(stat, "812 (%s)" REST " 0\n", names[i][0]);
        assert_int_equal(process_parse(stat, &process), 0);
        assert_string_equal(process.comm, names[i][1]);
        assert_true(process.pid == 812 && process.parent == 790 && process.started == 5471);
        assert_true(process.faults == 107 && process.cpu_ticks == 4);
        assert_false(process.is_kernel_thread || process.is_exiting || process.has_exited);
    }
}

TEST(a_stat_that_is_cut_short_is_refused)
{
    struct process process;

    for (char stat[] = "812 (db)" REST, *end = strrchr(stat, ' '); end >= stat; end--) {
        *end = '\0';
        assert_int_equal(process_parse(stat, &process), -EBADMSG);
    }
}

TEST(the_memory_controller_names_the_cgroup)
{
    static const char *const cases[][2] = {
        { "0::/db.service\n", "/db.service" },
        { "5:cpu:/memory\n4:blkio,memory:/db\n0::/other\n", "/db" },
        { "0::/other\n4:memory:/\n", "/" },
        { "1:name=systemd:/db\n", "" },
    };
    char path[CGROUP_PATH_SIZE];
    struct made_root made;

    made_root_create(&made);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        made_root_put(&made, "proc/7/cgroup", cases[i][0]);
        process_read_cgroup(&made.root, 7, path);
        assert_string_equal(path, cases[i][1]);
    }
    made_root_remove(&made);
}

TEST(a_cut_name_is_completed_only_from_the_program)
{
#define CUT "orders-database"
    static const char *const cases[][2] = {
        { "/bin/" CUT "-primary|--peer|" CUT "-replica|", CUT "-primary" },
        { "/opt/" CUT "-replica/" CUT "-primary|", CUT "-primary" },
        { CUT "-primary: writing /var/" CUT "-replica|", CUT "-primary" },
        { "python3|./" CUT "-primary|/etc/" CUT "-replica|", CUT "-primary" },
        { "python3|-u|/bin/" CUT "-primary|", CUT "-primary" },
        { "server|--peer|" CUT "-replica|", CUT },
        { "old-" CUT "-replica|", CUT },
        { "", CUT },
    };
    const struct process process = { .pid = 7, .comm = CUT };
    char arguments[200], name[PROCESS_NAME_SIZE], exe[100];
    struct made_root made;

    made_root_create(&made);
    made_root_put(&made, "proc/7/comm", CUT "\n");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        FORMAT(arguments, "%s", cases[i][0]);
        for (char *rest = arguments; rest;)
            strsep(&rest, "|");
        made_root_write(&made, "proc/7/cmdline", arguments, strlen(cases[i][0]));
        process_read_full_name(&made.root, &process, name);
        assert_string_equal(name, cases[i][1]);
    }
    FORMAT(exe, "%s/proc/7/exe", made.directory);
    assert_int_equal(symlink("/bin/" CUT "-primary (deleted)", exe), 0);
    process_read_full_name(&made.root, &process, name);
    assert_string_equal(name, CUT "-primary");
    made_root_remove(&made);
}

TEST(a_real_child_is_followed_to_its_end)
{
    CLEANUP(process_list_free) struct process_list list = { 0 };
    CLEANUP(root_close) struct root root;
    struct process child, zombie;
    siginfo_t ended;
    char name[16];
    pid_t pid;

    FORMAT(name, "t%d", getpid());
    prctl(PR_SET_NAME, name);
    pid = fork();
    if (pid == 0)
        _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) ?: pause());
    prctl(PR_SET_NAME, "parent");
    assert_int_equal(root_open_live(&root, "/proc", "/sys"), 0);
    assert_int_equal(process_list_read(&root, name, &list), 0);
    assert_int_equal(list.count, 1);
    child = list.process[0];
    assert_true(child.pid == pid && child.parent == getpid());
    assert_true(process_is_running(&root, &child));

    child.started--;
    assert_false(process_is_running(&root, &child) || process_list_has(&list, &child));
    child.started++;

    kill(pid, SIGKILL);
    assert_int_equal(waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOWAIT), 0);
    assert_false(process_is_running(&root, &child));
    assert_int_equal(process_read(&root, pid, &zombie), 0);
    assert_true(zombie.has_exited && isnan(process_read_memory(&root, pid).anon));
    waitpid(pid, NULL, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stat_is_parsed_whatever_the_name),
        cmocka_unit_test(a_stat_that_is_cut_short_is_refused),
        cmocka_unit_test(the_memory_controller_names_the_cgroup),
        cmocka_unit_test(a_cut_name_is_completed_only_from_the_program),
        cmocka_unit_test(a_real_child_is_followed_to_its_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
