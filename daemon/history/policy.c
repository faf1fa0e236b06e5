#include "daemon/history/policy.h"

#include "probes/counters/fields.h"

struct policy_diff {
    struct policy_watch *watch;
    void (*changed)(void *data, const struct policy_change *change);
    void *data;
};

/* `page_size` is 0 for a setting of the whole host. */
static void compare(const struct policy_diff *diff, double page_size, const char *name,
                    const char *value)
{
    struct policy_watch *watch = diff->watch;
    struct policy_change now = { 0 };
    size_t i = 0;

    if (!*value)
        return;
    if (page_size > 0)
        FORMAT(now.setting, "hugepages-%.0fkB/%s", page_size / KIB, name);
    else
        FORMAT(now.setting, "%s", name);
    FORMAT(now.to, "%s", value);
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

static void compare_number(const struct policy_diff *diff, double page_size, const char *name,
                           double value)
{
    if (!isnan(value))
        compare(diff, page_size, name, show_real(value).text);
}

/* These settings go by the names of their metrics. */
static void compare_fields(const struct policy_diff *diff, const void *record,
                           const struct field *table)
{
    for (const struct field *field = table; field->key; field++)
        if (metrics[field->metric].type == GAUGE)
            compare_number(diff, 0, skip_prefix(metrics[field->metric].name, "thpmon_"),
                           field_get(record, field));
}

void policy_compare(struct policy_watch *watch, const struct facts *facts,
                    void (*changed)(void *data, const struct policy_change *change), void *data)
{
    const struct policy_diff diff = { watch, changed, data };

    compare(&diff, 0, "enabled", facts->thp.enabled);
    compare(&diff, 0, "defrag", facts->thp.defrag);
    compare(&diff, 0, "shmem_enabled", facts->thp.shmem);
    compare_number(&diff, 0, "use_zero_page", facts->thp.use_zero_page);
    compare_number(&diff, 0, "shrink_underused", facts->thp.shrink_underused);
    for (size_t i = 0; i < facts->thp_sizes.count; i++) {
        const struct thp_size *size = &facts->thp_sizes.size[i];

        compare(&diff, (double)size->page_size, "enabled", size->enabled);
        compare(&diff, (double)size->page_size, "shmem_enabled", size->shmem);
    }
    /* Surplus pages follow demand, and are not a setting. */
    for (size_t i = 0; i < facts->pools.count; i++) {
        const struct hugetlb_pool *pool = &facts->pools.pool[i];

        compare_number(&diff, pool->page_size, "nr_hugepages",
                       pool->pages - or_zero(pool->surplus));
    }
    compare_fields(&diff, &facts->khugepaged, khugepaged_fields);
    compare_fields(&diff, &facts->sysctl, sysctl_fields);
}
