#include "daemon/history/policy.h"

#include "daemon/findings/memory.h"

struct comparison {
    struct policy_watch *watch;
    void (*changed)(void *data, const struct policy_change *change);
    void *data;
};

/* `page_size` is empty for a setting of the whole host. */
static void compare(const struct comparison *comparison, const char *page_size, const char *name,
                    const char *value)
{
    struct policy_watch *watch = comparison->watch;
    struct policy_change now = { 0 };
    size_t i = 0;

    if (!*value)
        return;
    if (*page_size)
        FORMAT(now.setting, "hugepages-%.0fkB/%s", strtod(page_size, NULL) / KIB, name);
    else
        FORMAT(now.setting, "%s", name);
    FORMAT(now.to, "%s", value);
    while (i < watch->count && !streq(watch->known[i].setting, now.setting))
        i++;
    if (i == watch->count) {
        watch->known = check_alloc(reallocarray(watch->known, ++watch->count, sizeof now));
    } else if (!streq(watch->known[i].to, now.to)) {
        FORMAT(now.from, "%s", watch->known[i].to);
        comparison->changed(comparison->data, &now);
    }
    watch->known[i] = now;
}

static void compare_number(const struct comparison *comparison, const char *page_size,
                           const char *name, double value)
{
    if (!isnan(value))
        compare(comparison, page_size, name, show_real(value).text);
}

static bool is_tunable(const struct metric *metric)
{
    return metric->type == GAUGE && (skip_prefix(metric->name, "thpmon_khugepaged_") ||
                                     skip_prefix(metric->name, "thpmon_sysctl_"));
}

void policy_compare(struct policy_watch *watch, const struct snapshot *snapshot,
                    void (*changed)(void *data, const struct policy_change *change), void *data)
{
    static const char *const files[] = { "enabled", "defrag", "shmem_enabled" };
    const struct comparison comparison = { watch, changed, data };

    FOR_SAMPLES (sample, snapshot, M_THP_MODE)
        for (size_t i = 0; i < LENGTH(files); i++)
            compare(&comparison, "", files[i], sample_label(snapshot, sample, i));
    compare_number(&comparison, "", "use_zero_page", gauge(snapshot, M_THP_ZERO_PAGE));
    compare_number(&comparison, "", "shrink_underused", gauge(snapshot, M_THP_SHRINK_UNDERUSED));
    FOR_SAMPLES (sample, snapshot, M_MTHP_MODE) {
        const char *size = sample_label(snapshot, sample, 0);

        compare(&comparison, size, "enabled", sample_label(snapshot, sample, 1));
        compare(&comparison, size, "shmem_enabled", sample_label(snapshot, sample, 2));
    }
    /* Surplus pages come and go with demand, and are nobody's setting. */
    FOR_SAMPLES (sample, snapshot, M_HUGETLB_PAGES) {
        const char *size = sample_label(snapshot, sample, 0);

        compare_number(&comparison, size, "nr_hugepages",
                       sample_value(sample) - or_zero(gauge_of(snapshot, M_HUGETLB_SURPLUS, size)));
    }
    for (enum metric_id id = 0; id < METRIC_COUNT; id++)
        if (is_tunable(&metrics[id]))
            compare_number(&comparison, "", skip_prefix(metrics[id].name, "thpmon_"),
                           gauge(snapshot, id));
}
