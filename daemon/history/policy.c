#include "daemon/history/policy.h"

#include "probes/counters/kernel_settings.h"

struct policy_diff {
    struct policy_watch *watch;
    void (*changed)(void *data, const struct policy_change *change);
    void *data;
};

static void compare(void *data, const struct kernel_setting *setting)
{
    const struct policy_diff *diff = data;
    struct policy_watch *watch = diff->watch;
    struct policy_change now = { 0 };
    size_t i = 0;

    FORMAT(now.setting, "%s", setting->name);
    FORMAT(now.to, "%s", setting->value);
    while (i < watch->count && !streq(watch->known[i].setting, now.setting))
        i++;
    if (i == watch->count) {
        *APPEND(watch->known, watch->count) = now;
    } else if (!streq(watch->known[i].to, now.to)) {
        FORMAT(now.from, "%s", watch->known[i].to);
        diff->changed(diff->data, &now);
    }
    watch->known[i] = now;
}

void policy_compare(struct policy_watch *watch, const struct facts *facts,
                    void (*changed)(void *data, const struct policy_change *change), void *data)
{
    kernel_settings_visit(facts, compare, &(struct policy_diff){ watch, changed, data });
}
