#include "daemon/serve/backoff.h"

/* Speedups on an unchanged, busy host differ by about a tenth from round to round. */
#define AGREEING_RATIO 1.15

static bool speedups_agree(struct interval a, struct interval b)
{
    const bool overlap = a.lower <= b.upper && b.lower <= a.upper;

    return overlap || fabs(log(a.estimate / b.estimate)) <= log(AGREEING_RATIO);
}

void backoff_compare(struct backoff *backoff, const struct result *before, const struct result *now)
{
    const int row = experiment_row(now->benchmark);

    if (row < 0)
        return;
    if (!before || before->status != now->status ||
        (!isnan(before->speedup.estimate + now->speedup.estimate) &&
         !speedups_agree(before->speedup, now->speedup)))
        backoff->has_differed[row] = true;
    else
        backoff->has_agreed[row] = true;
}

void backoff_end_turn(struct backoff *backoff, size_t row)
{
    const bool agrees = backoff->has_agreed[row] && !backoff->has_differed[row];

    backoff->wait[row] = agrees ? MIN(2 * MAX(backoff->wait[row], 1), backoff->most) : 1;
    backoff->has_agreed[row] = backoff->has_differed[row] = false;
}

void backoff_reset(struct backoff *backoff)
{
    *backoff = (struct backoff){ backoff->most };
}

double backoff_progress(const struct backoff *backoff, size_t row, uint64_t intervals)
{
    return (double)intervals / (double)MAX(MIN(backoff->wait[row], backoff->most), 1);
}
