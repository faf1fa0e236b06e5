#include "probes/trial/plan.h"

#include <linux/capability.h>
#include <sys/resource.h>

#include "lib/privileges.h"
#include "probes/host/thp_policy.h"
#include "probes/process/tree.h"

#define FORK_SAMPLES 16

static bool check_policy(struct trial_plan *plan, bool ignores_policy, char *error)
{
    const struct thp_policy thp = thp_policy_read(plan->root);
    const struct thp_mode policy = thp_anon_mode(&thp, plan->host.thp_size);

    if (!plan->host.thp_size || !*policy.mode)
        return set_error(error, "this kernel has no transparent huge pages that can be collapsed");
    plan->thp_always = thp_grant(policy.mode) == GRANT_ALWAYS;

    /* MADV_COLLAPSE would not mind. */
    return ignores_policy || !streq(policy.mode, "never") ||
           set_error(error,
                     "%s is never; --ignore-policy tries huge pages on this service all "
                     "the same, and leaves that setting alone",
                     policy.file);
}

/* We read a process through /proc, and move its pages by its pid. Both must mean the same one. */
static bool check_pid_namespace(struct root *root, char *error)
{
    struct process self;

    return (process_read(root, PROCESS_SELF, &self) == 0 && self.pid == getpid()) ||
           set_error(error, "/proc belongs to another PID namespace than thpmon");
}

static void raise_file_limit(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

bool plan_open(struct trial_plan *plan, struct root *root, bool ignores_policy,
               char error[REASON_SIZE])
{
    plan->root = root;
    host_read(root, &plan->host);
    raise_file_limit();
    if (!check_policy(plan, ignores_policy, error) || !check_pid_namespace(root, error))
        return false;
    if (!has_capability(CAP_SYS_ADMIN))
        return set_error(error, "seeing what backs its pages takes CAP_SYS_ADMIN, and moving them "
                                "CAP_SYS_NICE and CAP_SYS_PTRACE, so run it as root");
    if (block_reader_open(&plan->reader, root, plan->host.thp_size) < 0)
        return set_error(error, "%s", root->error);
    return rehearse(root, &plan->host, &plan->reader, &plan->rehearsal, error);
}

enum exclusion block_exclusion(const struct block_state *state)
{
    if (state->is_shared)
        return LEFT_FORKED;
    if (state->is_swapped)
        return LEFT_SWAPPED;
    if (state->is_lazily_freed)
        return LEFT_LAZILY_FREED;
    if (state->backing == BLOCK_MIXED)
        return LEFT_SMALLER_THPS;
    return state->node == NO_NODE ? LEFT_SEVERAL_NODES : NOT_EXCLUDED;
}

/* Call it right after the block was read. */
static void add_block(struct trial_plan *plan, struct trial_block block,
                      const struct block_state *state)
{
    const uint64_t size = plan->host.thp_size, holes = size - state->resident;
    const bool frees_zeroes = plan->rehearsal.frees_zeroes;
    enum exclusion exclusion = block_exclusion(state);
    ssize_t zeroes = 0;

    block.was_huge = state->backing == BLOCK_HUGE;
    block.resident = state->resident;
    if (exclusion == NOT_EXCLUDED && (frees_zeroes || block.was_huge))
        zeroes =
            block_zero_bytes(&plan->reader, &plan->member[block.member].pagemap, block.address);
    if (!state->is_shared)
        plan->holes += (double)holes;
    if (block.was_huge && zeroes > 0 && (uint64_t)zeroes < size)
        plan->thp_zeroes += (double)zeroes;

    /* A split leaves nothing of a THP of zeroes that could be collapsed again. */
    if (zeroes < 0 || (frees_zeroes && (uint64_t)zeroes == state->resident))
        exclusion = LEFT_ZEROES;
    if (exclusion == LEFT_FORKED)
        plan->forked_block = block;
    if (exclusion != NOT_EXCLUDED) {
        plan->left[exclusion] += (double)state->resident;
        return;
    }
    block.zeroes = frees_zeroes ? (uint64_t)zeroes : 0;
    block.fill = block.was_huge ? block.zeroes : holes;
    plan->has_node[state->node % MAX_NODES] = true;
    plan->member[block.member].has_blocks = true;
    *APPEND(plan->block, plan->block_count) = block;
}

static void add_blocks(struct trial_plan *plan, size_t member,
                       const struct private_mapping *mapping)
{
    struct block_walk walk = block_walk_new(&plan->reader, mapping->start, mapping->end);
    struct pagemap *pagemap = &plan->member[member].pagemap;
    struct trial_block block = { member };
    double in_blocks = 0, in_edges = 0;
    struct block_state state;

    while (block_walk_next(&walk, pagemap, mapping->anon - in_blocks - in_edges, &block.address)) {
        if (block.address < mapping->start || block.address + plan->host.thp_size > mapping->end) {
            if (block_read_entries(&plan->reader, pagemap, block.address))
                in_edges += (double)block_mapped_between(&plan->reader, block.address,
                                                         mapping->start, mapping->end);
        } else if (!plan_read_block(plan, &block, &state)) {
            break;
        } else if (state.resident) {
            in_blocks += (double)state.resident;
            add_block(plan, block, &state);
        }
    }
    plan->left[LEFT_TOO_SMALL] += fmax(0, mapping->anon - in_blocks);
}

static bool add_member(struct trial_plan *plan, const struct process *process,
                       struct footprint_sum *sum, char *error)
{
    struct member member = { .process = *process, .thp_always = plan->thp_always };
    int r = member_open(&member, plan->root, plan->host.thp_size, error);
    double forked = plan->left[LEFT_FORKED];
    size_t index = plan->member_count;
    struct smaps_sizes total;

    if (r == 0) {
        r = smaps_read_total(plan->root, process, &total) ?: member_survey(&member, plan->root);
        set_error(error, "%s", plan->root->error);
    }
    if (r != 0) {
        member_close(&member);
        return r == -ESRCH;
    }
    *APPEND(plan->member, plan->member_count) = member;
    footprint_add(sum, &total);
    plan->left[LEFT_SHARED] += or_zero(total.pss_shmem);
    plan->left[LEFT_HUGETLB] += or_zero(total.private_hugetlb);
    for (size_t i = 0; i < member.mapping_count; i++) {
        const struct private_mapping *mapping = &member.mapping[i];

        if (mapping->exclusion != NOT_EXCLUDED)
            plan->left[mapping->exclusion] += mapping->anon;
        else if (mapping->anon > 0)
            add_blocks(plan, index, mapping);
    }
    /* Each of the processes that map a page counts only its share of it. */
    plan->left[LEFT_FORKED] =
        fmax(forked, plan->left[LEFT_FORKED] - or_zero(total.anon - total.pss_anon));
    if (!plan->member[index].has_blocks && plan->forked_block.member != index)
        pagemap_close(&plan->member[index].pagemap);
    return true;
}

static void drop_members(struct trial_plan *plan)
{
    for (size_t i = 0; i < plan->member_count; i++)
        member_close(&plan->member[i]);
    free(plan->member);
    free(plan->block);
    *plan = (struct trial_plan){ plan->root, plan->host, plan->thp_always, plan->rehearsal,
                                 plan->reader };
}

bool plan_gather(struct trial_plan *plan, const struct process_list *processes,
                 char error[REASON_SIZE])
{
    struct footprint_sum sum = { 0 };

    drop_members(plan);
    for (size_t i = 0; i < processes->count; i++) {
        const struct process *process = &processes->process[i];

        if (process->pid != getpid() && !process->is_kernel_thread &&
            !add_member(plan, process, &sum, error))
            return false;
    }
    plan->memory = footprint_of(&sum).total;
    plan->huge = footprint_of(&sum).thp;
    plan->left[LEFT_HUGETLB] += sum.shared_hugetlb;
    for (size_t i = 0; i < plan->member_count; i++)
        plan->forced_huge += plan->member[i].forced_huge;
    return plan->member_count ||
           set_error(error, "it has no running process with memory of its own");
}

static int fullest_first(const void *a, const void *b)
{
    const struct trial_block *left = a, *right = b;
    const uint64_t keys[][2] = { { left->fill, right->fill },
                                 { left->zeroes, right->zeroes },
                                 { left->member, right->member },
                                 { left->address, right->address } };

    for (size_t i = 0; i < LENGTH(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static bool refuse_too_little(const struct trial_plan *plan, char *error)
{
    enum exclusion largest = LEFT_TOO_SMALL;
    char holes[REASON_SIZE] = "";

    for (enum exclusion i = 0; i < EXCLUSION_COUNT; i++)
        if (plan->left[i] > plan->left[largest])
            largest = i;
    if (largest == LEFT_SPARSE)
        FORMAT(holes, " (%s here). A restart on huge pages would add %s",
               show_bytes(plan->most_filled).text, show_bytes(plan->holes).text);
    return set_error(error, "%s of its %s can be moved: %s %s%s",
                     plan->block_count ? "under a tenth" : "none", show_bytes(plan->memory).text,
                     show_bytes(fmin(plan->left[largest], plan->memory)).text,
                     exclusion_names[largest].words, holes);
}

bool plan_choose(struct trial_plan *plan, double most_filled, char error[REASON_SIZE])
{
    const double lasting = LASTING_SHARE * plan->memory;
    double filled = 0, freed = 0;
    size_t kept = 0;

    plan->most_filled = plan->rehearsal.frees_zeroes ? most_filled : fmin(most_filled, lasting);
    if (plan->block_count)
        qsort(plan->block, plan->block_count, sizeof *plan->block, fullest_first);
    for (size_t i = 0; i < plan->block_count; i++) {
        const struct trial_block *block = &plan->block[i];
        const double lost = block->was_huge ? 0 : (double)block->zeroes;
        const double resident = (double)block->resident;

        if (freed + lost > lasting) {
            plan->left[LEFT_ZEROES] += resident;
        } else if (filled + (double)block->fill > plan->most_filled) {
            plan->left[block->was_huge ? LEFT_ZEROES : LEFT_SPARSE] += resident;
        } else {
            freed += lost;
            filled += (double)block->fill;
            plan->movable += resident;
            plan->movable_huge += block->was_huge ? resident : 0;
            plan->added += (double)(plan->host.thp_size - block->resident);
            plan->block[kept++] = *block;
        }
    }
    plan->block_count = kept;
    return (kept && plan->movable >= LEAST_MOVED * plan->memory) || refuse_too_little(plan, error);
}

void plan_free(struct trial_plan *plan)
{
    drop_members(plan);
    block_reader_close(&plan->reader);
}

bool plan_survey(struct trial_plan *plan)
{
    bool any_runs = false;

    for (size_t i = 0; i < plan->member_count; i++) {
        struct member *member = &plan->member[i];
        const struct member before = *member;

        if (!member->has_blocks)
            continue;
        any_runs |= member_survey(member, plan->root) != -ESRCH;
        plan->memory += member->anon - before.anon;
        plan->huge += member->huge - before.huge;
        plan->forced_huge += member->forced_huge - before.forced_huge;
    }
    return any_runs;
}

bool plan_read_block(struct trial_plan *plan, const struct trial_block *block,
                     struct block_state *state)
{
    return block_read(&plan->reader, &plan->member[block->member].pagemap, block->address, state);
}

bool block_is_shared(struct trial_plan *plan, const struct trial_block *block)
{
    struct block_state state;

    return plan_read_block(plan, block, &state) && state.is_shared;
}

bool plan_is_forked(struct trial_plan *plan)
{
    const size_t samples = MIN(FORK_SAMPLES, plan->block_count);
    size_t shared = 0;

    for (size_t i = 0; i < samples && 4 * shared <= samples; i++)
        shared += block_is_shared(plan, &plan->block[i * plan->block_count / samples]);
    return 4 * shared > samples;
}
