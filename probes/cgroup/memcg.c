#include "probes/cgroup/memcg.h"

#include "probes/host/host.h"
#include "probes/host/pressure.h"

#define MOUNT "sys/fs/cgroup"

/* v1 writes "no limit" as the largest whole number of pages. */
#define NO_LIMIT ((uint64_t)1 << 62)

/* Both count what is below a cgroup too. */
static const struct {
    enum metric_id metric;
    const char *v2, *v1;
} keys[] = {
    { M_CGROUP_ANON, "anon", "total_rss" },
    { M_CGROUP_THP_ANON, "anon_thp", "total_rss_huge" },
    { M_CGROUP_THP_FILE, "file_thp" },
    { M_CGROUP_THP_SHMEM, "shmem_thp" },
    { M_CGROUP_PAGE_TABLES, "pagetables" },
    { M_CGROUP_FAULTS, "pgfault", "total_pgfault" },
    { M_CGROUP_THP_FAULTS, "thp_fault_alloc" },
    { M_CGROUP_THP_COLLAPSES, "thp_collapse_alloc" },
    { M_CGROUP_SHMEM, "shmem", "total_shmem" },
    { M_CGROUP_SWAP_CACHED, "swapcached", "total_swapcached" },
    { M_CGROUP_ACTIVE_ANON, "active_anon", "total_active_anon" },
    { M_CGROUP_INACTIVE_ANON, "inactive_anon", "total_inactive_anon" },
    { M_CGROUP_ACTIVE_FILE, "active_file", "total_active_file" },
    { M_CGROUP_INACTIVE_FILE, "inactive_file", "total_inactive_file" },
    { M_CGROUP_RECLAIMABLE, "slab_reclaimable" },
};

int hierarchy_find(struct hierarchy *hierarchy, struct root *root)
{
    uint64_t usage;
    char *text;

    *hierarchy = (struct hierarchy){ root, MOUNT };
    if (host_page_sizes(root, ROOT_ONCE, HUGETLB_DIRECTORY, &hierarchy->pools) < 0)
        hierarchy->pools.count = 0;
    if (root_read(root, ROOT_ONCE, &text, MOUNT "/cgroup.controllers") == 0 &&
        strstr(text, "memory"))
        return 0;
    hierarchy->mount = MOUNT "/memory";
    hierarchy->is_v1 = true;
    if (root_read_count(root, ROOT_ONCE, &usage, MOUNT "/memory/memory.usage_in_bytes") != -ENOENT)
        return 0;
    FORMAT(root->error, "%s" MOUNT ": the memory controller is not there",
           root_is_live(root) ? "/" : "");
    return -ENOENT;
}

/* The root's files are not behind a second slash. */
static const char *directory(const char *path)
{
    return streq(path, "/") ? "" : path;
}

static int read_file(const struct hierarchy *hierarchy, const char *path, const char *file,
                     char **text)
{
    return root_read(hierarchy->root, ROOT_ONCE, text, "%s%s/%s", hierarchy->mount, directory(path),
                     file);
}

int memcg_usage(const struct hierarchy *hierarchy, const char *path, double *bytes)
{
    uint64_t usage;
    int r = root_read_count(hierarchy->root, ROOT_ONCE, &usage, "%s%s/memory.%s", hierarchy->mount,
                            directory(path), hierarchy->is_v1 ? "usage_in_bytes" : "current");

    *bytes = r == 0 ? (double)usage : NAN;
    return r;
}

static double read_limit(const struct hierarchy *hierarchy, const char *path, const char *file)
{
    uint64_t limit;
    char *text;

    if (read_file(hierarchy, path, file, &text) < 0 || parse_count(text, &limit) < 0)
        return NAN;
    return limit < NO_LIMIT ? (double)limit : NAN;
}

double memcg_limit(const struct hierarchy *hierarchy, const char *path)
{
    if (hierarchy->is_v1)
        return read_limit(hierarchy, path, "memory.limit_in_bytes");
    return fmin(read_limit(hierarchy, path, "memory.max"),
                read_limit(hierarchy, path, "memory.high"));
}

double memcg_hugetlb(const struct hierarchy *hierarchy, const char *path)
{
    double sum = hierarchy->pools.count ? 0 : NAN;

    for (size_t i = 0; i < hierarchy->pools.count; i++) {
        uint64_t size = hierarchy->pools.bytes[i], used;
        int unit = size >= GIB ? 2 : size >= MIB;

        if (root_read_count(hierarchy->root, ROOT_ONCE, &used, MOUNT "%s%s/hugetlb.%u%cB.%s",
                            hierarchy->is_v1 ? "/hugetlb" : "", directory(path),
                            (unsigned)(size >> 10 * (unit + 1)), "KMG"[unit],
                            hierarchy -> is_v1 ? "usage_in_bytes" : "current") < 0)
            return NAN;
        sum += (double)used;
    }
    return sum;
}

static int find_key(const struct hierarchy *hierarchy, const char *stat, enum metric_id metric,
                    uint64_t *value)
{
    for (size_t i = 0; i < LENGTH(keys); i++) {
        const char *key = hierarchy->is_v1 ? keys[i].v1 : keys[i].v2;

        if (keys[i].metric == metric && key)
            return find_count(stat, key, value);
    }
    return -ENOENT;
}

static double key_or_zero(const struct hierarchy *hierarchy, const char *stat,
                          enum metric_id metric)
{
    uint64_t value;

    return find_key(hierarchy, stat, metric, &value) == 0 ? (double)value : 0;
}

/* With the mount option memory_hugetlb_accounting, the memory controller counts pool pages too. */
static double accounted_hugetlb(const char *stat)
{
    uint64_t bytes;

    return find_count(stat, "hugetlb", &bytes) == 0 ? (double)bytes : NAN;
}

double memcg_weigh(const struct hierarchy *hierarchy, const char *path, double *anon_thp)
{
    char *stat;

    *anon_thp = NAN;
    if (read_file(hierarchy, path, "memory.stat", &stat) < 0)
        return NAN;
    *anon_thp = key_or_zero(hierarchy, stat, M_CGROUP_THP_ANON);
    return key_or_zero(hierarchy, stat, M_CGROUP_ANON) +
           key_or_zero(hierarchy, stat, M_CGROUP_SHMEM) +
           key_or_zero(hierarchy, stat, M_CGROUP_THP_FILE) + fmax(0, accounted_hugetlb(stat));
}

static int add_stat(const struct hierarchy *hierarchy, const char *stat, const char *path,
                    struct snapshot *snapshot)
{
    uint32_t before = snapshot->count;

    for (size_t i = 0; i < LENGTH(keys); i++) {
        uint64_t value;
        int r = find_key(hierarchy, stat, keys[i].metric, &value);

        if (r == 0) {
            snapshot_count(snapshot, keys[i].metric, LABELS(path), value);
        } else if (r != -ENOENT) {
            snapshot_truncate(snapshot, before);
            return root_garbled(hierarchy->root, "has a line without a number");
        }
    }
    return 0;
}

int memcg_collect(const struct hierarchy *hierarchy, const char *path, struct snapshot *snapshot)
{
    struct pressure pressure;
    double hugetlb, usage;
    char *text;
    int r = read_file(hierarchy, path, "memory.stat", &text);

    if (r == 0)
        r = add_stat(hierarchy, text, path, snapshot);
    if (r < 0)
        return r;
    hugetlb = accounted_hugetlb(text);
    hugetlb = fmax(hugetlb, memcg_hugetlb(hierarchy, path));
    memcg_usage(hierarchy, path, &usage);
    cgroup_add_info(path, snapshot);
    snapshot_real(snapshot, M_CGROUP_HUGETLB, LABELS(path), hugetlb);
    snapshot_real(snapshot, M_CGROUP_USAGE, LABELS(path), usage);
    snapshot_real(snapshot, M_CGROUP_LIMIT, LABELS(path), memcg_limit(hierarchy, path));
    if (!hierarchy->is_v1 && read_file(hierarchy, path, "memory.pressure", &text) == 0 &&
        parse_pressure(text, "some", &pressure) == 0)
        snapshot_real(snapshot, M_CGROUP_PRESSURE, LABELS(path, "some"), pressure.seconds);
    return 0;
}
