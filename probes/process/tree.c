#include "probes/process/tree.h"

void tree_list(struct root *root, struct process_list *tree, pid_t except, bool children_only)
{
    CLEANUP(process_list_free) struct process_list all = { 0 };
    pid_t parent = getpid();

    process_list_free(tree);
    process_list_read(root, NULL, &all);
    for (size_t next = 0;; parent = tree->process[next++].pid) {
        for (size_t i = 0; i < all.count; i++) {
            if (all.process[i].parent == parent && all.process[i].pid != except) {
                process_list_add(tree, &all.process[i]);
                all.process[i].parent =
                    -1; /* the listing is not atomic, so it could hold a cycle */
            }
        }
        if (children_only || next == tree->count)
            return;
    }
}

/* Only ordinary pages have a proportional count. Huge pages inherited over fork are taken to be
 * shared as much as the rest, and those of shared mappings to be the same ones in every process. */
double footprint_add(struct footprint_sum *sum, const struct smaps_sizes *sizes)
{
    double own = sizes->pss_anon > 0 ? sizes->pss_anon : or_zero(sizes->anon);
    double shared = or_zero(sizes->pss_shmem), private_hugetlb = or_zero(sizes->private_hugetlb);

    sum->anonymous += own;
    sum->anonymous_thp += own * or_zero(sizes->thp_anon) / fmax(sizes->anon, 1);
    sum->shared += shared;
    sum->shared_thp = fmax(sum->shared_thp, sizes->thp_shmem);
    sum->private_hugetlb += private_hugetlb;
    sum->shared_hugetlb = fmax(sum->shared_hugetlb, sizes->shared_hugetlb);
    return own + shared + private_hugetlb + or_zero(sizes->shared_hugetlb);
}

struct footprint footprint_of(const struct footprint_sum *sum)
{
    double shared = fmax(sum->shared, sum->shared_thp);
    double hugetlb = sum->private_hugetlb + sum->shared_hugetlb;

    return (struct footprint){ .total = sum->anonymous + shared + hugetlb,
                               .shared = shared,
                               .thp = sum->anonymous_thp + sum->shared_thp,
                               .hugetlb = hugetlb };
}

void tree_sample(struct root *root, const struct process_list *tree, struct peak *peak)
{
    const struct process *largest = NULL;
    struct footprint_sum sum = { 0 };
    double most = 0;

    for (size_t i = 0; i < tree->count; i++) {
        struct smaps_sizes sizes;
        int r = smaps_read_total(root, &tree->process[i], &sizes);
        double bytes = r < 0 ? 0 : footprint_add(&sum, &sizes);

        peak->denied |= r == -EACCES || r == -EPERM;
        if (bytes > most) {
            most = bytes;
            largest = &tree->process[i];
        }
    }
    if (!largest)
        return;
    peak->samples++;
    if (footprint_of(&sum).total >= peak->footprint.total) {
        peak->footprint = footprint_of(&sum);

        /* Identifying a program can read megabytes of it, and a sample is taken many times a
         * second. A program loads its libraries before it grows. */
        if (most > 2 * peak->identified_at || !streq(peak->name, largest->comm)) {
            if (runtime_find(root, largest, &peak->runtime) == 0)
                peak->identified_at = most;
            FORMAT(peak->name, "%s", largest->comm);
        }
    }
}
