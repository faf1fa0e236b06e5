/* Walking the cgroup tree, and choosing the few that are exported. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "probes/cgroup/memcg.h"

#define MAX_INCLUDED 200
#define MAX_PATH_LENGTH (ROOT_PATH_SIZE - 100) /* leaves room for the mount and a file's name */
#define TIGHT 0.8                              /* of the limit */
#define INCUMBENT_BONUS 1.25

enum skip {
    SKIP_LIMIT,
    SKIP_UNREADABLE,
    SKIPS
};

/* The best so far, the highest score first. */
struct ranking {
    struct place {
        char *path;
        double score;
    } * places;
    size_t count, limit;
};

struct walk {
    struct hierarchy hierarchy;
    const struct cgroup_choice *choice;
    struct ranking largest, tight, included;
    size_t seen, skipped[SKIPS];
};

static bool would_place(const struct ranking *ranking, double score)
{
    return ranking->count < ranking->limit ? score > 0
                                           : score > ranking->places[ranking->count - 1].score;
}

static void rank(struct ranking *ranking, const char *path, double score)
{
    size_t at;

    if (!would_place(ranking, score))
        return;
    if (!ranking->places)
        ranking->places = check_alloc(calloc(ranking->limit, sizeof *ranking->places));
    if (ranking->count == ranking->limit)
        free(ranking->places[--ranking->count].path);
    for (at = ranking->count++; at && ranking->places[at - 1].score < score; at--)
        ranking->places[at] = ranking->places[at - 1];
    ranking->places[at] = (struct place){ check_alloc(strdup(path)), score };
}

/* A backslash is itself, as in systemd's escaped names. */
static bool matches(const char *pattern, const char *name)
{
    return *name && fnmatch(pattern, name, FNM_PATHNAME | FNM_NOESCAPE) == 0;
}

/* A name picks the cgroup that brings it in, and not all those below. */
static bool is_included(const struct walk *walk, const char *path)
{
    const char *leaf = strrchr(path, '/');
    struct cgroup_names names;

    if (!walk->choice->include)
        return false;
    cgroup_names(leaf, &names);
    for (const char *const *pattern = walk->choice->include; *pattern; pattern++) {
        const char *given = skip_prefix(*pattern, "/sys/fs/cgroup/");
        char whole[ROOT_PATH_SIZE];
        size_t length;

        given = given ? given : *pattern + strspn(*pattern, "/");
        for (length = strlen(given); length && given[length - 1] == '/';)
            length--;
        FORMAT(whole, "/%.*s", (int)length, given);
        if (matches(whole, path) || matches(*pattern, leaf + 1) ||
            matches(*pattern, names.machine) || matches(*pattern, names.pod_uid) ||
            matches(*pattern, names.container_id))
            return true;
    }
    return false;
}

static double bonus(const struct walk *walk, const char *path)
{
    for (const char *const *other = walk->choice->previous; other && *other; other++)
        if (streq(*other, path))
            return INCUMBENT_BONUS;
    return 1;
}

/* memory.stat costs most, so it is read only where the usage leaves a chance. */
static void consider(struct walk *walk, const char *path, double usage, bool is_service)
{
    const struct hierarchy *hierarchy = &walk->hierarchy;
    double hugetlb = is_service ? fmax(0, memcg_hugetlb(hierarchy, path)) : 0;
    double fullness = usage > 0 ? usage / memcg_limit(hierarchy, path) : NAN;
    double favour = bonus(walk, path), size, anon_thp;
    bool may_be_large = is_service && would_place(&walk->largest, (usage + hugetlb) * favour);

    if (is_included(walk, path)) {
        walk->skipped[SKIP_LIMIT] += walk->included.count == walk->included.limit;
        rank(&walk->included, path, usage + hugetlb + 1);
    }
    if (!may_be_large && !(fullness >= TIGHT))
        return;
    size = memcg_weigh(hierarchy, path, &anon_thp);
    walk->skipped[SKIP_UNREADABLE] += isnan(size) != 0;
    if (may_be_large)
        rank(&walk->largest, path, (size + hugetlb) * favour);
    if (fullness >= TIGHT)
        rank(&walk->tight, path, anon_thp / usage * fullness * favour);
}

static int is_child(const struct dirent *entry)
{
    return (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && !streq(entry->d_name, ".") &&
           !streq(entry->d_name, "..");
}

/* root_list cannot tell a cgroup from the sixty files beside it. */
static int list_children(const struct hierarchy *hierarchy, const char *path,
                         struct dirent ***children)
{
    const struct root *root = hierarchy->root;
    bool live = root_is_live(root);
    char directory[ROOT_PATH_SIZE];

    FORMAT(directory, "%s%s", live ? skip_prefix(hierarchy->mount, "sys/") : hierarchy->mount,
           path);
    return scandirat(live ? root->sys_fd : root->capture_fd, directory, children, is_child,
                     versionsort);
}

/* Returns the cgroup's usage, or NAN if the memory controller does not reach it. */
static double visit(struct walk *walk, const char *path)
{
    CLEANUP(free_pointer) struct dirent **children = NULL;
    bool is_root = streq(path, "/");
    double usage, below = NAN;
    int r = memcg_usage(&walk->hierarchy, path, &usage), count;

    /* v2's root has no usage. */
    if (r < 0 && !is_root) {
        walk->skipped[SKIP_UNREADABLE] += r != -ENOENT && r != -ENODEV && r != -ENOTDIR;
        return NAN;
    }
    walk->seen += !is_root;
    count = list_children(&walk->hierarchy, path, &children);
    for (int i = 0; i < count; i++) {
        char child[MAX_PATH_LENGTH];
        int length =
            snprintf(child, sizeof child, "%s/%s", is_root ? "" : path, children[i]->d_name);
        double used = NAN;

        if (walk->seen < MAX_CGROUPS && (size_t)length < sizeof child)
            used = visit(walk, child);
        else
            walk->skipped[SKIP_LIMIT]++;
        if (!isnan(used))
            below = fmax(0, below) + used;
        free(children[i]);
    }
    /* Processes live in the leaves, but under v1 in any cgroup. */
    if (r == 0)
        consider(walk, path, usage, isnan(below) || (walk->hierarchy.is_v1 && below < usage / 2));
    return usage;
}

static size_t default_count(struct root *root)
{
    uint64_t memory = 0;

    root_find_count(root, "proc/meminfo", "MemTotal", &memory);
    return MIN(MAX(memory / (4 * GIB), 5), 50);
}

/* A cgroup may be in several rankings, and two names may be one once they are cleaned. */
static bool is_exported(const struct snapshot *snapshot, const char *path)
{
    CLEANUP(text_free) struct text label = { 0 };

    text_clean(&label, path);
    FOR_SAMPLES (info, snapshot, M_CGROUP_INFO)
        if (streq(sample_label(snapshot, info, 0), label.data))
            return true;
    return false;
}

static void export_ranking(struct walk *walk, struct ranking *ranking, struct snapshot *snapshot)
{
    for (size_t i = 0; i < ranking->count; i++) {
        char *path = ranking->places[i].path;

        if (!is_exported(snapshot, path) && memcg_collect(&walk->hierarchy, path, snapshot) < 0)
            walk->skipped[SKIP_UNREADABLE]++;
        free(path);
    }
    free(ranking->places);
}

int cgroups_collect(struct root *root, const struct cgroup_choice *choice,
                    struct snapshot *snapshot)
{
    size_t count = choice->largest ? choice->largest : default_count(root);
    struct walk walk = {
        .choice = choice,
        .largest.limit = count,
        .tight.limit = MAX(count / 2, 1),
        .included.limit = MAX_INCLUDED,
    };
    int r = hierarchy_find(&walk.hierarchy, root);

    if (r < 0)
        return r;
    visit(&walk, "/");
    export_ranking(&walk, &walk.largest, snapshot);
    export_ranking(&walk, &walk.tight, snapshot);
    export_ranking(&walk, &walk.included, snapshot);
    snapshot_count(snapshot, M_CGROUPS_SEEN, NULL, walk.seen);
    snapshot_count(snapshot, M_CGROUPS_SKIPPED, LABELS("limit"), walk.skipped[SKIP_LIMIT]);
    snapshot_count(snapshot, M_CGROUPS_SKIPPED, LABELS("unreadable"),
                   walk.skipped[SKIP_UNREADABLE]);
    return 0;
}
