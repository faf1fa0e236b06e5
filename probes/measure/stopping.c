#include "probes/measure/stopping.h"

/* Just enough for nine pairs that all agree. */
#define RISK_OF_CHECKPOINT 0.004

static const size_t checkpoints[] = { FIRST_CHECKPOINT, 13, 20, 32, 60, 120, 300 };

double stopping_risk(size_t pairs)
{
    for (size_t i = 0; i < LENGTH(checkpoints); i++)
        if (checkpoints[i] == pairs)
            return RISK_OF_CHECKPOINT;
    return 0;
}

double stopping_last_risk(void)
{
    size_t count = LENGTH(checkpoints);

    return 0.05 - RISK_OF_CHECKPOINT * (double)count;
}

/* An interval shrinks with the root of the pairs. It must come to lie beyond a margin, or be
 * narrow. */
double stopping_pairs_needed(struct interval speedup, size_t pairs)
{
    double half = log(speedup.upper / speedup.lower) / 2;
    double distance = fmax(fabs(log(speedup.estimate)) - VERDICT_MARGIN, VERDICT_MARGIN);

    return ceil(isnan(half) ? 2 * FIRST_CHECKPOINT
                            : (double)pairs * fmax(1.5, 1.25 * pow(half / distance, 2)));
}
