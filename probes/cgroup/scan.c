#include "probes/cgroup/scan.h"

#include "probes/cgroup/match.h"

/* These two bound the time of a walk, to about a second. */
#define MAX_CGROUPS 10000
#define MAX_COUNTED 100000 /* of those that are left out */

/* Each exported cgroup is a dozen series, so a careless pattern must not export them all. */
#define MAX_INCLUDED 200

/* The rules get so many of the largest, as many that are near their limit, and as many that a limit
 * has hurt. That is several times what a report lists, and bounds the daemon's memory. */
#define MAX_JUDGED 100

/* Up to so many cgroups, reading each in full costs little more than starting the scan. */
#define FEW_CGROUPS 50

/* An exported cgroup keeps its place until another is so much larger, so that series last. */
#define PREVIOUS_BONUS 1.25

/* Without --cgroup.largest, the series grow with the host, within these bounds. */
#define MEMORY_PER_EXPORTED (4 * GIB)
#define FEWEST_EXPORTED 5
#define MOST_EXPORTED 50

/* The best so far, the highest score first. */
struct ranking {
    struct ranked_cgroup {
        struct cgroup *cgroup;
        double score;
    } * entry;
    size_t count, limit;
};

struct walk {
    const struct cgroup_tree *tree;
    const struct cgroup_choice *choice;
    cgroup_reader *reader;
    void *reader_data;
    struct ranking largest, near_limit, included;
    struct ranking judged, full, hurt;
    bool has_unlisted;            /* a cgroup was carried over without a record */
    struct cgroup_memos recalled; /* of the previous scan; empty if all must be read */
    struct cgroup_scan scan;
};

static bool would_rank(const struct ranking *ranking, double score)
{
    return score > (ranking->count < ranking->limit ? 0 : ranking->entry[ranking->count - 1].score);
}

static void rank(struct ranking *ranking, const struct cgroup *cgroup, double score)
{
    size_t at;

    if (!would_rank(ranking, score))
        return;
    if (!ranking->entry)
        ranking->entry = check_alloc(calloc(ranking->limit, sizeof *ranking->entry));
    if (ranking->count == ranking->limit)
        free(ranking->entry[--ranking->count].cgroup);
    for (at = ranking->count++; at && ranking->entry[at - 1].score < score; at--)
        ranking->entry[at] = ranking->entry[at - 1];
    ranking->entry[at] = (struct ranked_cgroup){ check_alloc(malloc(sizeof *cgroup)), score };
    *ranking->entry[at].cgroup = *cgroup;
}

static bool is_included(const struct walk *walk, const char *path)
{
    for (const char *const *pattern = walk->choice->include; pattern && *pattern; pattern++)
        if (cgroup_is_named(path, *pattern))
            return true;
    return false;
}

static bool was_exported(const struct walk *walk, const char *path)
{
    const struct cgroup_scan *previous = walk->choice->previous;

    for (size_t i = 0; previous && i < previous->count; i++)
        if (streq(previous->cgroup[i].path, path))
            return true;
    return false;
}

/* What huge pages back or could back. */
static double backable_bytes(const struct cgroup *cgroup)
{
    return or_zero(cgroup->anon) + or_zero(cgroup->shmem) + or_zero(cgroup->thp_file) +
           or_zero(cgroup->hugetlb);
}

static double hurts_of(const struct cgroup *cgroup)
{
    return or_zero(cgroup->events.kills) + or_zero(cgroup->events.pool_refusals);
}

static void rank_for_rules(struct walk *walk, const struct cgroup *cgroup, double most)
{
    rank(&walk->judged, cgroup, fmin(backable_bytes(cgroup) + or_zero(cgroup->kernel), most) + 1);
    rank(&walk->hurt, cgroup, hurts_of(cgroup));
}

/* memory.stat costs most, so it is read only if the usage, limit and events in `cheap` could get
 * the cgroup into a ranking. A score of 0 never ranks, so 1 is added where an empty cgroup counts.
 */
static void consider(struct walk *walk, const char *path, const struct cgroup *cheap)
{
    double factor = was_exported(walk, cheap->path) ? PREVIOUS_BONUS : 1;
    double most = cheap->usage + or_zero(cheap->hugetlb);
    bool may_be_large = cheap->is_service && would_rank(&walk->largest, most * factor);
    bool included = is_included(walk, path), is_full = cheap->usage / cheap->limit >= NEAR_LIMIT;
    bool may_be_judged = is_full || hurts_of(cheap) > 0 || would_rank(&walk->judged, most + 1);
    struct cgroup cgroup;

    if (!may_be_large && !included && !may_be_judged)
        return;
    cgroup = *cheap;
    if (walk->reader(walk->reader_data, walk->tree, path, &cgroup) < 0) {
        walk->scan.unreadable++;
        return;
    }
    cgroup.time = walk->scan.time;
    cgroup.is_service = cheap->is_service;
    cgroup.events = cheap->events;
    cgroup.pool = cheap->pool;
    if (included) {
        walk->scan.over_limit += walk->included.count == walk->included.limit;
        rank(&walk->included, &cgroup, most + 1);
    }
    if (may_be_large)
        rank(&walk->largest, &cgroup, backable_bytes(&cgroup) * factor);
    if (is_full) {
        rank(&walk->near_limit, &cgroup, cgroup.thp_anon / cgroup.limit * factor);
        rank(&walk->full, &cgroup, backable_bytes(&cgroup) / cgroup.limit);
    }
    rank_for_rules(walk, &cgroup, most);
}

/* In the kernel's tree, a directory with two links has no directory below it, which saves listing
 * its many files. A copy of the tree may lie on a filesystem that gives every directory two. */
static void list_children(const struct cgroup_tree *tree, const char *path, struct names *children)
{
    bool is_kernels_tree = tree->root->cache;
    char whole[ROOT_PATH_SIZE];
    struct stat status;

    FORMAT(whole, "%s%s", tree->mount, path);
    if (!is_kernels_tree || root_stat(tree->root, whole, &status) < 0 || status.st_nlink != 2)
        root_list_directories(tree->root, children, "%s", whole);
}

static bool name_child(char child[CGROUP_PATH_SIZE], const char *path, const char *name)
{
    return (size_t)snprintf(child, CGROUP_PATH_SIZE, "%s/%s", streq(path, "/") ? "" : path, name) <
           CGROUP_PATH_SIZE;
}

/* Counts a cgroup that is left out, and those below it. */
static void count_skipped(struct walk *walk, const char *path, uint64_t *count)
{
    CLEANUP(names_free) struct names children = { 0 };

    if (++*count < MAX_COUNTED)
        list_children(walk->tree, path, &children);
    for (size_t i = 0; i < children.count; i++) {
        char child[CGROUP_PATH_SIZE];

        if (name_child(child, path, children.name[i]))
            count_skipped(walk, child, count);
        else
            ++*count;
    }
}

/* What a visit tells the parent. Both are NAN if the memory controller does not reach there. */
struct subtree {
    double usage, kills;
};

static bool has_had_no_event(const struct cgroup_events *events)
{
    return events->limit_hits + events->kills + or_zero(events->pool_refusals) == 0;
}

/* Under v2 processes live in the leaves. Under v1 they may live in any cgroup, which then counts as
 * a service if most of its memory is not its children's. */
static bool is_service(const struct walk *walk, double usage, double usage_below)
{
    return isnan(usage_below) || (walk->tree->is_v1 && usage_below < usage / 2);
}

/* If the cgroup has not changed, takes over what the previous scan knew, and returns its memo. */
static const struct cgroup_memo *carry_over(struct walk *walk, const char *path)
{
    const struct cgroup_memo *memo;
    const struct cgroup *record;

    if (!walk->recalled.count || was_exported(walk, path) || is_included(walk, path))
        return NULL;
    memo = cgroup_memo_if_unchanged(&walk->recalled, walk->tree, path, walk->scan.number);
    if (!memo)
        return NULL;
    record = cgroup_scan_find(walk->choice->previous, path);
    if (record)
        rank_for_rules(walk, record, record->usage);
    walk->scan.seen++;
    walk->has_unlisted |= !record;
    *APPEND(walk->scan.memos.memo, walk->scan.memos.count) = *memo;
    return memo;
}

/* A pool's pages are not part of the usage, so the usage tells nothing of those who take them.
 * Kills are compared with the parent's, and must be from the same time. */
static bool can_be_carried_over(const char *path, const struct cgroup *cgroup)
{
    bool uses_pool = cgroup->hugetlb > 0 || cgroup->events.pool_refusals > 0;

    return !uses_pool && !(cgroup->events.kills > 0) && streq(path, cgroup->path) &&
           !isnan(cgroup->usage);
}

/* v2's events include those below. So once a cgroup has had none, its descendants get its events as
 * `quiet`, and theirs are not read. */
static struct subtree visit(struct walk *walk, const char *path, const struct cgroup_events *quiet)
{
    CLEANUP(names_free) struct names children = { 0 };
    bool is_root = streq(path, "/"), is_v1 = walk->tree->is_v1;
    struct subtree below = { NAN, NAN };
    struct cgroup cgroup;
    const struct cgroup_memo *unchanged = carry_over(walk, path);
    int r;

    if (unchanged)
        return (struct subtree){ unchanged->usage, unchanged->kills };
    r = cgroup_read_usage(walk->tree, path, &cgroup);
    /* v2's root has no usage. */
    if (r < 0 && !is_root) {
        bool is_absent = r == -ENOENT || r == -ENODEV || r == -ENOTDIR;

        if (!is_absent)
            count_skipped(walk, path, &walk->scan.unreadable);
        return below;
    }
    walk->scan.seen += !is_root;
    walk->scan.has_pods |= strstr(path, "kubepods") != NULL;
    if (quiet)
        cgroup.events = *quiet;
    else if (r == 0)
        cgroup_read_events(walk->tree, path, &cgroup);
    if (!is_v1 && has_had_no_event(&cgroup.events))
        quiet = &cgroup.events;
    list_children(walk->tree, path, &children);
    for (size_t i = 0; i < children.count; i++) {
        char child[CGROUP_PATH_SIZE];
        struct subtree one = { NAN, NAN };

        if (!name_child(child, path, children.name[i]))
            walk->scan.over_limit++;
        else if (walk->scan.seen >= MAX_CGROUPS)
            count_skipped(walk, child, &walk->scan.over_limit);
        else
            one = visit(walk, child, quiet);
        below = (struct subtree){ sum_known(below.usage, one.usage),
                                  sum_known(below.kills, one.kills) };
    }
    if (is_v1)
        cgroup.events.kills += or_zero(below.kills);
    cgroup.is_service = is_service(walk, cgroup.usage, below.usage);
    if (r == 0)
        consider(walk, path, &cgroup);
    if (!children.count && can_be_carried_over(path, &cgroup))
        *APPEND(walk->scan.memos.memo, walk->scan.memos.count) = cgroup_memo_of(path, &cgroup);
    return (struct subtree){ cgroup.usage, cgroup.events.kills };
}

static size_t default_count(struct root *root)
{
    uint64_t memory = 0;

    root_find_count(root, "proc/meminfo", "MemTotal", &memory);
    return MIN(MAX(memory / MEMORY_PER_EXPORTED, FEWEST_EXPORTED), MOST_EXPORTED);
}

const struct cgroup *cgroup_scan_find(const struct cgroup_scan *scan, const char *path)
{
    FOR_EACH_CGROUP (cgroup, scan)
        if (streq(cgroup->path, path))
            return cgroup;
    return NULL;
}

/* A cgroup may be in several rankings, and two paths may be equal once they are cleaned. */
static void move_to_scan(struct ranking *ranking, struct cgroup_scan *scan, size_t *count,
                         struct text *storage)
{
    for (size_t i = 0; i < ranking->count; i++) {
        CLEANUP(free_pointer) struct cgroup *cgroup = ranking->entry[i].cgroup;

        if (cgroup_scan_find(scan, cgroup->path))
            continue;
        text_add(storage, (const char *)cgroup, sizeof *cgroup);
        scan->cgroup = (struct cgroup *)storage->data;
        ++*count;
    }
    free(ranking->entry);
}

/* Under v1 only the root cgroup has the first file, and under v2 only the root lacks the second. */
static bool is_below_the_root(const struct cgroup_tree *tree)
{
    char path[ROOT_PATH_SIZE];

    FORMAT(path, "%s/%s", tree->mount, tree->is_v1 ? "release_agent" : "cgroup.type");
    return tree->root->cache && root_has(tree->root, path) != tree->is_v1;
}

bool cgroup_scan_attach(struct cgroup_scan *scan, char *storage, size_t length)
{
    const size_t records = (scan->count + scan->unexported) * sizeof *scan->cgroup;

    if (length != records + scan->memos.count * sizeof *scan->memos.memo)
        return false;
    scan->cgroup = (struct cgroup *)storage;
    scan->memos.memo = storage ? (struct cgroup_memo *)(storage + records) : NULL;
    return true;
}

static void store_memos(struct cgroup_scan *scan, struct text *storage)
{
    CLEANUP(free_pointer) struct cgroup_memo *memos = scan->memos.memo;

    if (scan->seen <= FEW_CGROUPS)
        scan->memos.count = 0;
    cgroup_memos_sort(&scan->memos);
    if (scan->memos.count)
        text_add(storage, (const char *)memos, scan->memos.count * sizeof *memos);
    cgroup_scan_attach(scan, storage->data, storage->length);
}

/* After an OOM kill all are read, since its victim may be back at the usage that it had. */
static void recall_previous(struct walk *walk)
{
    const struct cgroup_scan *previous = walk->choice->previous;

    root_find_count(walk->tree->root, "proc/vmstat", "oom_kill", &walk->scan.host_oom_kills);
    if (!previous)
        return;
    walk->scan.number = previous->number + 1;
    if (walk->scan.host_oom_kills == previous->host_oom_kills)
        walk->recalled = previous->memos;
}

struct cgroup_scan cgroup_scan(const struct cgroup_tree *tree, const struct cgroup_choice *choice,
                               cgroup_reader *reader, void *data, struct text *storage)
{
    struct walk walk = { tree, choice, reader, data };
    struct cgroup_scan *scan = &walk.scan;

    assert(!storage->length);
    walk.largest.limit = choice->largest ?: default_count(tree->root);
    walk.near_limit.limit = MAX(walk.largest.limit / 2, 1);
    walk.included.limit = MAX_INCLUDED;
    walk.judged.limit = walk.full.limit = walk.hurt.limit = MAX_JUDGED;
    scan->time = monotonic();
    recall_previous(&walk);
    visit(&walk, "/", NULL);
    move_to_scan(&walk.largest, scan, &scan->count, storage);
    move_to_scan(&walk.near_limit, scan, &scan->count, storage);
    move_to_scan(&walk.included, scan, &scan->count, storage);
    move_to_scan(&walk.judged, scan, &scan->unexported, storage);
    move_to_scan(&walk.full, scan, &scan->unexported, storage);
    move_to_scan(&walk.hurt, scan, &scan->unexported, storage);
    store_memos(scan, storage);
    scan->lists_all = !scan->over_limit && !scan->unreadable && !walk.has_unlisted &&
                      walk.judged.count < MAX_JUDGED;
    scan->lists_all_hurt = !scan->over_limit && !scan->unreadable && walk.hurt.count < MAX_JUDGED;
    scan->is_v1 = tree->is_v1;
    scan->is_of_container = is_below_the_root(tree);
    return *scan;
}
