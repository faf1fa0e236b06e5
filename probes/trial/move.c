#include "probes/trial/move.h"

#include "probes/trial/follow.h"

#define CHECK_INTERVAL 0.1 /* seconds */
#define MOST_REFUSALS 8    /* in a row, for want of a free huge page */
#define BLOCKS_PER_PROGRESS 16

bool move_may_go_on(struct mover *mover, char why[REASON_SIZE])
{
    if (*mover->interrupted)
        return set_error(why, "interrupted");
    if (mover->longest_pause > mover->max_pause)
        return set_error(why, "one step took %s, longer than --max-pause",
                         show_seconds(mover->longest_pause).text);
    if (monotonic() - mover->checked < CHECK_INTERVAL &&
        mover->unchecked < mover->watch->reserve / 4)
        return true;
    mover->checked = monotonic();
    mover->unchecked = 0;
    return watch_allows(mover->watch, mover->filled, why);
}

void move_show_progress(const struct mover *mover, const char *doing, size_t done)
{
    char line[160];

    if (done % BLOCKS_PER_PROGRESS)
        return;
    FORMAT(line, "%s, %zu%%", doing, 100 * done / mover->plan->block_count);
    mover->progress(line);
}

/* Whether the next block would fare no better, or would be one more that cannot be put back. */
static bool ends_trial(const struct trial_block *block, enum step_result result)
{
    return result == STEP_NO_CHARGE || result == STEP_STRAYED ||
           (result == STEP_PROTECTED && block->displacement == SPLIT);
}

bool move_all(struct mover *mover, bool to_huge, double deadline, const char *doing,
              char why[REASON_SIZE])
{
    struct trial_plan *plan = mover->plan;
    size_t refusals = 0;

    follow_displaced_blocks(plan);
    for (size_t i = 0; i < plan->block_count; i++) {
        enum step_result result;

        if (!move_may_go_on(mover, why) || monotonic() > deadline)
            return false;
        move_show_progress(mover, doing, i);
        result = block_move(mover, &plan->block[i], to_huge);
        refusals = result == STEP_NO_HUGE_PAGE ? refusals + 1 : 0;
        if (refusals == MOST_REFUSALS || ends_trial(&plan->block[i], result))
            return set_error(why, "%s", step_explain(result));
    }
    return true;
}
