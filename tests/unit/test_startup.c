/* The step that changes how a service starts, for each kind of cgroup. */
#include "daemon/advice/startup.h"
#include "tests/unit/unit.h"

#define ID "ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12"
#define POD "kubepods-burstable-pod0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0.slice"

TEST(test_each_owner_gets_its_own_step)
{
    static const struct {
        const char *cgroup, *action, *command;
    } cases[] = {
        { "/system.slice/db.service", "restart db.service", "/etc/systemd/system/db.service.d/" },
        { "/system.slice/db.service/payload", "restart db.service", "/db.service.d/" },
        { "/db.slice/db-a.slice/db.service", "restart db.service", "/db.service.d/" },
        { "/system.slice/system-pg.slice/pg@15-main.service", "pg@.service.d is for them all",
          "/pg@15-main.service.d/" },
        { "/system.slice/it's\\x2d$x.service", "restart it's", "/it'\\''s\\x2d$x.service.d'" },
        { "/user.slice/user-1000.slice/user@1000.service/app.slice/db.service", "UID 1000",
          "~/.config/systemd/user/db.service.d/" },
        { "/system.slice/docker-" ID ".scope", "container ab12ab12ab12 ", "docker run --env A=1" },
        { "/docker/" ID, "container ab12ab12ab12 ", "docker run --env A=1" },
        { "/machine.slice/libpod-" ID ".scope/container", "container ab12", "podman run --env" },
        { "/system.slice/docker-" ID ".scope/system.slice/postgresql.service",
          "container ab12ab12ab12, not on the host, give postgresql.service", NULL },
        { "/kubepods.slice/kubepods-burstable.slice/" POD "/cri-containerd-" ID ".scope",
          "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0",
          "kubectl -n NAMESPACE set env WORKLOAD -c CONTAINER A=1" },
        { "/user.slice/user-1000.slice/session-3.scope", "in place of COMMAND", "A=1 COMMAND" },
        { "/", "in place of COMMAND", "A=1 COMMAND" },
    };

    const struct startup_change change = { .variable = { { "A", "1" } } };
    const struct switch_state unset = { .is_known = true };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        CLEANUP(steps_free) struct steps steps = { 0 };
        const struct step *step;

        advise_startup(&steps, &(struct startup_target){ cases[i].cgroup, .state = &unset },
                       &change, "Change it");
        step = steps.step;
        if (!strstr(step->action, cases[i].action) || !step->command != !cases[i].command ||
            (step->command && !strstr(step->command, cases[i].command)))
            fail_msg("%s: %s %s", cases[i].cgroup, step->action, step->command ?: "");
    }
}

TEST(test_a_container_gets_no_wrapper_of_the_host)
{
    CLEANUP(steps_free) struct steps steps = { 0 };

    assert_false(advise_wrapper(&steps, "/docker/" ID, "id", "Change it", "numactl", NULL));
    assert_int_equal(steps.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_owner_gets_its_own_step),
        cmocka_unit_test(test_a_container_gets_no_wrapper_of_the_host),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
