/* Scans of a host whose files change at chosen moments, as a round starts, grows or ends. */
#include "probes/own_round/cgroups.h"
#include "probes/process/process.h"
#include "tests/unit/made_root.h"

#define GROUP "sys/fs/cgroup/pods/a"
#define SERVICE_MIB 10

struct changing_host {
    struct made_root made;
    struct text storage;
    int pid, mib, faults; /* of the round; no pid for none */

    /* Is called the first `changes` times that the cgroup's file `after` has been read. */
    void (*change)(struct changing_host *host);
    const char *after;
    int changes;
};

static PRINTF(4, 5) void put(struct changing_host *host, int pid, const char *name,
                             const char *format, ...)
{
    char path[100], content[300];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(content, sizeof content, format, arguments);
    va_end(arguments);
    FORMAT(path, "%s/%s", pid ? process_directory(pid).text : GROUP, name);
    made_root_put(&host->made, path, content);
}

/* All of the service's memory and half of the round's is in THPs. */
static void set_round(struct changing_host *host, int pid, int mib)
{
    size_t anon = (size_t)(SERVICE_MIB + mib) * MIB;

    host->pid = pid;
    host->mib = mib;
    put(host, 0, "memory.current", "%zu\n", anon);
    put(host, 0, "memory.stat", "anon %zu\nanon_thp %zu\ninactive_anon 0\nactive_anon %zu\n", anon,
        anon - (size_t)mib * MIB / 2, anon);
    if (!pid)
        return;
    put(host, 5, "stat", "5 (thpmon) S 1 5 5 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 50\n");
    put(host, 5, "status", "Uid: 0 0 0 0\n");
    put(host, pid, "comm", "thpmon-round\n");
    put(host, pid, "stat", "%d (thpmon-round) R 5 5 5 0 -1 0 %d 0 0 0 0 0 0 0 20 0 1 0 50\n", pid,
        ++host->faults);
    put(host, pid, "cgroup", "0::/pods/a\n");
    put(host, pid, "status", "RssAnon: %d kB\nHugetlbPages: 0 kB\n", mib * 1024);
    put(host, pid, "smaps_rollup", "1000-2000 ---p 0 0:0 0\nAnonHugePages: %d kB\n", mib * 512);
}

static void end_round(struct changing_host *host)
{
    if (host->pid)
        put(host, host->pid, "stat",
            "%d (thpmon-round) Z 5 5 5 0 -1 4 0 0 0 0 0 0 0 0 20 0 1 0 50\n", host->pid);
    set_round(host, 0, 0);
}

static void start_round(struct changing_host *host)
{
    int pid = MAX(host->pid, 6) + 1;

    end_round(host);
    set_round(host, pid, 100);
}

static void grow_round(struct changing_host *host)
{
    set_round(host, host->pid, host->mib + 20);
}

static void on_read(void *data, const char *path, const struct text *content)
{
    struct changing_host *host = data;

    (void)content;
    if (host->changes && strstr(path, GROUP) && strstr(path, host->after)) {
        host->changes--;
        host->change(host);
    }
}

static int set_up(void **state)
{
    struct changing_host *host = *state = check_alloc(calloc(1, sizeof *host));

    made_root_create(&host->made);
    made_root_put(&host->made, "sys/fs/cgroup/cgroup.controllers", "memory\n");
    made_root_put(&host->made, "sys/fs/cgroup/pods/memory.current", "1\n");
    set_round(host, 0, 0);
    host->made.root.observer = on_read;
    host->made.root.observer_data = host;
    return 0;
}

static int tear_down(void **state)
{
    struct changing_host *host = *state;

    made_root_remove(&host->made);
    text_free(&host->storage);
    free(host);
    return 0;
}

static const struct cgroup *scan(struct changing_host *host)
{
    const struct cgroup_choice choice = { .include = (const char *[]){ "/pods/a", NULL } };
    struct cgroup_scan found;

    assert_int_equal(scan_cgroups_without_rounds(&host->made.root, &choice, &host->storage, &found),
                     0);
    assert_int_equal(found.count, 1);
    return found.cgroup;
}

static const struct cgroup *scan_while(struct changing_host *host,
                                       void (*change)(struct changing_host *host),
                                       const char *after, int changes)
{
    host->change = change;
    host->after = after;
    host->changes = changes;
    return scan(host);
}

static void assert_service_alone(const struct cgroup *cgroup)
{
    assert_near(cgroup->usage, SERVICE_MIB * MIB, 0);
    assert_near(cgroup->anon, SERVICE_MIB * MIB, 0);
    assert_near(cgroup->anon_lru, SERVICE_MIB * MIB, 0);
    assert_near(cgroup->thp_anon, SERVICE_MIB * MIB, 0);
}

static void assert_unknown(const struct cgroup *cgroup)
{
    assert_true(isnan(cgroup->usage) && isnan(cgroup->anon) && isnan(cgroup->thp_anon));
}

TEST(a_round_that_starts_grows_or_ends_in_a_scan_is_left_out)
{
    assert_service_alone(scan_while(*state, start_round, "memory.current", 1));
    assert_service_alone(scan(*state));
    assert_service_alone(scan_while(*state, grow_round, "memory.current", 3));
    assert_service_alone(scan_while(*state, end_round, "memory.stat", 1));
}

TEST(rounds_that_keep_changing_leave_the_sizes_unknown)
{
    assert_unknown(scan_while(*state, start_round, "memory.current", 1000));
    assert_unknown(scan_while(*state, grow_round, "memory.current", 1000));
}

/* Its memory is still charged, but no longer in its status. */
TEST(an_exiting_round_leaves_the_sizes_unknown)
{
    set_round(*state, 7, 100);
    put(*state, 7, "stat", "7 (thpmon-round) R 5 5 5 0 -1 4 0 0 0 0 0 0 0 0 20 0 1 0 50\n");
    put(*state, 7, "status", "Name: thpmon-round\n");
    put(*state, 7, "cgroup", "4:memory:/\n");
    put(*state, 5, "cgroup", "4:memory:/pods/a\n");
    assert_unknown(scan(*state));
}

TEST(unreadable_smaps_leave_only_the_thps_unknown)
{
    const struct cgroup *cgroup;

    set_round(*state, 7, 100);
    put(*state, 7, "smaps_rollup", "garbage\n");
    cgroup = scan(*state);
    assert_near(cgroup->anon, SERVICE_MIB * MIB, 0);
    assert_true(isnan(cgroup->thp_anon));
}

TEST(a_round_is_found_from_inside_a_cgroup_namespace)
{
    struct changing_host *host = *state;

    set_round(host, 7, 100);
    made_root_put(&host->made, "proc/self/ns/cgroup", "");
    made_root_put(&host->made, "proc/self/cgroup", "0::/\n");
    put(host, 0, "cgroup.procs", "0\n%d\n", getpid());
    put(host, 7, "cgroup", "0::/\n");
    assert_service_alone(scan(host));

    host->made.root.cgroup_namespace.is_known = false;
    put(host, 0, "cgroup.procs", "0\n");
    made_root_put(&host->made, "sys/fs/cgroup/pods/b/cgroup.procs", "");
    put(host, 0, "../b/cgroup.procs", "%d\n", getpid());
    assert_near(scan(host)->anon, 110 * MIB, 0);
    put(host, 7, "cgroup", "0::/../a\n");
    assert_service_alone(scan(host));
}

int main(void)
{
#define HOST_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        HOST_TEST(a_round_that_starts_grows_or_ends_in_a_scan_is_left_out),
        HOST_TEST(rounds_that_keep_changing_leave_the_sizes_unknown),
        HOST_TEST(an_exiting_round_leaves_the_sizes_unknown),
        HOST_TEST(unreadable_smaps_leave_only_the_thps_unknown),
        HOST_TEST(a_round_is_found_from_inside_a_cgroup_namespace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
