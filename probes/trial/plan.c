#include "probes/trial/plan.h"

#include "probes/host/thp_policy.h"
#include "probes/process/tree.h"

static bool check_policy(struct trial_plan *plan, struct root *root, bool ignores_policy,
                         char *error)
{
    const struct thp_policy thp = thp_policy_read(root);
    const struct thp_mode policy = thp_anon_mode(&thp, plan->host.thp_size);

    if (!plan->host.thp_size || !*policy.mode)
        return set_error(error, "this kernel has no transparent huge pages that can be collapsed");
    FORMAT(plan->policy, "%s", policy.mode);

    /* MADV_COLLAPSE would not mind. */
    return ignores_policy || !streq(plan->policy, "never") ||
           set_error(error,
                     "%s is never; --ignore-policy tries huge pages on this service all "
                     "the same, and leaves that setting alone",
                     policy.file);
}

static void add_blocks(struct trial_plan *plan, struct member *member,
                       const struct private_mapping *mapping)
{
    uint64_t size = plan->host.thp_size;
    double seen = 0;
    struct block_pages pages;

    /* Most of a vast mapping may be empty, so stop when all its pages have been seen. */
    for (uint64_t at = roundup(mapping->start, size);
         at + size <= mapping->end && seen < mapping->anon && block_read(&member->map, at, &pages);
         at += size) {
        seen += (double)pages.resident;
        if (pages.shared || pages.swapped) {
            plan->left[pages.shared ? LEFT_FORKED : LEFT_SWAPPED] += (double)pages.resident;
        } else if (pages.resident) {
            *APPEND(member->block, member->block_count) = (struct trial_block){ at, true };
            plan->blocks++;
            plan->huge_blocks += pages.huge;
            plan->movable += (double)pages.resident;
            plan->added += (double)(size - pages.resident);
        }
    }
    plan->left[LEFT_TOO_SMALL] += fmax(0, mapping->anon - seen);
}

static bool add_member(struct trial_plan *plan, struct root *root, const struct process *process,
                       struct footprint_sum *sum, char *error)
{
    struct member member = { .process = *process, .thp_always = streq(plan->policy, "always") };
    int r = member_open(&member, root, &plan->host, error);
    double forked = plan->left[LEFT_FORKED];
    struct smaps_sizes total;

    if (r < 0 || smaps_read_total(root, process, &total) < 0 || !member_look(&member, root)) {
        bool has_ended = r == -ESRCH || !process_is_running(root, process);

        member_close(&member);
        return has_ended || (r == 0 && set_error(error, "%s", root->error));
    }
    footprint_add(sum, &total);
    plan->left[LEFT_SHARED] += or_zero(total.pss_shmem);
    plan->left[LEFT_HUGETLB] += or_zero(total.private_hugetlb);
    for (size_t i = 0; i < member.mapping_count; i++) {
        const struct private_mapping *mapping = &member.mapping[i];

        if (mapping->exclusion == NOT_EXCLUDED)
            add_blocks(plan, &member, mapping);
        else
            plan->left[mapping->exclusion] += mapping->anon;
    }
    /* Each of the processes that map a page counts only its share of it. */
    plan->left[LEFT_FORKED] =
        fmax(forked, plan->left[LEFT_FORKED] - or_zero(total.anon - total.pss_anon));
    *APPEND(plan->member, plan->member_count) = member;
    return true;
}

enum exclusion plan_main_exclusion(const struct trial_plan *plan)
{
    enum exclusion largest = LEFT_TOO_SMALL;

    for (enum exclusion i = 0; i < EXCLUSION_COUNT; i++)
        if (plan->left[i] > plan->left[largest])
            largest = i;
    return largest;
}

bool plan_make(struct trial_plan *plan, struct root *root, const struct process_list *processes,
               bool ignores_policy, char error[REASON_SIZE])
{
    struct footprint_sum sum = { 0 };
    struct footprint footprint;
    enum exclusion largest;

    host_read(root, &plan->host);
    if (!check_policy(plan, root, ignores_policy, error) ||
        !rehearse(root, &plan->host, &plan->rehearsal, error))
        return false;
    for (size_t i = 0; i < processes->count; i++) {
        const struct process *process = &processes->process[i];

        if (process->pid != getpid() && !process->is_kernel_thread &&
            !add_member(plan, root, process, &sum, error))
            return false;
    }
    if (!plan->member_count)
        return set_error(error, "it has no running process with memory of its own");
    footprint = footprint_of(&sum);
    plan->memory = footprint.total;
    plan->huge = footprint.thp;
    plan->left[LEFT_HUGETLB] += sum.shared_hugetlb;
    largest = plan_main_exclusion(plan);
    if (plan->blocks && plan->movable + plan->added >= LEAST_MOVED * (plan->memory + plan->added))
        return true;
    return set_error(error, "%s of its %s can be moved: %s %s",
                     plan->blocks ? "under a tenth" : "none", show_bytes(plan->memory).text,
                     show_bytes(fmin(plan->left[largest], plan->memory)).text,
                     exclusion_names[largest].words);
}

bool plan_look(struct trial_plan *plan, struct root *root)
{
    bool any = false;

    for (size_t i = 0; i < plan->member_count; i++) {
        struct member *member = &plan->member[i];

        if (!member->block_count)
            continue;
        plan->memory -= member->anon;
        plan->huge -= member->huge;
        any |= member_look(member, root);
        plan->memory += member->anon;
        plan->huge += member->huge;
    }
    return any;
}

void plan_free(struct trial_plan *plan)
{
    for (size_t i = 0; i < plan->member_count; i++)
        member_close(&plan->member[i]);
    free(plan->member);
}
