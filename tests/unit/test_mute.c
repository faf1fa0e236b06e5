#include "daemon/findings/mute.h"
#include "tests/unit/unit.h"

#define CGROUP "/user.slice/session-2.scope"

static bool mutes(const char *mute, const struct service_scan *services, struct finding *finding)
{
    const struct settings settings = { .mutes = { (const char *[]){ mute, NULL }, 1 } };

    apply_mutes(&settings, services, finding);
    return finding->muted;
}

TEST(a_long_name_mutes_only_its_own_process)
{
    static const struct service running[] = {
        { .cgroup = "/other", .comm = "orders-database", .program = "orders-database-replica" },
        { .cgroup = CGROUP, .comm = "orders-database", .program = "orders-database-primary" },
    };
    const struct service_scan services = { running, LENGTH(running) }, ended = { 0 };
    struct finding finding = { "thp_bloat", .process = (char[]){ "orders-database" },
                               .cgroup = (char[]){ CGROUP } };

    assert_true(mutes("thp_bloat:orders-database", &services, &finding));
    assert_false(mutes("thp_bloat:orders-database-replica", &services, &finding));
    assert_false(mutes("thp_bloat:orders", &services, &finding));
    assert_false(mutes("thp_lost:orders-database-primary", &services, &finding));
    assert_true(mutes("thp_bloat:orders-database-primary", &services, &finding));
    assert_true(mutes("thp_bloat:orders-database-primary", &ended, &finding));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_name_mutes_only_its_own_process),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
