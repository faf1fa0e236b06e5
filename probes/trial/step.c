#include "probes/trial/step.h"

#define SHORTEST_REST 0.002 /* seconds; shorter ones are saved up */
#define LONGEST_REST 0.5
#define TRIES 3 /* a page may be locked, or have a passing reference */

const char *step_explain(enum step_result result)
{
    static const char *const words[] = {
        [STEP_DONE] = "",
        [STEP_SHARED] = "it forked, and its memory is shared with the child",
        [STEP_REMAPPED] = "it keeps moving its mappings",
        [STEP_LOCKED] = "it has locked that memory meanwhile",
        [STEP_OPTED_OUT] = "it has opted out of huge pages or changed that mapping meanwhile",
        [STEP_PROTECTED] = ("this kernel collapses a block only once the service has written to it "
                            "since its last fork"),
        [STEP_PINNED] = "its pages are pinned or swapped out",
        [STEP_NO_CHARGE] = "its cgroup has no room for a huge page",
        [STEP_NO_HUGE_PAGE] = "the host has no huge page to give",
        [STEP_NO_ROOM] = "memory is short",
        [STEP_STRAYED] = "a collapse took a huge page from another NUMA node",
    };

    return words[result];
}

/* The service gets at least as long without a step as with one. Returns a negative errno. */
static int advise(struct mover *mover, const struct trial_block *block, uint64_t address,
                  uint64_t length, int advice)
{
    double start = monotonic(), seconds;
    int r = member_advise(&mover->plan->member[block->member], address, length, advice);

    seconds = monotonic() - start;
    mover->longest_pause = fmax(mover->longest_pause, seconds);
    mover->watch->own += seconds;
    mover->rest_owed += seconds;
    if (mover->rest_owed >= SHORTEST_REST) {
        usleep((useconds_t)(fmin(mover->rest_owed, LONGEST_REST) * 1e6));
        mover->rest_owed = 0;
    }
    return r;
}

/* These two update the state. A process that has ended needs nothing more. */

static enum step_result collapse(struct mover *mover, struct trial_block *block,
                                 struct block_state *state)
{
    const uint64_t size = mover->plan->host.thp_size;
    const int node = state->node;
    int r = -EAGAIN;

    mover->unchecked += (double)(size - state->resident);
    for (int tries = 0; r == -EAGAIN && tries < TRIES; tries++)
        r = advise(mover, block, block->address, size, MADV_COLLAPSE);
    if (!plan_read_block(mover->plan, block, state))
        return STEP_DONE;
    if (r == 0 && state->thp_page && node != NO_NODE && state->node != node) {
        mover->strayed += (double)size;
        return STEP_STRAYED;
    }
    switch (-r) {
    case 0:
        return STEP_DONE;
    case EBUSY:
        return STEP_NO_CHARGE;
    case ENOMEM:
        return state->resident ? STEP_NO_HUGE_PAGE : STEP_REMAPPED;
    case EINVAL:
        return mover->plan->rehearsal.collapses_protected ? STEP_OPTED_OUT : STEP_PROTECTED;
    default:
        return STEP_PINNED;
    }
}

/* Advice on one page of a THP makes the kernel split it. It does not report a split that fails. */
static enum step_result split(struct mover *mover, const struct trial_block *block,
                              struct block_state *state)
{
    for (int tries = 0; state->thp_page; tries++) {
        int r;

        if (state->is_shared)
            return STEP_SHARED;
        if (tries == TRIES)
            return STEP_PINNED;
        r = advise(mover, block, state->thp_page, mover->plan->host.page_size, MADV_COLD);
        if (r == -EINVAL)
            return STEP_LOCKED;
        if (r == -ENOMEM)
            return STEP_REMAPPED;
        if (!plan_read_block(mover->plan, block, state))
            break;
    }
    return STEP_DONE;
}

static const struct private_mapping *movable_mapping(const struct trial_plan *plan,
                                                     const struct trial_block *block)
{
    const struct private_mapping *mapping =
        member_mapping(&plan->member[block->member], block->address, plan->host.thp_size);

    return mapping && mapping->exclusion == NOT_EXCLUDED ? mapping : NULL;
}

static enum step_result collapse_again(struct mover *mover, struct trial_block *block,
                                       struct block_state *state)
{
    const uint64_t size = mover->plan->host.thp_size;
    const bool has_holes = state->resident + state->zero_mapped < size && !state->is_swapped;

    /* Freeing a part of a THP, or moving it off its alignment, would have split it without us. */
    if (state->backing == BLOCK_HUGE || has_holes || state->is_lazily_freed ||
        block->address % size)
        return STEP_DONE;
    if (state->is_shared)
        return STEP_SHARED;
    if (state->is_swapped)
        return STEP_PINNED;
    return collapse(mover, block, state);
}

static enum step_result put_back(struct mover *mover, struct trial_block *block,
                                 struct block_state *state)
{
    enum step_result result;

    if (block->frame && !block_has_frames(&mover->plan->reader, block->frame))
        return STEP_REMAPPED;
    result = block->displacement == COLLAPSED ? split(mover, block, state)
                                              : collapse_again(mover, block, state);
    if (result != STEP_DONE && result != STEP_STRAYED)
        return result;
    if (block->displacement == COLLAPSED && mover->plan->rehearsal.frees_zeroes)
        mover->filled -= (double)block->holes;
    block->displacement = IN_PLACE;
    return result;
}

enum step_result block_put_back(struct mover *mover, struct trial_block *block)
{
    struct block_state state;

    if (block->displacement != IN_PLACE && plan_read_block(mover->plan, block, &state))
        return put_back(mover, block, &state);
    block->displacement = IN_PLACE;
    return STEP_DONE;
}

static enum step_result make_huge(struct mover *mover, struct trial_block *block,
                                  struct block_state *state)
{
    const uint64_t holes = mover->plan->host.thp_size - state->resident;
    enum step_result result;

    /* The service may have freed a part of it since the plan was made. */
    if (holes && mover->filled + (double)holes > mover->plan->most_filled)
        return STEP_DONE;
    result = collapse(mover, block, state);
    if (result != STEP_DONE && result != STEP_STRAYED)
        return result;
    block->displacement = COLLAPSED;
    block->frame = state->thp_frame ?: UNSEEN_FRAME;
    block->holes = holes;
    block->most_holes = MAX(block->most_holes, holes);
    mover->filled += (double)holes;
    return result;
}

static enum step_result make_base(struct mover *mover, struct trial_block *block,
                                  struct block_state *state)
{
    const uint64_t frame = state->thp_frame;
    enum step_result result = split(mover, block, state);

    if (result == STEP_DONE) {
        block->displacement = SPLIT;
        block->frame = frame;
    }
    return result;
}

/* Nothing shows whether a block is write-protected. Where that would keep it from being collapsed
 * again, trying it at once finds out at the price of one block. */
static enum step_result prove_and_make_base(struct mover *mover, struct trial_block *block,
                                            struct block_state *state)
{
    enum step_result result = make_base(mover, block, state);

    if (result != STEP_DONE || block->is_proven || mover->plan->rehearsal.collapses_protected)
        return result;
    result = put_back(mover, block, state);
    if (result != STEP_DONE || state->backing != BLOCK_HUGE)
        return result;
    block->is_proven = true;
    return make_base(mover, block, state);
}

enum step_result block_move(struct mover *mover, struct trial_block *block, bool to_huge)
{
    const enum displacement wanted = to_huge ? COLLAPSED : SPLIT;
    const struct private_mapping *mapping;
    struct block_state state;

    if (!plan_read_block(mover->plan, block, &state))
        return STEP_DONE;
    if (block->displacement == wanted && (state.backing == BLOCK_HUGE) == to_huge)
        return STEP_DONE;
    if (block->displacement != IN_PLACE) {
        enum step_result result = put_back(mover, block, &state);

        if (result != STEP_DONE)
            return result;
    }
    mapping = movable_mapping(mover->plan, block);
    if (!mapping || block->address % mover->plan->host.thp_size || !state.resident ||
        block_exclusion(&state) != NOT_EXCLUDED || (state.backing == BLOCK_HUGE) == to_huge)
        return STEP_DONE;
    block->was_moved = true;
    block->asks_for_thp = mapping->asks_for_thp;
    return to_huge ? make_huge(mover, block, &state) : prove_and_make_base(mover, block, &state);
}
