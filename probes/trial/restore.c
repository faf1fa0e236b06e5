#include "probes/trial/restore.h"

#include "probes/trial/follow.h"
#include "probes/trial/move.h"

#define PATIENCE 10 /* seconds without progress */
#define RETRY_INTERVAL 0.25

/* The snapshot of a large database takes minutes. One may follow another within a second. */
#define LONGEST_FORK (30 * 60)
#define FORK_POLL_INTERVAL 0.02

struct restore_pass {
    size_t failed;
    enum step_result failure;         /* the latest */
    const struct trial_block *shared; /* one that a child maps too; or NULL */
};

/* Half of the room may be used up before it is read again. */
static bool has_room_to_collapse(struct mover *mover, double *spendable)
{
    if (mover->unchecked >= *spendable) {
        mover->unchecked = 0;
        *spendable = (watch_room(mover->watch).bytes - 2 * (double)mover->plan->host.thp_size) / 2;
    }
    return !(*spendable < 0);
}

static void put_back_all(struct mover *mover, enum displacement displacement,
                         struct restore_pass *pass)
{
    double spendable = 0;

    for (size_t i = 0; i < mover->plan->block_count; i++) {
        struct trial_block *block = &mover->plan->block[i];
        enum step_result result = STEP_NO_ROOM;

        if (block->displacement != displacement)
            continue;
        move_show_progress(mover, "Putting its pages back", i);
        if (displacement == COLLAPSED || has_room_to_collapse(mover, &spendable))
            result = block_put_back(mover, block);
        if (block->displacement == IN_PLACE)
            continue;
        pass->failed++;
        pass->failure = result;
        if (result == STEP_SHARED)
            pass->shared = block;
    }
}

/* Returns false if the child has not ended. */
static bool wait_for_child(struct mover *mover, const struct trial_block *shared, double deadline,
                           const volatile sig_atomic_t *gives_up)
{
    while (!*gives_up && monotonic() < deadline) {
        if (!block_is_shared(mover->plan, shared))
            return true;
        mover->progress(
            "Waiting for its child to end, to put its pages back; Ctrl-C twice gives up");
        usleep((useconds_t)(FORK_POLL_INTERVAL * 1e6));
    }
    return false;
}

static struct restore_pass put_back_patiently(struct mover *mover,
                                              const volatile sig_atomic_t *gives_up)
{
    const double fork_deadline = monotonic() + LONGEST_FORK;
    size_t fewest = SIZE_MAX;
    double deadline = 0;

    for (;;) {
        struct restore_pass pass = { 0 };

        /* Splits come first, since they may free the memory that collapses need. */
        follow_displaced_blocks(mover->plan);
        put_back_all(mover, COLLAPSED, &pass);
        put_back_all(mover, SPLIT, &pass);
        if (pass.shared && !wait_for_child(mover, pass.shared, fork_deadline, gives_up)) {
            pass.failure = STEP_SHARED;
            return pass;
        }
        if (pass.shared || pass.failed < fewest)
            deadline = monotonic() + PATIENCE;
        fewest = MIN(fewest, pass.failed);
        if (!pass.failed || monotonic() > deadline)
            return pass;
        if (!pass.shared)
            usleep((useconds_t)(RETRY_INTERVAL * 1e6));
    }
}

/* A hole that the service has written to since is no longer ours. */
static void measure_block(struct trial_plan *plan, const struct trial_block *block,
                          struct trial_traces *traces)
{
    const uint64_t size = plan->host.thp_size;
    struct block_state state;
    uint64_t holes;

    if (!block->was_moved || !plan_read_block(plan, block, &state))
        return;
    holes = size - state.resident;
    if (block->displacement == COLLAPSED)
        traces->still_huge += (double)size;
    if (block->displacement == SPLIT)
        traces->still_base += (double)size;
    if (state.zero_mapped > block->most_holes)
        traces->freed += (double)(state.zero_mapped - block->most_holes);
    if (holes < block->most_holes) {
        ssize_t zeroes =
            block_zero_bytes(&plan->reader, &plan->member[block->member].pagemap, block->address);

        traces->filled +=
            fmin((double)(block->most_holes - holes), zeroes < 0 ? 0 : (double)zeroes);
    }
}

struct trial_traces restore_blocks(struct mover *mover, double forced_huge,
                                   const volatile sig_atomic_t *gives_up)
{
    struct trial_plan *plan = mover->plan;
    struct restore_pass pass = put_back_patiently(mover, gives_up);
    struct trial_traces traces = { .strayed = mover->strayed };
    bool has_moved = false;

    for (size_t i = 0; i < plan->block_count; i++) {
        measure_block(plan, &plan->block[i], &traces);
        has_moved |= plan->block[i].was_moved;
    }
    FORMAT(traces.cause, "%s", step_explain(pass.failure));

    /* The kernel's own count would show a THP of ours that we have lost track of. */
    plan_survey(plan);
    if (has_moved && plan->forced_huge - forced_huge > traces.still_huge) {
        traces.still_huge = plan->forced_huge - forced_huge;
        if (!pass.failed)
            FORMAT(traces.cause, "%s", step_explain(STEP_REMAPPED));
    }
    return traces;
}

/* Twice what the plan allows, since the service writes and frees meanwhile. */
bool traces_are_negligible(const struct trial_traces *traces, double memory)
{
    return traces_unrestored(traces) == 0 &&
           fmax(traces->filled, traces->freed) <= 2 * LASTING_SHARE * memory;
}
