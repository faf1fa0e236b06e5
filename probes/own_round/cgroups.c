#include "probes/own_round/cgroups.h"

#include "probes/own_round/usage.h"
#include "probes/process/round.h"
#include "probes/process/smaps.h"

#define SCAN_ATTEMPTS 2
#define READ_ATTEMPTS 10
#define READ_PAUSE_MICROSECONDS 20000

/* What some rounds hold together, in bytes. A size is NAN while one exits, and thp_anon also
 * without the right to trace them. */
struct round_memory {
    double anon, thp_anon, hugetlb;
    uint64_t faults;
};
static const struct round_memory unknown_memory = { NAN, NAN, NAN };

struct known_rounds {
    bool siblings_only;
    struct process_list list;
};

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

static void subtract_rounds(struct cgroup *cgroup, const struct round_memory *held)
{
    subtract_round(&cgroup->usage, held->anon);
    subtract_round(&cgroup->anon, held->anon);
    subtract_round(&cgroup->anon_lru, held->anon);
    subtract_round(&cgroup->thp_anon, held->thp_anon);
    subtract_round(&cgroup->hugetlb, held->hugetlb);
}

/* The rounds are read before and after the cgroup, and must not have changed in between. */
static int read_without_rounds(void *data, const struct cgroup_tree *tree, const char *path,
                               struct cgroup *cgroup)
{
    CLEANUP(process_list_free) struct process_list inside = { 0 };
    const struct known_rounds *rounds = data;
    int r = 0;

    for (size_t i = 0; i < rounds->list.count; i++)
        if (is_in_cgroup(tree->root, &rounds->list.process[i], path))
            process_list_add(&inside, &rounds->list.process[i]);
    if (!inside.count)
        return cgroup_read_rest(tree, path, cgroup);
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct round_memory before = read_memory(tree->root, &inside, true), after;

        r = cgroup_read(tree, path, cgroup);
        after = read_memory(tree->root, &inside, false);
        if (after.faults == before.faults && after.anon == before.anon &&
            after.hugetlb == before.hugetlb) {
            subtract_rounds(cgroup, &before);
            return r;
        }
        if (root_is_live(tree->root))
            usleep(READ_PAUSE_MICROSECONDS);
    }
    subtract_rounds(cgroup, &unknown_memory);
    return r;
}

/* How much a round that began during the scan held when its cgroup was read is not known. Finds the
 * rounds again, and returns whether that has made any size unknown. */
static bool allow_for_new_rounds(const struct cgroup_tree *tree, struct known_rounds *rounds,
                                 struct cgroup_scan *scan)
{
    CLEANUP(process_list_free) struct process_list earlier = rounds->list;
    bool spoiled = false;

    rounds->list = (struct process_list){ 0 };
    rounds_find(tree->root, rounds->siblings_only, &rounds->list);
    for (size_t i = 0; i < rounds->list.count; i++) {
        const struct process *round = &rounds->list.process[i];

        for (size_t k = 0; k < scan->count + scan->unexported && !process_list_has(&earlier, round);
             k++) {
            if (is_in_cgroup(tree->root, round, scan->cgroup[k].path)) {
                subtract_rounds(&scan->cgroup[k], &unknown_memory);
                spoiled = true;
            }
        }
    }
    return spoiled;
}

int scan_cgroups_without_rounds(struct root *root, const struct cgroup_choice *choice,
                                struct text *storage, struct cgroup_scan *scan)
{
    struct known_rounds rounds = { choice->sibling_rounds_only };
    struct cgroup_tree tree;
    int r = cgroup_tree_find(&tree, root);

    if (r < 0)
        return r;
    rounds_find(root, rounds.siblings_only, &rounds.list);
    for (int attempt = 0; attempt < SCAN_ATTEMPTS; attempt++) {
        storage->length = 0;
        *scan = cgroup_scan(&tree, choice, read_without_rounds, &rounds, storage);
        if (!allow_for_new_rounds(&tree, &rounds, scan))
            break;
    }
    process_list_free(&rounds.list);
    return 0;
}
