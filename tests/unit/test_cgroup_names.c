#include "lib/hash.h"
#include "probes/cgroup/names.h"
#include "tests/unit/unit.h"

#define HASH "0123456789abcdef0123456789abcdef"
#define ID HASH HASH
#define UID "1b4e28ba-2fa1-11d2-883f-0016d3cca427"
#define SLICE_UID "1b4e28ba_2fa1_11d2_883f_0016d3cca427"

TEST(paths_give_their_names)
{
    static const struct {
        const char *path;
        struct cgroup_names names;
    } cases[] = {
        { "/" },
        { "/batch/podcast/" HASH },
        { "/system.slice/postgresql@15-main.service", { "postgresql@15-main.service" } },
        { "/system.slice/udev.service/workers", { "udev.service" } },
        { "/docker/" ID, { .container_id = ID } },
        { "/system.slice/docker-" ID ".scope", { "docker-" ID ".scope", .container_id = ID } },
        { "/kubepods/burstable/pod" UID "/" ID, { "", UID, ID } },
        { "/kubepods/pod" HASH "/crio-" ID, { "", HASH, ID } },
        { "/kubepods/pod" UID "/crio-conmon-" ID, { "", UID } },
        { "/kubelet.slice/kubelet-kubepods-pod" SLICE_UID ".slice/cri-containerd-" ID ".scope",
          { "cri-containerd-" ID ".scope", UID, ID } },
        { "/system.slice/kubepods-burstable-pod" SLICE_UID ".slice:cri-containerd:" ID,
          { "system.slice", UID, ID } },
        { "/machine.slice/machine-qemu\\x2d3\\x2dweb\\x2d1.scope/libvirt",
          { "machine-qemu\\x2d3\\x2dweb\\x2d1.scope", .machine = "web-1" } },
        { "/machine.slice/machine-build.scope", { "machine-build.scope", .machine = "build" } },
        { "/machine/qemu-12-db.libvirt-qemu", { .machine = "db" } },
        { "/lxc.payload.mail/init.scope", { "init.scope", .machine = "mail" } },
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        const struct cgroup_names *wanted = &cases[i].names;
        struct cgroup_names got;

        cgroup_names(cases[i].path, &got);
        if (!streq(got.unit, wanted->unit) || !streq(got.pod_uid, wanted->pod_uid) ||
            !streq(got.container_id, wanted->container_id) || !streq(got.machine, wanted->machine))
            fail_msg("%s: unit %s, pod %s, container %s, machine %s", cases[i].path, got.unit,
                     got.pod_uid, got.container_id, got.machine);
    }
}

TEST(any_path_gives_only_names_that_it_holds)
{
    static const char *const pieces[] = {
        "/", "machine-", "qemu-", "\\x2d", "\\x", ".scope", ".libvirt-qemu", "lxc.payload.", "pod",
        "-", ":",        "7",     "\xff",  HASH,  UID,      ID ID ID ID ID,
    };
    uint64_t seed = 7;

    for (int turn = 0; turn < 20000; turn++) {
        CLEANUP(text_free) struct text path = { 0 };
        struct cgroup_names names;

        for (uint64_t left = 1 + random_next(&seed) % 8; left--;)
            text_put(&path, pieces[random_next(&seed) % LENGTH(pieces)]);
        cgroup_names(path.data, &names);
        assert_non_null(strstr(path.data, names.unit));
        assert_non_null(strstr(path.data, names.pod_uid));
        assert_non_null(strstr(path.data, names.container_id));
        assert_int_equal(strlen(names.container_id) % strlen(ID), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_give_their_names),
        cmocka_unit_test(any_path_gives_only_names_that_it_holds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
