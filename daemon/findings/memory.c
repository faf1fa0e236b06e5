#include "daemon/findings/memory.h"

#include "probes/host/host.h"

double gauge(const struct snapshot *snapshot, enum metric_id metric)
{
    return snapshot_get(snapshot, metric, NULL);
}

double gauge_of(const struct snapshot *snapshot, enum metric_id metric, const char *label)
{
    return snapshot_get(snapshot, metric, LABELS(label));
}

static const char *first_label(const struct snapshot *snapshot, enum metric_id metric,
                               size_t position)
{
    return sample_label(snapshot, snapshot_next(snapshot, metric, NULL), position);
}

static double label_number(const char *label)
{
    return *label ? strtod(label, NULL) : NAN;
}

double memory_available(const struct snapshot *snapshot)
{
    double available = gauge(snapshot, M_MEMORY_AVAILABLE);

    if (!isnan(available))
        return available;
    return gauge(snapshot, M_MEMORY_FREE) + gauge(snapshot, M_MEMORY_CACHED) -
           or_zero(gauge(snapshot, M_MEMORY_SHMEM));
}

double base_page_size(const struct snapshot *snapshot)
{
    return label_number(first_label(snapshot, M_HOST_INFO, 2));
}

struct policy read_policy(const struct snapshot *snapshot)
{
    const struct sample *defer = snapshot_next(snapshot, M_THP_CAN_DEFER, NULL);
    double thp_size = gauge(snapshot, M_THP_PAGE_SIZE);
    struct policy policy = { .enabled = first_label(snapshot, M_THP_MODE, 0),
                             .defrag = first_label(snapshot, M_THP_MODE, 1),
                             .shmem = first_label(snapshot, M_THP_MODE, 2),
                             .can_defer = defer && defer->count };

    FORMAT(policy.directory, "/%s",
           defer ? sample_label(snapshot, defer, 0) : "sys/kernel/mm/transparent_hugepage");
    FORMAT(policy.effective_file, "%s/enabled", policy.directory);
    policy.effective = policy.enabled;
    FOR_SAMPLES (sample, snapshot, M_MTHP_MODE) {
        const char *mode = sample_label(snapshot, sample, 1);

        if (label_number(sample_label(snapshot, sample, 0)) != thp_size || !*mode ||
            streq(mode, "inherit"))
            continue;
        policy.effective = mode;
        policy.overridden = true;
        FORMAT(policy.effective_file, "%s/enabled",
               size_directory(policy.directory, (uint64_t)thp_size).path);
    }
    return policy;
}

struct fragmentation worst_fragmentation(const struct snapshot *snapshot)
{
    double huge_order = log2(gauge(snapshot, M_THP_PAGE_SIZE) / base_page_size(snapshot));
    struct fragmentation worst = { "", NAN, .order_guessed = isnan(huge_order) };
    double top_order = NAN, all = 0, small = 0;

    FOR_SAMPLES (sample, snapshot, M_FREE_BLOCKS)
        top_order = fmax(top_order, label_number(sample_label(snapshot, sample, 2)));
    if (worst.order_guessed)
        huge_order = top_order - 1;
    if (huge_order > top_order)
        return worst;
    FOR_SAMPLES (sample, snapshot, M_FREE_BLOCKS) {
        const struct sample *next = snapshot_next(snapshot, M_FREE_BLOCKS, sample);
        const char *node = sample_label(snapshot, sample, 0);
        double order = label_number(sample_label(snapshot, sample, 2));
        double pages = ldexp(sample_value(sample), (int)order);
        bool last = !streq(sample_label(snapshot, next, 0), node);

        /* On arm64 and POWER, DMA is large or the only zone. On x86 it is 16 MiB. */
        all += pages;
        small += order < huge_order ? pages : 0;
        if (order == top_order && !last && streq(sample_label(snapshot, sample, 1), "DMA") &&
            all <= 4096)
            all = small = 0;
        if (!last)
            continue;
        worst.node_count++;
        if (!((all > 0 ? small / all : 1) <= worst.unusable)) {
            worst.node = node;
            worst.unusable = all > 0 ? small / all : 1;
        }
        all = small = 0;
    }
    return worst;
}

static void add_pool(struct pools *pools, const struct snapshot *snapshot, struct pool pool)
{
    if (!(pool.page_size > 0) || isnan(pool.pages + pool.idle) || pools->count == MAX_POOLS)
        return;
    /* The files are read one after the other, so they can disagree for a moment. */
    pool.idle = fmin(fmax(pool.idle, 0), pool.pages);
    pool.asked_at_boot = gauge_of(snapshot, M_BOOT_HUGETLB_PAGES, show_real(pool.page_size).text);
    pools->pool[pools->count++] = pool;
    pools->bytes += pool.pages * pool.page_size;
    pools->idle_bytes += pool.idle * pool.page_size;
}

struct pools read_pools(const struct snapshot *snapshot)
{
    struct pools pools = { 0 };

    FOR_SAMPLES (sample, snapshot, M_HUGETLB_PAGES) {
        const char *size = sample_label(snapshot, sample, 0);

        add_pool(&pools, snapshot,
                 (struct pool){ .page_size = label_number(size),
                                .pages = sample_value(sample),
                                .idle = gauge_of(snapshot, M_HUGETLB_FREE, size) -
                                        gauge_of(snapshot, M_HUGETLB_RESERVED, size),
                                .surplus = gauge_of(snapshot, M_HUGETLB_SURPLUS, size),
                                .overcommit = gauge_of(snapshot, M_HUGETLB_OVERCOMMIT, size) });
    }
    if (!pools.count)
        add_pool(&pools, snapshot,
                 (struct pool){ .page_size = gauge(snapshot, M_HUGETLB_DEFAULT_SIZE),
                                .pages = gauge_of(snapshot, M_HUGETLB_DEFAULT_PAGES, "total"),
                                .idle = gauge_of(snapshot, M_HUGETLB_DEFAULT_PAGES, "free") -
                                        gauge_of(snapshot, M_HUGETLB_DEFAULT_PAGES, "reserved"),
                                .surplus = gauge_of(snapshot, M_HUGETLB_DEFAULT_PAGES, "surplus"),
                                .overcommit = NAN });
    return pools;
}

const char *main_holder(const struct snapshot *snapshot, enum metric_id metric, double whole)
{
    const char *holder = NULL;

    FOR_SAMPLES (sample, snapshot, metric) {
        const char *cgroup = sample_label(snapshot, sample, 0);

        /* Cgroups are read less often, so one with far more than the whole is out of date. */
        if (fabs(sample_value(sample) / whole - 1) < 0.5 &&
            strlen(cgroup) > strlen(holder ? holder : "/"))
            holder = cgroup;
    }
    return holder;
}

const char *boot_option(const struct snapshot *now, const char *name)
{
    FOR_SAMPLES (sample, now, M_BOOT_OPTION)
        if (streq(sample_label(now, sample, 0), name))
            return sample_label(now, sample, 1);
    return NULL;
}

struct node_list nodes_to_interleave(const struct snapshot *snapshot)
{
    CLEANUP(text_free) struct text ids = { 0 };
    struct node_list list = { "all" };
    bool all = true;

    FOR_SAMPLES (sample, snapshot, M_NODE_TOTAL) {
        const char *id = sample_label(snapshot, sample, 0);

        if (!sample->count)
            continue;
        if (gauge_of(snapshot, M_NODE_HAS_CPUS, id) == 0)
            all = false;
        else
            text_printf(&ids, "%s%s", ids.length ? "," : "", id);
    }
    if (!all && ids.length && ids.length < sizeof list.text)
        FORMAT(list.text, "%s", ids.data);
    return list;
}
