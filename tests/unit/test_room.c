#include "probes/process/room.h"
#include "tests/unit/made_root.h"

#define V2 "sys/fs/cgroup"
#define V1 "sys/fs/cgroup/memory"

#define assert_headroom(room, all, unused, inactive)                                               \
    do {                                                                                           \
        assert_near((room).available, all, 0);                                                     \
        assert_near((room).free, unused, 0);                                                       \
        assert_near((room).inactive_file, inactive, 0);                                            \
    } while (0)

/* Takes paths and contents by turns. */
static struct room room_of(const char *const *files)
{
    struct made_root made;
    struct room room;

    made_root_create(&made);
    for (; *files; files += 2)
        made_root_put(&made, files[0], files[1]);
    room = room_read(&made.root);
    made_root_remove(&made);
    return room;
}
#define ROOM_OF(...) room_of((const char *[]){ __VA_ARGS__, NULL })

TEST(active_cache_and_the_kernels_reserve_are_no_room)
{
    assert_headroom(ROOM_OF("proc/meminfo", "MemFree: 100\nMemAvailable: 1040\nActive(file): 900\n"
                                            "Inactive(file): 70\nSReclaimable: 30\n")
                        .host,
                    1040, 40, 70);
    assert_headroom(ROOM_OF("proc/meminfo", "MemFree: 100\nMemAvailable: 500\nActive(file): 0\n"
                                            "Inactive(file): 600\n")
                        .host,
                    500, 0, 500);
}

TEST(an_old_kernel_gets_an_estimate)
{
    assert_headroom(
        ROOM_OF("proc/meminfo", "MemFree: 100\nActive(file): 900\nInactive(file): 100\n").host, 600,
        100, 100);
}

TEST(what_cannot_be_read_is_unknown_or_no_limit)
{
    struct room room = ROOM_OF("proc/meminfo", "MemTotal: 100\n");

    assert_true(isnan(room.host.available) && isnan(room.host.free));
    assert_true(isinf(room.cgroup.available) && isinf(room.cgroup.free));
    assert_near(room.cgroup.inactive_file, 0, 0);
}

/* The parent leaves least free, and the child least in all. */
TEST(every_limit_above_counts)
{
    assert_headroom(ROOM_OF("proc/self/cgroup", "0::/a/b\n", V2 "/cgroup.controllers", "memory\n",
                            V2 "/a/memory.max", "1000\n", V2 "/a/memory.current", "990\n",
                            V2 "/a/memory.stat", "inactive_file 500\nactive_file 400\n",
                            V2 "/a/b/memory.max", "max\n", V2 "/a/b/memory.high", "200\n",
                            V2 "/a/b/memory.current", "100\n", V2 "/a/b/memory.stat",
                            "inactive_file 20\nactive_file 70\n")
                        .cgroup,
                    120, 10, 110);
}

TEST(a_v1_container_has_its_limit_at_the_root)
{
    assert_headroom(ROOM_OF("proc/self/cgroup", "4:memory:/docker/ab\n0::/\n",
                            V1 "/memory.limit_in_bytes", "1000\n", V1 "/memory.usage_in_bytes",
                            "1010\n", V1 "/memory.stat", "total_inactive_file 300\n")
                        .cgroup,
                    290, 0, 290);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(active_cache_and_the_kernels_reserve_are_no_room),
        cmocka_unit_test(an_old_kernel_gets_an_estimate),
        cmocka_unit_test(what_cannot_be_read_is_unknown_or_no_limit),
        cmocka_unit_test(every_limit_above_counts),
        cmocka_unit_test(a_v1_container_has_its_limit_at_the_root),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
