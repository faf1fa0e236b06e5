#include "probes/process/rounds.h"

#include "probes/process/round_name.h"
#include "probes/process/smaps.h"

#define READ_ATTEMPTS 3

/* What some rounds hold together, in bytes. A size is NAN while one exits, and thp_anon also
 * without the right to trace them. */
struct round_memory {
    double anon, thp_anon, hugetlb;
    uint64_t faults;
};
static const struct round_memory unknown_memory = { NAN, NAN, NAN };

int process_find_rounds(struct root *root, struct process_list *rounds)
{
    return process_list_read(root, ROUND_PROCESS_NAME, rounds);
}

/* Under v1 an exiting process shows the root cgroup, so then its parent's is taken. */
static bool is_in_cgroup(struct root *root, const struct process *round, const char *cgroup)
{
    char path[CGROUP_PATH_SIZE], cleaned[CGROUP_PATH_SIZE];

    process_read_cgroup(root, round->pid, path);
    if (!process_is_running(root, round))
        process_read_cgroup(root, round->parent, path);
    CLEAN_COPY(cleaned, path);
    return cgroup_contains(cgroup, cleaned);
}

static struct round_memory read_memory(struct root *root, const struct process_list *rounds,
                                       bool with_thps)
{
    struct round_memory held = { 0 };

    for (size_t i = 0; i < rounds->count; i++) {
        struct process_memory memory = process_read_memory(root, rounds->process[i].pid);
        struct smaps_sizes sizes = { .thp_anon = NAN };
        struct process round;

        if (process_read(root, rounds->process[i].pid, &round) < 0 || round.has_exited ||
            !process_list_has(rounds, &round))
            continue;
        if (with_thps)
            smaps_read_total(root, &round, &sizes);
        held.faults += round.faults;
        held.anon += memory.anon;
        held.thp_anon += sizes.thp_anon;
        held.hugetlb += memory.hugetlb;
    }
    return held;
}

/* The kernel's counts are approximate, so a difference can be a little below 0. */
static void subtract(double *bytes, double part)
{
    *bytes = *bytes < part ? 0 : *bytes - part;
}

static void subtract_rounds(struct cgroup *cgroup, const struct round_memory *held)
{
    subtract(&cgroup->usage, held->anon);
    subtract(&cgroup->anon, held->anon);
    subtract(&cgroup->anon_lru, held->anon);
    subtract(&cgroup->thp_anon, held->thp_anon);
    subtract(&cgroup->hugetlb, held->hugetlb);
}

/* The rounds are read before and after the cgroup, and must not have changed in between. */
static int read_without_rounds(void *data, const struct cgroup_tree *tree, const char *path,
                               struct cgroup *cgroup)
{
    CLEANUP(process_list_free) struct process_list inside = { 0 };
    const struct process_list *rounds = data;
    int r = 0;

    for (size_t i = 0; i < rounds->count; i++)
        if (is_in_cgroup(tree->root, &rounds->process[i], cgroup->path))
            process_list_add(&inside, &rounds->process[i]);
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct round_memory before = read_memory(tree->root, &inside, true), after;

        r = cgroup_read(tree, path, cgroup);
        after = read_memory(tree->root, &inside, false);
        if (after.faults == before.faults && after.anon == before.anon &&
            after.hugetlb == before.hugetlb) {
            subtract_rounds(cgroup, &before);
            return r;
        }
    }
    subtract_rounds(cgroup, &unknown_memory);
    return r;
}

int scan_cgroups_without_rounds(struct root *root, const struct cgroup_choice *choice,
                                struct text *storage, struct cgroup_scan *scan)
{
    CLEANUP(process_list_free) struct process_list before = { 0 }, after = { 0 };
    struct cgroup_tree tree;
    int r = cgroup_tree_find(&tree, root);

    if (r < 0)
        return r;
    process_find_rounds(root, &before);
    *scan = cgroup_scan(&tree, choice, read_without_rounds, &before, storage);

    /* It is not known how much a round that began meanwhile held when its cgroup was read. */
    process_find_rounds(root, &after);
    for (size_t i = 0; i < after.count; i++) {
        if (process_list_has(&before, &after.process[i]))
            continue;
        for (size_t k = 0; k < scan->count; k++)
            if (is_in_cgroup(root, &after.process[i], scan->cgroup[k].path))
                subtract_rounds(&scan->cgroup[k], &unknown_memory);
    }
    return 0;
}
