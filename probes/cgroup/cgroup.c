#include "probes/cgroup/cgroup.h"

#include "probes/cgroup/names.h"
#include "probes/host/pressure.h"

#define MOUNT "sys/fs/cgroup"

/* v1 writes "no limit" as the largest whole number of pages. */
#define NO_LIMIT 0x1p62

#define AT(member) offsetof(struct cgroup, member)

/* The lines of memory.stat. Those that share a member are added up. */
static const struct stat_key {
    const char *v2, *v1;
    size_t offset;
    bool is_counter;
} stat_keys[] = {
    { "anon", "total_rss", AT(anon) },
    { "shmem", "total_shmem", AT(shmem) },
    { "swapcached", "total_swapcached", AT(swap_cached) },
    { "active_anon", "total_active_anon", AT(anon_lru) },
    { "inactive_anon", "total_inactive_anon", AT(anon_lru) },
    { "active_file", "total_active_file", AT(active_file) },
    { "inactive_file", "total_inactive_file", AT(inactive_file) },
    { "slab_reclaimable", NULL, AT(reclaimable_slab) },
    { "pagetables", NULL, AT(page_tables) },
    { "anon_thp", "total_rss_huge", AT(thp_anon) },
    { "shmem_thp", NULL, AT(thp_shmem) },
    { "file_thp", NULL, AT(thp_file) },
    { "pgfault", "total_pgfault", AT(faults), true },
    { "thp_fault_alloc", NULL, AT(thp_faults), true },
    { "thp_collapse_alloc", NULL, AT(thp_collapses), true },
};

int cgroup_tree_find(struct cgroup_tree *tree, struct root *root)
{
    uint64_t usage;
    char *text;

    *tree = (struct cgroup_tree){ root, MOUNT };
    if (host_page_sizes(root, ROOT_ONCE, HUGETLB_DIRECTORY, &tree->pools) < 0)
        tree->pools.count = 0;
    if (root_read(root, ROOT_ONCE, &text, MOUNT "/cgroup.controllers") == 0 &&
        strstr(text, "memory"))
        return 0;
    tree->mount = MOUNT "/memory";
    tree->is_v1 = true;
    if (root_read_count(root, ROOT_ONCE, &usage, MOUNT "/memory/memory.usage_in_bytes") != -ENOENT)
        return 0;
    FORMAT(root->error, "%s" MOUNT ": the memory controller is not there",
           root_is_live(root) ? "/" : "");
    return -ENOENT;
}

/* Avoids a double slash before the root cgroup's files. */
static const char *directory(const char *path)
{
    return streq(path, "/") ? "" : path;
}

static int read_text(const struct cgroup_tree *tree, const char *path, const char *file,
                     char **text)
{
    return root_read(tree->root, ROOT_ONCE, text, "%s%s/%s", tree->mount, directory(path), file);
}

/* v2's "max" is not a number, and so no limit. */
static double read_limit(const struct cgroup_tree *tree, const char *path, const char *file)
{
    uint64_t limit;
    char *text;

    if (read_text(tree, path, file, &text) < 0 || parse_count(text, &limit) < 0)
        return NAN;
    return (double)limit < NO_LIMIT ? (double)limit : NAN;
}

static double read_hugetlb(const struct cgroup_tree *tree, const char *path)
{
    const char *controller = tree->is_v1 ? "/hugetlb" : "";
    const char *suffix = tree->is_v1 ? "usage_in_bytes" : "current";
    double sum = tree->pools.count ? 0 : NAN;

    for (size_t i = 0; i < tree->pools.count; i++) {
        uint64_t size = tree->pools.bytes[i], used;
        int unit = size >= GIB ? 2 : size >= MIB;

        if (root_read_count(tree->root, ROOT_ONCE, &used, MOUNT "%s%s/hugetlb.%u%cB.%s", controller,
                            directory(path), (unsigned)(size >> 10 * (unit + 1)), "KMG"[unit],
                            suffix) < 0)
            return NAN;
        sum += (double)used;
    }
    return sum;
}

int cgroup_read_usage(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup)
{
    uint64_t usage;
    int r = root_read_count(tree->root, ROOT_ONCE, &usage, "%s%s/memory.%s", tree->mount,
                            directory(path), tree->is_v1 ? "usage_in_bytes" : "current");

    *cgroup = (struct cgroup){ .usage = NAN, .limit = NAN, .hugetlb = NAN, .pressure = NAN };
    CLEAN_COPY(cgroup->path, path);
    for (const struct stat_key *key = stat_keys; key < stat_keys + LENGTH(stat_keys); key++)
        if (!key->is_counter)
            *(double *)((char *)cgroup + key->offset) = NAN;
    if (r < 0)
        return r;
    cgroup->usage = (double)usage;
    cgroup->limit = tree->is_v1 ? read_limit(tree, path, "memory.limit_in_bytes")
                                : fmin(read_limit(tree, path, "memory.max"),
                                       read_limit(tree, path, "memory.high"));
    cgroup->hugetlb = read_hugetlb(tree, path);
    return 0;
}

static int parse_stat(const struct cgroup_tree *tree, const char *stat, struct cgroup *cgroup)
{
    uint64_t value;

    for (const struct stat_key *key = stat_keys; key < stat_keys + LENGTH(stat_keys); key++) {
        const char *name = tree->is_v1 ? key->v1 : key->v2;
        void *member = (char *)cgroup + key->offset;
        int r = name ? find_count(stat, name, &value) : -ENOENT;

        if (r == 0 && key->is_counter)
            *(struct counter *)member = (struct counter){ value, true };
        else if (r == 0)
            *(double *)member = sum_known(*(double *)member, (double)value);
        else if (r != -ENOENT)
            return root_garbled(tree->root, "has a line without a number");
    }
    /* With the mount option memory_hugetlb_accounting, this controller counts pool pages too. */
    if (find_count(stat, "hugetlb", &value) == 0)
        cgroup->hugetlb = fmax(cgroup->hugetlb, (double)value);
    return 0;
}

int cgroup_read(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup)
{
    struct pressure pressure;
    char *text;
    int r = cgroup_read_usage(tree, path, cgroup);

    if (r == 0)
        r = read_text(tree, path, "memory.stat", &text);
    if (r == 0)
        r = parse_stat(tree, text, cgroup);
    if (r == 0 && !tree->is_v1 && read_text(tree, path, "memory.pressure", &text) == 0 &&
        parse_pressure(text, "some", &pressure) == 0)
        cgroup->pressure = pressure.seconds;
    return r;
}

bool cgroup_contains(const char *ancestor, const char *path)
{
    const char *rest = skip_prefix(path, directory(ancestor));

    return rest && (!*rest || *rest == '/');
}

void cgroup_add_samples(const struct cgroup *cgroup, struct snapshot *snapshot)
{
    const char *const *labels = LABELS(cgroup->path);

    cgroup_add_info(cgroup->path, snapshot);
    snapshot_whole(snapshot, M_CGROUP_ANON, labels, cgroup->anon);
    snapshot_whole(snapshot, M_CGROUP_THP_ANON, labels, cgroup->thp_anon);
    snapshot_whole(snapshot, M_CGROUP_THP_FILE, labels, cgroup->thp_file);
    snapshot_whole(snapshot, M_CGROUP_THP_SHMEM, labels, cgroup->thp_shmem);
    snapshot_whole(snapshot, M_CGROUP_PAGE_TABLES, labels, cgroup->page_tables);
    snapshot_real(snapshot, M_CGROUP_HUGETLB, labels, cgroup->hugetlb);
    snapshot_real(snapshot, M_CGROUP_USAGE, labels, cgroup->usage);
    snapshot_real(snapshot, M_CGROUP_LIMIT, labels, cgroup->limit);
    snapshot_counter(snapshot, M_CGROUP_FAULTS, labels, cgroup->faults);
    snapshot_counter(snapshot, M_CGROUP_THP_FAULTS, labels, cgroup->thp_faults);
    snapshot_counter(snapshot, M_CGROUP_THP_COLLAPSES, labels, cgroup->thp_collapses);
    snapshot_real(snapshot, M_CGROUP_PRESSURE, LABELS(cgroup->path, "some"), cgroup->pressure);
}
