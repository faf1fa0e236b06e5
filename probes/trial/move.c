#include "probes/trial/move.h"

#define CHECK_INTERVAL 0.1 /* seconds */
#define SHORTEST_REST 0.002
#define TRIES 3         /* a page may be locked or have a passing reference */
#define MOST_REFUSALS 8 /* in a row, for want of a free huge page */
#define PATIENCE 10     /* seconds without progress in putting back, as for a fork to end */

#define FOR_BLOCKS(member, block, plan)                                                            \
    for (struct member * (member) = (plan)->member;                                                \
         (member) < (plan)->member + (plan)->member_count; (member)++)                             \
        for (size_t at_ = 0; at_ < (member)->block_count && ((block) = &(member)->block[at_]);     \
             at_++)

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
    return watch_allows(mover->watch, why);
}

/* The service gets at least as long without a step as with one. */
static int step(struct mover *mover, const struct member *member, uint64_t address, bool to_huge)
{
    const struct host *host = &mover->plan->host;
    double start = monotonic(), seconds;
    /* Advice on a part of a THP makes the kernel split it. */
    int r = to_huge ? member_advise(member, address, host->thp_size, MADV_COLLAPSE)
                    : member_advise(member, address, host->page_size, MADV_COLD);

    seconds = monotonic() - start;
    mover->longest_pause = fmax(mover->longest_pause, seconds);
    mover->watch->own += seconds;
    mover->owed += seconds;
    if (mover->owed >= SHORTEST_REST) {
        usleep((useconds_t)(fmin(mover->owed, 0.5) * 1e6));
        mover->owed = 0;
    }
    return r;
}

/* Returns 0 if there is nothing more to do for the block, which may be empty or gone. -EMLINK is
 * for one that is shared. */
static int move_block(struct mover *mover, struct member *member, struct trial_block *block,
                      bool to_huge)
{
    int r = -EAGAIN;

    for (int tries = 0;; tries++) {
        struct block_pages pages;

        if (!block_read(&member->map, block->address, &pages) || pages.huge == to_huge)
            return 0;
        /* Our own split leaves a THP of zeroes mapped to the zero page. What the service has freed
         * is not mapped at all. */
        if (!pages.resident && !(to_huge && pages.mapped && block->origin != UNTOUCHED))
            return 0;
        if (pages.shared)
            return -EMLINK;
        if (pages.swapped || r != -EAGAIN || tries == TRIES)
            return r;
        if (block->origin == UNTOUCHED)
            block->origin = pages.huge ? FOUND_HUGE : FOUND_BASE;
        if (to_huge)
            mover->unchecked += (double)(mover->plan->host.thp_size - pages.resident);
        /* A split that fails is not reported. */
        r = step(mover, member, block->address, to_huge) ?: -EAGAIN;
    }
}

static const char *explain(int r)
{
    switch (-r) {
    case EMLINK:
        return "it forked, and its memory is shared with the child";
    case EBUSY:
        return "its cgroup has no room for a huge page";
    case ENOSPC:
        return "memory is short";
    case ENOMEM:
        return "the host has no huge page to give";
    case EINVAL:
        return "it has opted out or locked its memory, or a split freed pages that held only "
               "zeroes";
    case EAGAIN:
        return "its pages are pinned or swapped out";
    default:
        return strerror(-r);
    }
}

static void show_share(const struct mover *mover, const char *doing, size_t done)
{
    char line[160];

    if (done % 16)
        return;
    FORMAT(line, "%s, %zu%%", doing, 100 * done / mover->plan->blocks);
    mover->progress(line);
}

enum move_end move_all(struct mover *mover, bool to_huge, double deadline, const char *doing,
                       char why[REASON_SIZE])
{
    size_t done = 0, refusals = 0, shared = 0;
    struct trial_block *block;

    FOR_BLOCKS(member, block, mover->plan)
    {
        int r;

        if (!move_may_go_on(mover, why))
            return MOVE_STOPPED;
        if (monotonic() > deadline)
            return MOVE_LATE;
        show_share(mover, doing, done++);
        r = block->allowed ? move_block(mover, member, block, to_huge) : 0;
        refusals = r == -ENOMEM ? refusals + 1 : 0;
        shared += r == -EMLINK;
        if (r == -EBUSY || refusals == MOST_REFUSALS || shared > mover->plan->blocks / 4) {
            set_error(why, "%s", explain(r));
            return MOVE_STOPPED;
        }
    }
    return MOVE_DONE;
}

static int put_back(struct mover *mover, struct member *member, struct trial_block *block)
{
    double size = (double)mover->plan->host.thp_size;
    const char *where;

    if (block->origin == FOUND_BASE)
        return move_block(mover, member, block, false);
    /* What has opted out since, or is mapped anew in another way, is meant to be on base pages. */
    if (!block->allowed)
        return 0;
    if (mover->unchecked >= mover->spendable) {
        mover->unchecked = 0;
        mover->spendable = (watch_room(mover->watch, &where) - 2 * size) / 2;
    }
    return mover->spendable < 0 ? -ENOSPC : move_block(mover, member, block, true);
}

/* Returns how many blocks of that origin are still not back. */
static size_t put_back_all(struct mover *mover, unsigned origin, char *why)
{
    size_t done = 0, failed = 0;
    struct trial_block *block;

    FOR_BLOCKS(member, block, mover->plan)
    {
        int r;

        done++;
        if (block->origin != origin)
            continue;
        show_share(mover, "Putting its pages back", done);
        r = put_back(mover, member, block);
        if (r == 0)
            block->origin = UNTOUCHED;
        else
            set_error(why, "%s", explain(r));
        failed += r < 0;
    }
    return failed;
}

double move_back(struct mover *mover, char why[REASON_SIZE])
{
    size_t failed, fewest = SIZE_MAX;
    double give_up = 0;

    plan_look(mover->plan, mover->watch->root);
    for (;; usleep(250000)) {
        /* Splits come first, since they may free the memory that collapses need. */
        failed = put_back_all(mover, FOUND_BASE, why);
        mover->spendable = 0;
        failed += put_back_all(mover, FOUND_HUGE, why);
        if (failed < fewest) {
            fewest = failed;
            give_up = monotonic() + PATIENCE;
        }
        if (!failed || monotonic() > give_up)
            return (double)failed * (double)mover->plan->host.thp_size;
    }
}
