#include "lib/hash.h"
#include "probes/cgroup/identity.h"
#include "probes/cgroup/match.h"
#include "probes/process/process.h"
#include "tests/unit/made_root.h"

#define HASH "0123456789abcdef0123456789abcdef"
#define ID HASH HASH
#define UID "1b4e28ba-2fa1-11d2-883f-0016d3cca427"
#define SLICE_UID "1b4e28ba_2fa1_11d2_883f_0016d3cca427"

TEST(paths_give_their_names)
{
    static const struct {
        const char *path;
        struct {
            const char *unit, *pod_uid, *container_id, *machine;
        } names;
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
        struct cgroup_identity got = cgroup_identify(cases[i].path);

        if (!streq(got.unit, cases[i].names.unit ?: "") ||
            !streq(got.pod_uid, cases[i].names.pod_uid ?: "") ||
            !streq(got.container_id, cases[i].names.container_id ?: "") ||
            !streq(got.machine, cases[i].names.machine ?: ""))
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
        struct cgroup_identity names;

        for (uint64_t left = 1 + random_next(&seed) % 8; left--;)
            text_put(&path, pieces[random_next(&seed) % LENGTH(pieces)]);
        names = cgroup_identify(path.data);
        assert_in_range(names.owner.length, 0, path.length);
        assert_non_null(strstr(path.data, names.unit));
        assert_non_null(strstr(path.data, names.pod_uid));
        assert_non_null(strstr(path.data, names.container_id));
        assert_int_equal(strlen(names.container_id) % strlen(ID), 0);
    }
}

TEST(the_outermost_container_or_else_the_service_is_the_owner)
{
    static const struct {
        const char *own, *below;
        enum owner_kind kind;
        const char *name, *inner_unit;
    } cases[] = {
        { "", "/user.slice/user-7.slice/session-2.scope", OWNER_NONE, "", "" },
        { "", "/batch/db.service", OWNER_NONE, "", "" },
        { "", "/user.slice/user@7.service/init.scope", OWNER_NONE, "", "" },
        { "/system.slice/_cpu.service", "/a.service", OWNER_UNIT, "cpu.service", "" },
        { "/user.slice/user@7.service/app.slice/a.service", "", OWNER_USER_UNIT, "a.service", "" },
        { "/system.slice/docker.service/" ID, "/init.scope", OWNER_CONTAINER, ID, "" },
        { "/docker/" ID, "/kubepods/pod" UID "/" HASH "00000000000000000000000000000000",
          OWNER_CONTAINER, ID, "" },
        { "/kubepods/pod" UID "/" ID, "", OWNER_POD, ID, "" },
        { "/lxc.payload.mail/system.slice/a.service", "/x", OWNER_MACHINE, "mail", "a.service" },
        { "/machine.slice/systemd-nspawn@b.service/payload/system.slice/a.service", "",
          OWNER_MACHINE, "systemd-nspawn@b.service", "a.service" },
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        char path[CGROUP_PATH_SIZE];
        struct cgroup_owner owner;

        FORMAT(path, "%s%s", cases[i].own, cases[i].below);
        owner = cgroup_owner(path);
        assert_string_equal(owner.name, cases[i].name);
        assert_string_equal(owner.inner_unit, cases[i].inner_unit);
        assert_int_equal(owner.kind, cases[i].kind);
        assert_int_equal(owner.length, strlen(cases[i].own));
    }
}

TEST(a_pattern_means_one_cgroup_of_a_path)
{
#define POD "/kubepods.slice/kubepods-pod" SLICE_UID ".slice"
#define CONTAINER POD "/cri-containerd-" ID ".scope"
    static const char path[] = CONTAINER "/system.slice/db@1.service/workers";
    static const char *const cases[][2] = {
        { "/", "/" },
        { "kubepods.slice", "/kubepods.slice" },
        { "/sys/fs/cgroup/memory/kubepods.slice//", "/kubepods.slice" },
        { UID, POD },
        { ID, CONTAINER },
        { "0123", CONTAINER },
        { "cri-containerd-*", CONTAINER },
        { "db@1", CONTAINER "/system.slice/db@1.service" },
        { "system.slice/db@?.service", CONTAINER "/system.slice/db@1.service" },
        { "workers", path },
        { "", "" },
        { "012", "" },
        { "1234", "" },
        { "db", "" },
        { "/kubepods", "" },
        { "/system.slice", "" },
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_int_equal(cgroup_named_ancestor(path, cases[i][0]), strlen(cases[i][1]));
        assert_int_equal(cgroup_is_named(path, cases[i][0]), streq(cases[i][1], path));
        assert_true(!*cases[i][1] || cgroup_is_named(cases[i][1], cases[i][0]));
    }
    assert_int_equal(cgroup_named_ancestor(path, "/kube*workers"), strlen(path));
    assert_false(cgroup_is_named(path, "/kube*workers"));
}

TEST(a_path_is_resolved_from_any_namespace)
{
    static const struct {
        const char *reader_in_tree, *reader, *shown, *resolved;
    } cases[] = {
        { "/pods/a", "/", "/../../system.slice/db.service", "/system.slice/db.service" },
        { "/pods/a", "/", "/../b", "/pods/b" },
        { "/pods/a", "/", "/", "/pods/a" },
        { "/pods/a", "/", "/..", "/pods" },
        { "/pods/a", "/", "/../..", "/" },
        { "/pods/a", "/", "/..b", "/pods/a/..b" },
        { "/pods/a/init.scope", "/init.scope", "/db.service", "/pods/a/db.service" },
        { "", "/", "/../b", "/../b" }, /* it has only its own part of the tree */
        { "", "/", "/", "/" },
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        char name[100], text[100], path[CGROUP_PATH_SIZE];
        struct made_root made;

        made_root_create(&made);
        made_root_put(&made, "proc/self/ns/cgroup", "");
        made_root_put(&made, "sys/fs/cgroup/cgroup.controllers", "memory\n");
        made_root_put(&made, "sys/fs/cgroup/other/cgroup.procs", "0\n");
        FORMAT(name, "sys/fs/cgroup%s/cgroup.procs", cases[i].reader_in_tree);
        FORMAT(text, "0\n%d\n", getpid());
        made_root_put(&made, name, text);
        FORMAT(text, "0::%s\n", cases[i].reader);
        made_root_put(&made, "proc/self/cgroup", text);
        FORMAT(text, "0::%s\n", cases[i].shown);
        made_root_put(&made, "proc/7/cgroup", text);
        process_read_cgroup(&made.root, 7, path);
        assert_string_equal(path, cases[i].resolved);
        made_root_remove(&made);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_give_their_names),
        cmocka_unit_test(any_path_gives_only_names_that_it_holds),
        cmocka_unit_test(the_outermost_container_or_else_the_service_is_the_owner),
        cmocka_unit_test(a_pattern_means_one_cgroup_of_a_path),
        cmocka_unit_test(a_path_is_resolved_from_any_namespace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
