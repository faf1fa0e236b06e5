#include "probes/cgroup/cgroup.h"

#include "probes/cgroup/identity.h"
#include "probes/host/pressure.h"
#include "probes/host/trial_mark.h"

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
    { "unevictable", "total_unevictable", AT(locked) },
    { "kernel", NULL, AT(kernel) },
    { "slab", NULL, AT(slab) },
    { "file_mapped", "total_mapped_file", AT(mapped) },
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
    return root_blame(root, -ENOENT, MOUNT, "the memory controller is not there");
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
static double read_number(const struct cgroup_tree *tree, const char *mount, const char *path,
                          const char *file)
{
    uint64_t number;

    if (root_read_count(tree->root, ROOT_ONCE, &number, "%s%s/%s", mount, directory(path), file) <
        0)
        return NAN;
    return (double)number < NO_LIMIT ? (double)number : NAN;
}

/* "hugetlb.2MB.current". */
static struct word pool_file(uint64_t size, const char *suffix)
{
    struct word file;

    if (size >= GIB)
        FORMAT(file.text, "hugetlb.%uGB.%s", (unsigned)(size / GIB), suffix);
    else if (size >= MIB)
        FORMAT(file.text, "hugetlb.%uMB.%s", (unsigned)(size / MIB), suffix);
    else
        FORMAT(file.text, "hugetlb.%uKB.%s", (unsigned)(size / KIB), suffix);
    return file;
}

static double read_pool_number(const struct cgroup_tree *tree, const char *path, uint64_t size,
                               const char *suffix)
{
    return read_number(tree, tree->is_v1 ? MOUNT "/hugetlb" : MOUNT, path,
                       pool_file(size, suffix).text);
}

static double read_hugetlb(const struct cgroup_tree *tree, const char *path)
{
    double sum = tree->pools.count ? 0 : NAN;

    for (size_t i = 0; i < tree->pools.count && !isnan(sum); i++)
        sum += read_pool_number(tree, path, tree->pools.bytes[i],
                                tree->is_v1 ? "usage_in_bytes" : "current");
    return sum;
}

static double read_event(const struct cgroup_tree *tree, const char *path, const char *file,
                         const char *key)
{
    char *text;

    return read_text(tree, path, file, &text) < 0 ? NAN : find_real(text, key);
}

void cgroup_read_pool_limit(const struct cgroup_tree *tree, const char *path,
                            struct pool_limit *pool)
{
    static const struct limit_files {
        const char *limit, *usage;
    } v2[] = { { "max", "current" }, { "rsvd.max", "rsvd.current" } },
      v1[] = { { "limit_in_bytes", "usage_in_bytes" },
               { "rsvd.limit_in_bytes", "rsvd.usage_in_bytes" } };
    char owner[CGROUP_PATH_SIZE], cleaned[CGROUP_PATH_SIZE];
    uint64_t size = (uint64_t)pool->page_size;

    for (FORMAT(owner, "%s", path); *owner; *strrchr(owner, '/') = '\0') {
        for (size_t i = 0; i < LENGTH(v2); i++) {
            const struct limit_files *files = tree->is_v1 ? &v1[i] : &v2[i];
            double limit = read_pool_number(tree, owner, size, files->limit);
            double usage = read_pool_number(tree, owner, size, files->usage);

            if (isnan(limit - usage) || limit - usage >= pool->limit - pool->usage)
                continue;
            CLEAN_COPY(cleaned, owner);
            *pool = (struct pool_limit){ pool->page_size, limit, usage, strlen(cleaned) };
            FORMAT(pool->file, "%s", pool_file(size, files->limit).text);
        }
    }
}

static void read_pool_events(const struct cgroup_tree *tree, const char *path,
                             struct cgroup *cgroup)
{
    double most = 0;

    for (size_t i = 0; i < tree->pools.count; i++) {
        uint64_t size = tree->pools.bytes[i];
        double refusals = tree->is_v1
                              ? sum_known(read_pool_number(tree, path, size, "failcnt"),
                                          read_pool_number(tree, path, size, "rsvd.failcnt"))
                              : read_event(tree, path, pool_file(size, "events").text, "max");

        cgroup->events.pool_refusals = sum_known(cgroup->events.pool_refusals, refusals);
        if (refusals > most) {
            most = refusals;
            cgroup->pool.page_size = (double)size;
        }
    }
    if (most > 0)
        cgroup_read_pool_limit(tree, path, &cgroup->pool);
}

void cgroup_read_events(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup)
{
    struct cgroup_events *events = &cgroup->events;
    char *text;

    if (tree->is_v1) {
        events->limit_hits = read_number(tree, tree->mount, path, "memory.failcnt");
        events->kills = read_event(tree, path, "memory.oom_control", "oom_kill");
    } else if (read_text(tree, path, "memory.events", &text) == 0) {
        events->limit_hits = sum_known(find_real(text, "high"), find_real(text, "max"));
        events->ooms = find_real(text, "oom");
        events->kills = find_real(text, "oom_kill");
        events->own_ooms =
            events->ooms == 0 ? 0 : read_event(tree, path, "memory.events.local", "oom");
    }
    if (!isnan(cgroup->hugetlb))
        read_pool_events(tree, path, cgroup);
}

int cgroup_read_usage_alone(const struct cgroup_tree *tree, const char *path, double *usage)
{
    uint64_t bytes = 0;
    int r = root_read_count(tree->root, ROOT_ONCE, &bytes, "%s%s/memory.%s", tree->mount,
                            directory(path), tree->is_v1 ? "usage_in_bytes" : "current");

    *usage = r < 0 ? NAN : (double)bytes;
    return r;
}

int cgroup_read_usage(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup)
{
    double usage;
    int r = cgroup_read_usage_alone(tree, path, &usage);

    *cgroup = (struct cgroup){ .usage = usage,
                               .limit = NAN,
                               .hard_limit = NAN,
                               .hugetlb = NAN,
                               .pressure = NAN,
                               .events = { NAN, NAN, NAN, NAN, NAN },
                               .pool = { NAN, NAN, NAN } };
    CLEAN_COPY(cgroup->path, path);
    for (const struct stat_key *key = stat_keys; key < stat_keys + LENGTH(stat_keys); key++)
        if (!key->is_counter)
            *(double *)((char *)cgroup + key->offset) = NAN;
    if (r < 0)
        return r;
    cgroup->hard_limit = cgroup->limit =
        read_number(tree, tree->mount, path, tree->is_v1 ? "memory.limit_in_bytes" : "memory.max");
    if (!tree->is_v1)
        cgroup->limit = fmin(cgroup->limit, read_number(tree, tree->mount, path, "memory.high"));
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

double cgroup_read_peak(const struct cgroup_tree *tree, const char *path)
{
    return read_number(tree, tree->mount, path,
                       tree->is_v1 ? "memory.max_usage_in_bytes" : "memory.peak");
}

uint64_t cgroup_read_id(const struct cgroup_tree *tree, const char *path)
{
    char whole[ROOT_PATH_SIZE];
    struct stat status;

    FORMAT(whole, "%s%s", tree->mount, path);
    return root_stat(tree->root, whole, &status) == 0 ? status.st_ino : 0;
}

static void read_id_and_nodes(const struct cgroup_tree *tree, const char *path,
                              struct cgroup *cgroup)
{
    char *text;

    cgroup->id = cgroup_read_id(tree, path);
    cgroup->is_under_trial = root_is_live(tree->root) && is_under_trial(MARKED_CGROUP, cgroup->id);
    if (root_read(tree->root, ROOT_ONCE, &text, MOUNT "%s%s/cpuset.%s",
                  tree->is_v1 ? "/cpuset" : "", directory(path),
                  tree->is_v1 ? "effective_mems" : "mems.effective") == 0 &&
        strlen(text) < sizeof cgroup->nodes)
        FORMAT(cgroup->nodes, "%.*s", (int)strspn(text, "0123456789,-"), text);
}

int cgroup_read_rest(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup)
{
    struct pressure pressure;
    char *text;
    int r = read_text(tree, path, "memory.stat", &text);

    if (r == 0)
        r = parse_stat(tree, text, cgroup);
    if (r == 0 && !tree->is_v1 && read_text(tree, path, "memory.pressure", &text) == 0 &&
        parse_pressure(text, "some", &pressure) == 0)
        cgroup->pressure = pressure.seconds;
    if (r == 0 && tree->is_v1)
        cgroup->kernel = read_number(tree, tree->mount, path, "memory.kmem.usage_in_bytes");
    if (r == 0)
        read_id_and_nodes(tree, path, cgroup);
    return r;
}

int cgroup_read(const struct cgroup_tree *tree, const char *path, struct cgroup *cgroup)
{
    return cgroup_read_usage(tree, path, cgroup) ?: cgroup_read_rest(tree, path, cgroup);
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
